import type { Settings } from '../settings/settings.ts';
import { digestOf } from '../util/json.ts';
import type { ChartOrigin, ResolvedChart } from './chart.ts';
import type { ReleaseSpec } from './spec.ts';

/** What a source stood at. Releases with the same `source` share one poll, and it wakes those with another `answer`. */
export interface Poll {
  source: string;
  answer: string;
  /** When the answer is too old, in epoch milliseconds. */
  dueAt: number;
  /** The `edition` of the helmq that answered. While that one runs, the answer never grows old. */
  edition?: string;
}

/** Undefined for a source that is not polled. Without `chart`, the source has failed, which is news to every release. */
export function pollOf(
  { chart: { origin, pollMs, exact }, configured }: Pick<ReleaseSpec, 'chart' | 'configured'>,
  chart: ResolvedChart | undefined,
  { minInterval }: Pick<Settings, 'minInterval'>,
  now: number,
): Poll | undefined {
  if (pollMs === undefined || exact) return undefined;
  return {
    source: digestOf([sharedPart(origin), pollMs, configured?.by], 20),
    answer: chart ? digestOf([chart.revision ?? chart.id, configured?.values], 10) : 'failed',
    dueAt: Math.round(Math.max(chart?.nextPollAt ?? now + pollMs, now + minInterval)),
  };
}

/** An index's digest, or a commit, stands for every chart in it. */
function sharedPart(origin: ChartOrigin): unknown {
  if (origin.type === 'git') return [origin.url, origin.access, origin.ref];
  return origin.type === 'repository' && !origin.url.startsWith('oci://') ? [origin.url, origin.access] : origin;
}
