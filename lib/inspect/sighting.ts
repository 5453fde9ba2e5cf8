// One look at a release, for whoever waits for its verdict.
import type { Dialect } from '../dialects/dialect.ts';
import type { Address } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { anyReferenceChanged } from '../reconcile/references.ts';
import { fingerprintOf, pendingRequest, publishedIn } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import type { RecordStore } from '../records/store.ts';
import type { ReleaseKey } from '../release/key.ts';
import type { ObjectMeta } from '../release/object.ts';
import { oneLine } from '../util/text.ts';
import { type Phase, type ReleaseView, releaseView } from './release-view.ts';

export interface Sought {
  key: ReleaseKey;
  address: Address;
  dialects: Dialect[];
}

export interface Sighting {
  /** Undefined once the resource is gone. */
  metadata?: ObjectMeta;
  found?: ReleaseRecord;
  /** The record is the outcome of a finished pass over the resource and its inputs as they are now. */
  isCurrent: boolean;
}

export async function lookAt(records: RecordStore, { key, address, dialects }: Sought): Promise<Sighting> {
  const { kube } = records;
  const record = await records.get(key);
  const metadata = await kube.getMetadata(address);
  // That of an earlier resource with the same name says nothing of this one.
  const found = record?.record.state.resource?.uid === metadata?.uid ? record : undefined;
  if (!found || found.record.lock || pendingRequest(found.metadata)) return { metadata, found, isCurrent: false };
  const published = publishedIn(found.metadata);
  const isCurrent =
    published?.seen === fingerprintOf(metadata, true) &&
    !(await anyReferenceChanged(kube, dialects, published.references).catch(ignoring(403)));
  return { metadata, found, isCurrent };
}

/** A paused release that matches its resource is as ready as any. */
export function stateOf({ state, ready }: ReleaseView): Phase {
  return state === 'Paused' && ready ? 'Ready' : state;
}

/** A failure has ended once its remedy has. What is Blocked or still has retries may yet succeed. */
export function hasEnded({ found, isCurrent }: Sighting, mustBeHealthy: boolean): boolean {
  if (!found || !isCurrent || found.record.state.rollout || found.record.state.delayed) return false;
  const view = releaseView(found);
  const { failure, health, pause, rollback } = view;
  const state = stateOf(view);
  if (state !== 'Ready' && (pause?.waiting ?? rollback)) return true;
  if (state === 'Ready' && mustBeHealthy) return health?.status === 'Healthy';
  return ['Ready', 'Failed', 'Suspended', 'Disowned'].includes(state) && failure?.remedy?.outcome !== 'pending';
}

/** What is happening to a release, in one line. */
export function progressOf({ found, isCurrent }: Sighting): string {
  const { state, lock, verdict } = found?.record ?? {};
  const { rollout, failure, waitingFor } = state ?? {};
  if (rollout) {
    const subject = rollout.revision ? `${rollout.action} of revision ${rollout.revision}` : rollout.action;
    return oneLine(`${subject}: ${rollout.step}${waitingFor ? `, for ${waitingFor}` : ''}`);
  }
  if (lock) return `preparing: ${lock.step}`;
  if (!isCurrent || !verdict) return 'waiting for a worker';
  if (state?.delayed) return 'the values have changed: waiting a moment for the rest of the change';
  return failure ? `${failure.kind}: ${verdict.message}` : verdict.message;
}
