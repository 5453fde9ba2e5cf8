import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { treeOfCheckout } from '../../sources/chart/trees.ts';
import { builtFolderOf, fluxDocumentsIn } from './entries.ts';
import { copiedBy } from './generated-artifacts.ts';
import { topLevelOf } from './git.ts';
import { filesBelow } from './walk.ts';

/**
 * The root of the repository that a folder is part of, from which Flux's paths count. It is the nearest folder that has
 * those paths, or else the top of the Git checkout. A folder with neither is its own root.
 */
export async function rootOf(folder: string): Promise<string> {
  const [tree, top] = [treeOfCheckout(folder), await topLevelOf(folder)];
  const paths = (await fluxDocumentsIn(tree, await filesBelow(tree, ''))).flatMap((document) => [
    builtFolderOf(document) ?? '',
    ...copiedBy(document.object),
  ]);
  let best = { root: top ?? folder, count: 0 };
  for (let root = folder; root !== dirname(root); root = dirname(root)) {
    const count = paths.filter((path) => path && existsSync(join(root, path))).length;
    if (count > best.count) best = { root, count };
    if (root === top) break;
  }
  return best.root;
}
