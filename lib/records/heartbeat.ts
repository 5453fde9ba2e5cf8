import type { Address } from '../kube/client.ts';
import { leases } from '../kube/types.ts';
import type { QueueLocation } from '../queue/queues.ts';
import type { ObjectMeta, ResourceType } from '../release/object.ts';
import type { Settings } from '../settings/settings.ts';
import { timestamp } from '../util/duration.ts';
import type { RecordStore } from './store.ts';

/** How a receiver of notices or events is doing. Nothing here shows its address. */
export interface ReceiverStatus {
  name: string;
  waiting: number;
  /** Why it does not take them. */
  fault?: string;
  since?: string;
}

/** One invocation of the watcher in Lambda. */
export interface WatcherRun {
  startedAt: string;
  endsAt: string;
  /** Of its code and its props. */
  revision: string;
}

/** What the watcher says of itself in the cluster, for the commands that look at a running helmq. */
export interface Heartbeat {
  formatVersion: 1;
  at: string;
  queues: QueueLocation;
  settings: Settings;
  /** The kinds of resource that it serves, those of its watches file among them. */
  kinds: ResourceType[];
  receivers?: ReceiverStatus[];
  /** Kinds that cannot be watched, with the reason. */
  faults: Record<string, string>;
  /** Kinds of releases' objects that cannot be watched, with the reason. Releases that have any are polled. */
  polled?: Record<string, string>;
  /** When its process was stopped. The next beat of any other watcher clears it. */
  stoppedAt?: string;
  run?: WatcherRun;
}

export const heartbeatMs = 20_000;
const annotation = 'helmq.dev/heartbeat';

function heartbeatAddress({ namespace }: RecordStore): Address {
  return { type: leases, namespace, name: 'watcher' };
}

export async function writeHeartbeat(store: RecordStore, heartbeat: Heartbeat): Promise<void> {
  const address = heartbeatAddress(store);
  const metadata = { name: address.name, annotations: { [annotation]: JSON.stringify(heartbeat) } };
  const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata };
  await store.kube.patch(address, 'apply', lease, { fieldManager: 'helmq', force: true, metadataOnly: true });
}

export async function readHeartbeat(store: RecordStore): Promise<Heartbeat | undefined> {
  return heartbeatIn(await store.kube.getMetadata(heartbeatAddress(store)));
}

export function heartbeatIn(lease: ObjectMeta | undefined): Heartbeat | undefined {
  const text = lease?.annotations?.[annotation];
  return text === undefined ? undefined : (JSON.parse(text) as Heartbeat);
}

/** Says at once that a process has stopped, unless another watcher has beaten since its `last` beat. */
export async function endHeartbeat(store: RecordStore, last: Heartbeat): Promise<void> {
  const stored = await readHeartbeat(store);
  if (stored && stored.at <= last.at) await writeHeartbeat(store, { ...stored, stoppedAt: timestamp() });
}

/** A few beats may be missed between two runs of a scheduled watcher. */
export const longestSilenceMs = 4.5 * heartbeatMs;

export function isAlive(heartbeat: Heartbeat | undefined, now: number): boolean {
  return heartbeat !== undefined && !heartbeat.stoppedAt && now - Date.parse(heartbeat.at) < longestSilenceMs;
}
