import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { Chart, ChartSource, ResolvedChart } from '../release/chart.ts';
import { digestOf } from '../util/json.ts';
import type { Sources } from './sources.ts';
import { isFullVersion } from './versions.ts';

type Cached = ResolvedChart & { chart?: Chart };

/** Beside the tools that the launcher installs. Raise its number when a `Chart` changes its shape. */
export function chartCacheFolder({ HELMQ_CACHE, XDG_CACHE_HOME }: NodeJS.ProcessEnv): string {
  return join(HELMQ_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'helmq'), 'charts-v1');
}

/** A range, a branch or a URL may stand for another chart tomorrow. */
function isFixed({ origin, exact }: ChartSource): boolean {
  if (origin.type === 'repository') return isFullVersion(origin.version ?? '*');
  if (origin.type !== 'oci') return origin.type === 'git' && exact === true;
  const { digest, semver, tag = '' } = origin.ref;
  return digest !== undefined || isFullVersion(semver ?? tag);
}

/** For a command: a chart at a fixed version is downloaded once, and its server is not asked again. */
export function cachedOnDisk(sources: Sources, folder: string): Pick<Sources, 'resolve' | 'load'> {
  const fileOf = ({ field, pollMs, refreshToken, ...source }: ChartSource): string => join(folder, digestOf(source));
  return {
    async resolve(source, context) {
      // An entry that is missing or damaged is fetched again.
      const read = (): Promise<Cached> => readFile(fileOf(source)).then((bytes) => deserialize(bytes) as Cached);
      return (isFixed(source) && (await read().catch(() => undefined))) || sources.resolve(source, context);
    },
    async load(source, resolved: Cached, context) {
      if (resolved.chart) return resolved.chart;
      const chart = await sources.load(source, resolved, context);
      if (isFixed(source)) await store(folder, fileOf(source), { id: resolved.id, chart });
      return chart;
    },
  };
}

async function store(folder: string, file: string, entry: Cached): Promise<void> {
  const draft = `${file}.${randomUUID()}`;
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await writeFile(draft, serialize(entry));
    await rename(draft, file);
  } catch {
    // A read-only home costs only time.
  }
}
