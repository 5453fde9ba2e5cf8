// Flux's ArtifactGenerator, which copies parts of a repository into an artifact for a Kustomization to build.
import { posix } from 'node:path';
import * as z from 'zod';
import type { KubeObject } from '../../release/object.ts';
import type { Tree } from '../../sources/chart/folder.ts';
import { pathInTree, treeOfFiles } from '../../sources/chart/trees.ts';
import { filesBelow } from './walk.ts';

/** A tree, and the file of the repository that each of its paths stands for. */
export interface View {
  tree: Tree;
  originOf: (path: string) => string;
}

const text = z.string();
const copySchema = z.object({
  from: text,
  to: text,
  exclude: z.array(text).default([]),
  strategy: z.literal('Overwrite').optional(),
});
const schema = z.object({
  sources: z.array(z.object({ alias: text, kind: text, name: text, namespace: text.optional() })),
  artifacts: z.array(z.object({ name: text, copy: z.array(z.unknown()) })),
});

export type Generator = z.output<typeof schema>;
type Copy = z.output<typeof copySchema>;

export function generatorOf({ kind, spec }: KubeObject): Generator | undefined {
  return kind === 'ArtifactGenerator' ? schema.safeParse(spec).data : undefined;
}

/** Undefined if one of them merges or extracts, which is not followed. */
export function copiesOf({ copy }: Generator['artifacts'][number]): Copy[] | undefined {
  return z.array(copySchema).safeParse(copy).data;
}

/** `base` is the part of the pattern before any wildcard. */
export function sourceOf({ from }: Copy): { alias: string; pattern: string; base: string } {
  const [, alias = '', pattern = ''] = /^@([^/]*)\/?(.*)/.exec(from) ?? [];
  return { alias, pattern: pathInTree(pattern), base: pathInTree(pattern.replace(/[^/]*[*?[{].*/, '')) };
}

/** The paths of the repository that an object copies, if it is a generator. */
export function copiedBy(object: KubeObject): string[] {
  const copies = generatorOf(object)?.artifacts.flatMap((one) => copiesOf(one) ?? []) ?? [];
  return copies.map((copy) => sourceOf(copy).base);
}

export async function artifactView(repository: Tree, copies: Copy[]): Promise<View> {
  const origins = new Map<string, string>();
  for (const copy of copies) {
    const { pattern, base } = sourceOf(copy);
    const [to, kind] = [copy.to.replace(/^@artifact\/?/, ''), await repository.kind(base)];
    const intoFolder = (path: string): string => pathInTree(posix.join(to, path));
    if (kind === 'file') origins.set(intoFolder(/(^|\/)$/.test(to) ? posix.basename(base) : ''), base);
    for (const path of kind === 'folder' ? await filesBelow(repository, base) : []) {
      const inner = posix.relative(base, path);
      const matches = (glob: string): boolean =>
        [path, inner, ...(glob.includes('/') ? [] : [posix.basename(path)])].some((name) =>
          posix.matchesGlob(name, glob),
        );
      if (copy.exclude.some(matches) || (pattern !== base && !posix.matchesGlob(path, pattern))) continue;
      // As with cp, a folder is copied under its own name.
      origins.set(intoFolder(pattern === base ? posix.join(posix.basename(base), inner) : inner), path);
    }
  }
  const files = await Promise.all(
    [...origins].map(async ([path, origin]): Promise<[string, Buffer]> => [path, await repository.read(origin)]),
  );
  return { tree: treeOfFiles(files), originOf: (path) => origins.get(path) ?? path };
}
