// Whether what the page shows is the present truth.
import { messageOf } from '../failures/failure.ts';
import { hasCode, KubeError } from '../kube/error.ts';
import { type Heartbeat, heartbeatMs, isAlive, readHeartbeat } from '../records/heartbeat.ts';
import { hasEnded, readPauses } from '../records/pauses.ts';
import { RecordStore } from '../records/store.ts';
import type { Vitals } from './protocol.ts';
import type { RecordFeed } from './record-feed.ts';
import type { Surroundings } from './rows.ts';

export interface Reading extends Surroundings {
  isHeartbeatForbidden?: boolean;
  /** Why the rest is only what was last read. */
  error?: unknown;
}

export const patienceMs = 8000;
export const noAnswer = 'The cluster does not answer.';
const staleMs = 12_000;
const forbidden = Symbol();

/** The same store, whose requests give up after a while. */
export function impatient({ kube, namespace }: RecordStore, ms = patienceMs): RecordStore {
  const signal = AbortSignal.any([AbortSignal.timeout(ms), kube.scope.signal ?? []].flat());
  return new RecordStore(kube.scoped({ signal }), namespace);
}

export async function readSurroundings(store: RecordStore, last: Reading): Promise<Reading> {
  const quick = impatient(store);
  const unlessForbidden = (error: unknown): typeof forbidden => {
    if (hasCode(error, 403)) return forbidden;
    throw error;
  };
  try {
    const [heartbeat, pauses] = await Promise.all([
      readHeartbeat(quick).catch(unlessForbidden),
      readPauses(quick).catch(unlessForbidden),
    ]);
    return {
      ...(heartbeat === forbidden ? { isHeartbeatForbidden: true } : { heartbeat }),
      pauses: pauses === forbidden ? undefined : pauses.filter((pause) => !hasEnded(pause, Date.now())),
    };
  } catch (error) {
    return { ...last, error };
  }
}

export function vitalsOf(
  cluster: string,
  reading: Reading,
  feed: Pick<RecordFeed, 'asOf' | 'error' | 'later'>,
  now: number,
): Vitals {
  const error = feed.error ?? reading.error;
  const lateness = now - feed.asOf > staleMs ? 'The cluster has not answered lately.' : undefined;
  const watcher = reading.isHeartbeatForbidden ? 'unknown' : watcherState(reading.heartbeat, now);
  const [example] = feed.later.values();
  const leftOut = example ? { count: feed.later.size, example } : undefined;
  return { cluster, watcher, fault: error ? describeTrouble(error) : lateness, pauses: reading.pauses, leftOut };
}

function watcherState(heartbeat: Heartbeat | undefined, now: number): Vitals['watcher'] {
  if (!heartbeat || !isAlive(heartbeat, now)) return 'stopped';
  if (now - Date.parse(heartbeat.at) > 2.25 * heartbeatMs) return 'late';
  return heartbeat.faults?.queue ? 'stuck' : 'alive';
}

export function describeTrouble(error: unknown): string {
  const words = messageOf(error);
  if (hasCode(error, 401)) return 'The cluster no longer accepts your credentials. Log in, and start helmq ui again.';
  if (error instanceof KubeError) return `The cluster answers with an error: ${words}.`;
  // "aborted" is all that Node says of a timeout, or of a connection that broke.
  if (/aborted|no answer for/.test(words)) return noAnswer;
  return words.startsWith('cannot reach')
    ? `The cluster does not answer: ${words}.`
    : `Cannot read the cluster: ${words}.`;
}
