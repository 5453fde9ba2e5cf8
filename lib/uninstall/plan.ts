import { concerns, type Dialect, heldFinalizers } from '../dialects/dialect.ts';
import { dialectWithoutWatches, loadDialects } from '../dialects/dialects.ts';
import { ignoring } from '../kube/error.ts';
import { ownsCrd } from '../reconcile/references.ts';
import { type Heartbeat, readHeartbeat } from '../records/heartbeat.ts';
import { type ReleaseRecord, releaseRecords } from '../records/record.ts';
import type { RecordStore } from '../records/store.ts';
import { formatKey, type ReleaseKey } from '../release/key.ts';
import { typeName } from '../release/object.ts';
import type { Settings } from '../settings/settings.ts';
import { type Container, ownCrds, ownNamespace } from './leftovers.ts';
import { chartObjects, find, type Found, stateObjects } from './own-objects.ts';

/** A resource that helmq has, or one that it only has a record of. */
export interface Held {
  key: ReleaseKey;
  dialect: Dialect;
  /** Unset if the resource is gone, or is no longer helmq's. */
  resource?: Found;
}

export interface UninstallPlan {
  heartbeat?: Heartbeat;
  held: Held[];
  chart: Found[];
  state: Found[];
  containers: Container[];
}

export async function planUninstall(records: RecordStore, settings: Settings): Promise<UninstallPlan> {
  const [heartbeat, chart, state] = await Promise.all([
    readHeartbeat(records),
    chartObjects(records),
    stateObjects(records),
  ]);
  const held = await heldResources(records, settings, heartbeat);
  return { heartbeat, held, chart, state, containers: await containersOf(records, [...chart, ...state]) };
}

/** The CRDs, and then the namespace. */
export async function containersOf(records: RecordStore, leaving: Found[]): Promise<Container[]> {
  const uids = new Set(leaving.map(({ metadata }) => metadata.uid));
  const namespace = await ownNamespace(records, uids);
  return [...(await ownCrds(records.kube, uids)), ...(namespace ? [namespace] : [])];
}

export async function heldResources(records: RecordStore, settings: Settings, heartbeat?: Heartbeat): Promise<Held[]> {
  const { kube } = records;
  const all = (await records.list().catch(ignoring(404))) ?? [];
  // A wrong --system-namespace must not take the resources of the helmq that lives elsewhere.
  const hasState = heartbeat !== undefined || all.length > 0;
  if (!hasState && (await find(kube, releaseRecords)).length > 0) return [];
  const known = await loadDialects(settings, kube);
  const recorded = Map.groupBy(all, ({ record }) => record.key.type);
  const held: Held[] = [];
  for (const type of new Set([...known.map((dialect) => typeName(dialect.type)), ...recorded.keys()])) {
    const ofType = recorded.get(type) ?? [];
    const own = known.find((dialect) => typeName(dialect.type) === type);
    const dialect = own ?? (await standInFor(records, settings, ofType));
    if (!dialect) continue;
    const isCrdOwn = await ownsCrd(kube, dialect.type);
    const keys = new Map<string, Held>(ofType.map(({ record: { key } }) => [formatKey(key), { key, dialect }]));
    for (const resource of await find(kube, dialect.type)) {
      const key = { type, namespace: resource.namespace ?? '', name: resource.name };
      // Without the watches file, only a record tells helmq's resources from an operator's.
      const isKnown = own !== undefined || keys.has(formatKey(key));
      const isTaken = hasState || heldFinalizers(dialect, resource.metadata).length > 0;
      const isHeld = isKnown && isTaken && concerns(dialect, resource.metadata, isCrdOwn);
      if (isHeld) keys.set(formatKey(key), { key, dialect, resource });
    }
    held.push(...keys.values());
  }
  return held;
}

/** Undefined if the server no longer has the kind, and so none of its resources. */
async function standInFor(
  { kube }: RecordStore,
  settings: Settings,
  ofType: ReleaseRecord[],
): Promise<Dialect | undefined> {
  const { key, state } = ofType.find(({ record }) => record.state.resource)?.record ?? {};
  const type =
    key && state?.resource && (await kube.typeInGroup(key.type.replace(/^[^.]*\./, ''), state.resource.kind));
  return type && dialectWithoutWatches(type, settings);
}
