import { mkdir, realpath, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Command } from 'commander';
import { inScratchFolder } from '../../helm/scratch.ts';
import { checkOut, remotesOf, topLevelOf } from '../../inspect/checkout/git.ts';
import { Builds } from '../../inspect/checkout/kustomize.ts';
import { rootOf } from '../../inspect/checkout/root.ts';
import { placeOf } from '../../inspect/files/documents.ts';
import { readResources } from '../../inspect/files/read.ts';
import { sourcesOnThisMachine } from '../../inspect/inspection.ts';
import { type Review, review } from '../../inspect/review/review.ts';
import { type Place, placeIn, readSides } from '../../inspect/review/side.ts';
import { cachedOnDisk, chartCacheFolder } from '../../sources/disk-cache.ts';
import { type GlobalOptions, settingsOf } from '../options.ts';

export interface ReviewOptions extends GlobalOptions {
  base: string;
  var?: string[];
  with?: string[];
  kubeVersion?: string;
  apiVersions?: string[];
  remoteBases?: boolean;
  cache: boolean;
}

const isFolder = (path: string): Promise<boolean> =>
  stat(path).then(
    (stats) => stats.isDirectory(),
    () => false,
  );

export async function reviewFolders(folder: string, command: Command): Promise<Review> {
  const options = command.optsWithGlobals<ReviewOptions>();
  if (!(await isFolder(folder))) throw new Error(`${folder}: no such folder`);
  const settings = settingsOf(command);
  const { documents: extras, skipped } = await readResources(options.with ?? []);
  const unreadable = skipped.find(({ reason }) => reason === 'unreadable' || reason === 'invalid');
  if (unreadable) throw new Error(`--with: ${placeOf(unreadable)}: ${unreadable.message}`);
  const next = await placeIn(await rootOf(await realpath(folder)), folder);
  const shared = {
    ...{ settings, extras, namespace: options.namespace, variables: variablesIn(options.var) },
    builds: new Builds(settings, options.remoteBases ?? false),
    remotes: await remotesOf(folder),
  };
  const fresh = sourcesOnThisMachine(settings);
  const sources = options.cache ? cachedOnDisk(fresh, chartCacheFolder(process.env)) : fresh;
  const capabilities = { kubeVersion: options.kubeVersion, apiVersions: options.apiVersions };

  return inScratchFolder(async (scratch) => {
    const [before, after] = await readSides(await baseOf(options.base, next, scratch), next, shared);
    const result = await review(before, after, { settings, sources, capabilities });
    const found = result.releases.length + result.unchanged + result.deletions.length + result.problems.length;
    if (found === 0)
      throw new Error([`there is no release in ${folder}, nor in its base`, ...result.limits].join('; '));
    return result;
  });
}

async function baseOf(base: string, next: Place, scratch: string): Promise<Place> {
  if (await isFolder(base)) return placeIn(await rootOf(await realpath(base)), base);
  const top = await topLevelOf(next.root);
  if (!top) throw new Error(`--base: ${base} is no folder, and ${next.root} is in no Git repository`);
  const root = join(await checkOut(top, base, scratch), relative(top, next.root));
  await mkdir(root, { recursive: true });
  return { root, folder: next.folder };
}

/** It quotes no value, which may be secret. */
function variablesIn(assignments: string[] = []): Map<string, string> {
  const entries = assignments.map((assignment) => {
    const [, name, value = ''] = /^([A-Za-z_]\w*)=(.*)$/s.exec(assignment) ?? [];
    if (!name) throw new Error('--var: write NAME=VALUE, with letters, digits and _ in the name');
    return [name, value] as const;
  });
  return new Map(entries);
}
