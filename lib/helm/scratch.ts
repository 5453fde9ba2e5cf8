import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const prefix = 'helmq-render-';

/** Lends a fresh folder that only this user can read, and removes it whatever happens. */
export async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  // For a few small files, the thread pool costs more than the calls themselves.
  const folder = mkdtempSync(join(tmpdir(), prefix));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

let caches: string | undefined;

/** The folder in which this process's renders keep one API server's discovery. It goes when the process ends. */
export function discoveryCache(cluster: string): string {
  if (!caches || !existsSync(caches)) {
    const root = (caches = mkdtempSync(join(tmpdir(), `${prefix}discovery-`)));
    process.once('exit', () => rmSync(root, { recursive: true, force: true }));
  }
  const folder = join(caches, cluster);
  // A file in the place of Helm's HTTP cache, which would keep other answers too.
  if (mkdirSync(folder, { recursive: true })) writeFileSync(join(folder, 'http'), '');
  return folder;
}

/** Removes what a killed process left. Only for a temporary folder that no other helmq uses, such as Lambda's. */
export function removeScratchFolders(): void {
  const left = readdirSync(tmpdir()).filter((name) => name.startsWith(prefix));
  for (const name of left) rmSync(join(tmpdir(), name), { recursive: true, force: true });
}
