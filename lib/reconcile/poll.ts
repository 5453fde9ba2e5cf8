import type { Dialect } from '../dialects/dialect.ts';
import { readSpec } from '../dialects/read-spec.ts';
import { asReleaseError } from '../kube/api-failure.ts';
import { readPoll, writePoll } from '../records/polls.ts';
import type { ReleaseKey } from '../release/key.ts';
import { pollOf } from '../release/polls.ts';
import { clusterInputs } from './references.ts';
import type { Invocation, Services } from './services.ts';

// Clocks differ a little between hosts.
export const earlyMs = 250;

/**
 * Asks a source what it has, as one of its releases would, and notes the answer where the watcher sees it. It takes no
 * lock and writes no record. Resolves to false if the release no longer uses that source.
 */
export async function pollSource(
  { kube: shared, settings, sources, edition }: Services,
  dialect: Dialect,
  { key, source }: { key: ReleaseKey; source: string },
  { signal, pace = async (_, work) => work() }: Invocation,
): Promise<boolean> {
  const kube = shared.scoped({ signal });
  const last = await readPoll(kube, settings.systemNamespace, source);
  if (last && last.dueAt > Date.now() + earlyMs) return true;
  const resource = await kube.get({ type: dialect.type, namespace: key.namespace, name: key.name });
  // A pass puts what is wrong with the spec on the release.
  const spec = resource && (await readSpec(dialect, resource, clusterInputs(kube)).catch(() => undefined));
  if (!spec || pollOf(spec, undefined, settings, 0)?.source !== source) return false;

  // A fault is not kept here: the releases that it wakes meet it themselves.
  const found = await pace('resolve-chart', () => sources.resolve(spec.chart, { signal, kube })).catch(asReleaseError);
  if (signal.aborted || (found instanceof Error && found.trait === 'busy')) return true;
  const poll = pollOf(spec, found instanceof Error ? undefined : found, settings, Date.now());
  const isFixed = spec.chart.origin.type === 'folder' && !(found instanceof Error);
  if (poll) await writePoll(kube, settings.systemNamespace, isFixed ? { ...poll, edition } : poll);
  return true;
}
