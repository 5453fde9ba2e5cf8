import { posix } from 'node:path';
import type { Tree } from '../../sources/chart/folder.ts';

const maxDepth = 32;

export const isWithin = (path: string, folder: string): boolean => !folder || `${path}/`.startsWith(`${folder}/`);

/** The files below a folder. It passes over hidden ones, links that lead out, and the folders that `isEntered` refuses. */
export async function filesBelow(
  tree: Tree,
  folder: string,
  isEntered: (folder: string, names: string[]) => boolean = () => true,
  depth = 0,
): Promise<string[]> {
  const names = (await tree.list(folder)).filter((name) => !name.startsWith('.') && name !== 'node_modules').sort();
  if (depth > maxDepth || !isEntered(folder, names)) return [];
  const found: string[] = [];
  for (const path of names.map((name) => posix.join(folder, name))) {
    const kind = await tree.kind(path).catch(() => undefined);
    if (kind) found.push(...(kind === 'file' ? [path] : await filesBelow(tree, path, isEntered, depth + 1)));
  }
  return found;
}

export const isResourceFile = (path: string): boolean => /\.(ya?ml|json)$/.test(path);
export const isKustomizationFile = (path: string): boolean => /(^|\/)(kustomization\.ya?ml|Kustomization)$/.test(path);

/** The topmost folders that have a kustomization, and the files that lie in none of those and in no chart. */
export async function partsOf(tree: Tree, top: string): Promise<{ kustomizations: string[]; files: string[] }> {
  const kustomizations: string[] = [];
  const files = await filesBelow(tree, top, (folder, names) => {
    if (!names.some(isKustomizationFile)) return !names.includes('Chart.yaml');
    kustomizations.push(folder);
    return false;
  });
  return { kustomizations, files: files.filter(isResourceFile) };
}
