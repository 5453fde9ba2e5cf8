import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, posix, relative, sep } from 'node:path';
import { permanent } from '../errors.ts';
import type { Tree } from './folder.ts';

/** From a tree's root, which is the empty path. */
export function pathInTree(wanted: string): string {
  const path = posix.join('.', wanted).replace(/\/$/, '');
  if (/^\.\.(\/|$)/.test(path)) throw permanent(`${JSON.stringify(wanted)} leads outside the repository`);
  return path === '.' ? '' : path;
}

export function treeOfFiles(given: Iterable<[path: string, data: Buffer]>): Tree {
  const files = new Map([...given].map(([path, data]) => [pathInTree(path), data]));
  const folders = new Map<string, Set<string>>();
  for (let path of files.keys()) {
    while (path) {
      const folder = path.slice(0, Math.max(path.lastIndexOf('/'), 0));
      folders.set(folder, (folders.get(folder) ?? new Set<string>()).add(posix.basename(path)));
      path = folder;
    }
  }
  return {
    kind: (path) =>
      Promise.try(() => (files.has(pathInTree(path)) ? 'file' : folders.has(pathInTree(path)) ? 'folder' : undefined)),
    list: (path) => Promise.try(() => [...(folders.get(pathInTree(path)) ?? [])]),
    read: (path) => Promise.try(() => files.get(pathInTree(path)) ?? Buffer.alloc(0)),
  };
}

/** A pull request's files are untrusted, so no path or link leads out of its checkout, or into `.git` and its tokens. */
export function treeOfCheckout(folder: string): Tree {
  const root = realpathSync(folder);
  const kept = new Map<string, Buffer>();
  function find(path: string): string | undefined {
    const given = join(root, pathInTree(path));
    if (!existsSync(given)) return undefined;
    const real = realpathSync(given);
    const parts = relative(root, real).split(sep);
    if (parts[0] === '..' || parts.includes('.git'))
      throw permanent(`${JSON.stringify(path)} leads outside the repository`);
    return real;
  }
  // For many small files, the thread pool costs more than the calls themselves.
  return {
    kind: (path) =>
      Promise.try(() => {
        const found = kept.has(path) ? undefined : find(path);
        const stats = found === undefined ? undefined : statSync(found);
        return kept.has(path) || stats?.isFile() ? 'file' : stats?.isDirectory() ? 'folder' : undefined;
      }),
    list: (path) => Promise.try(() => readdirSync(find(path) ?? '').filter((name) => name !== '.git')),
    read: (path) => Promise.try(() => kept.get(path) ?? kept.set(path, readFileSync(find(path) ?? '')).get(path)!),
  };
}
