import type { Command } from 'commander';
import { loadDialects } from '../dialects/dialects.ts';
import { ignoring } from '../kube/error.ts';
import type { Heartbeat } from '../records/heartbeat.ts';
import type { Scope } from '../records/pauses.ts';
import { referenceId } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { formatKey } from '../release/key.ts';
import type { Pause } from '../release/orders.ts';
import { matchesLabels } from '../release/selector.ts';
import { type Cluster, findRecord, heartbeatOf, listRecords, openCluster, pausesOf } from './cluster.ts';
import type { SelectionOptions } from './selection-options.ts';
import { lookUp, type Missing } from './fleet/missing.ts';
import { naming, remark } from './output.ts';
import { servedTypes } from '../inspect/unserved.ts';

export interface Selection {
  cluster: Cluster;
  releases: ReleaseRecord[];
  /** Set with `--all`. */
  scope?: Scope;
  heartbeat?: Heartbeat;
  pauses?: Pause[];
  /** The names that one of several clusters lacks. */
  missing: Missing[];
}

/** Throws unless a command has exactly one of names, `-l` and `--all`. */
export function checkSelection(names: string[], command: Command): void {
  const { selector, all, allNamespaces } = command.opts<SelectionOptions>();
  const ways = [names.length > 0, selector !== undefined, all].filter(Boolean).length;
  if (ways === 0) throw new Error(`say what to ${command.name()}: a NAME, -l SELECTOR or --all`);
  if (ways > 1) throw new Error('give only one of NAME, -l and --all');
  if (allNamespaces && names.length > 0) throw new Error('a name cannot be looked up in all namespaces: give -n');
  // An empty variable in a script must not select everything.
  if (selector?.trim() === '') throw new Error('the selector is empty: for every release, give --all');
  if (selector) matchesLabels(selector, {});
}

/** The releases that a command's names, `-l` or `--all` mean. A resource without a namespace needs its name or `-A`. */
export async function selectReleases(names: string[], command: Command): Promise<Selection> {
  checkSelection(names, command);
  return selectIn(openCluster(command), names, command.opts<SelectionOptions>());
}

/** As `selectReleases`, once `checkSelection` has passed. */
export async function selectIn(
  cluster: Cluster,
  names: string[],
  { selector, all, allNamespaces }: SelectionOptions,
): Promise<Selection> {
  const [heartbeat, pauses] = await Promise.all([heartbeatOf(cluster), pausesOf(cluster)]);
  if (names.length > 0) {
    const { found: named, missing } = await lookUp(cluster.name, names, (name) => findRecord(cluster, name));
    return {
      cluster,
      heartbeat,
      pauses,
      missing,
      releases: [...new Map(named.map((found) => [found.metadata.name, found])).values()],
    };
  }
  const namespace = allNamespaces ? undefined : cluster.namespace;
  const inScope = (await listRecords(cluster)).filter(({ record }) => !namespace || record.key.namespace === namespace);
  const labelled = selector ? await keysLabelled(cluster, inScope, selector, namespace, heartbeat) : undefined;
  const releases = inScope.filter(({ record }) => labelled?.has(formatKey(record.key)) ?? true);
  if (releases.length === 0)
    remark(naming(cluster.name, `No releases found${namespace ? ` in namespace ${namespace}` : ''}.`));
  const scope = namespace ? ({ scope: 'namespace', namespace } as const) : ({ scope: 'cluster' } as const);
  return { cluster, heartbeat, pauses, releases, missing: [], scope: all ? scope : undefined };
}

/** Labels are the resources' own. */
async function keysLabelled(
  { kube, settings }: Cluster,
  candidates: ReleaseRecord[],
  labelSelector: string,
  namespace: string | undefined,
  heartbeat: Heartbeat | undefined,
): Promise<Set<string>> {
  const wanted = new Set(candidates.map(({ record }) => record.key.type));
  const keys = new Set<string>();
  for (const [name, type] of servedTypes(await loadDialects(settings), heartbeat)) {
    if (!wanted.has(name)) continue;
    const found = await kube.list({ type, namespace }, { labelSelector, metadataOnly: true }).catch(ignoring(404));
    for (const { metadata } of found ?? []) keys.add(referenceId({ type, ...metadata }));
  }
  return keys;
}
