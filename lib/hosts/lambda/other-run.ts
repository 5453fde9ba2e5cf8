import pMap from 'p-map';
import { type Heartbeat, heartbeatMs, readHeartbeat, type WatcherRun } from '../../records/heartbeat.ts';
import { RecordStore } from '../../records/store.ts';
import { inTime } from '../../sources/flights.ts';
import type { Member } from '../host.ts';

// The next run starts in a minute.
const enoughLeftMs = 65_000;
const patienceMs = 10_000;
const askedAtOnce = 3;

/** Whether a heartbeat shows a run with the same code and props that will last until the next one starts. */
export function showsLiveRun(heartbeat: Heartbeat | undefined, { revision }: WatcherRun, now: number): boolean {
  if (heartbeat?.run?.revision !== revision) return false;
  return now - Date.parse(heartbeat.at) < 2.25 * heartbeatMs && Date.parse(heartbeat.run.endsAt) - now > enoughLeftMs;
}

/** One run watches every cluster. Two must show it, so that no one cluster can keep the watcher from the others. */
export async function isAnotherRunning(members: Member[], own: WatcherRun, signal: AbortSignal): Promise<boolean> {
  const found = new AbortController();
  const asking = AbortSignal.any([signal, found.signal, AbortSignal.timeout(patienceMs)]);
  const read = async (member: Member): Promise<Heartbeat | undefined> => {
    const { kube, settings } = await member.services();
    return readHeartbeat(new RecordStore(kube.scoped({ signal: asking }), settings.systemNamespace));
  };
  // In a random order, so that the same few silent clusters cannot hide the run each time.
  const shuffled = members.map((member) => ({ member, rank: Math.random() })).sort((a, b) => a.rank - b.rank);
  let witnesses = 0;
  const ask = async ({ member }: { member: Member }): Promise<void> => {
    if (asking.aborted || !showsLiveRun(await inTime(read(member), asking), own, Date.now())) return;
    if (++witnesses >= Math.min(2, members.length)) found.abort();
  };
  await pMap(shuffled, ask, { concurrency: askedAtOnce });
  return found.signal.aborted;
}
