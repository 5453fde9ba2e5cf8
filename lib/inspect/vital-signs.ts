import { type Heartbeat, isAlive } from '../records/heartbeat.ts';
import { pendingRetry, publishedIn } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { isDeadLetter } from '../records/store.ts';
import { roughly } from '../util/duration.ts';
import { counted } from '../util/text.ts';
import { phaseOf, phases, releaseView } from './release-view.ts';
import { isUnserved, kindOf } from './unserved.ts';
import type { Pause } from '../release/orders.ts';

export interface Finding {
  status: 'ok' | 'warning' | 'error';
  message: string;
}

/** Work that has waited this long, with no worker busy or lately finished, is not being done. */
const stalledMs = 2 * 60_000;

export function watcherFindings(heartbeat: Heartbeat | undefined, now: number): Finding[] {
  const advice = "start helmq run, or read the watch function's log";
  if (!heartbeat) return [{ status: 'error', message: `it has never run: ${advice}` }];
  const last = `last heartbeat ${roughly(now - Date.parse(heartbeat.at))} ago`;
  if (!isAlive(heartbeat, now)) return [{ status: 'error', message: `not running, ${last}: ${advice}` }];
  const faults = Object.entries(heartbeat.faults).map(([kind, fault]): Finding => {
    if (kind === 'queue') return { status: 'error', message: fault };
    // A kind that is not installed holds up no other.
    return {
      status: fault.includes('does not serve') ? 'warning' : 'error',
      message: `cannot watch ${kind}: ${fault}`,
    };
  });
  const polled = Object.entries(heartbeat.polled ?? {}).map(([kind, fault]): Finding => ({
    status: 'warning',
    message: `cannot watch ${kind}, so releases that have any are polled for drift and health: ${fault}`,
  }));
  return [{ status: 'ok', message: `alive, ${last}` }, ...faults, ...polled];
}

/** `unseen` has the time of the last change to each resource that no worker has looked at since. */
export function workersFinding(
  records: ReleaseRecord[],
  unseen: number[],
  now: number,
  heartbeat?: Heartbeat,
): Finding {
  const busy = records.filter(({ record }) => Date.parse(record.lock?.expiresAt ?? '') > now).length;
  const finishedAt = records.reduce((last, { record }) => Math.max(last, Date.parse(record.finishedAt ?? '') || 0), 0);
  // No worker is ever sent an unserved release.
  const overdue = records
    .filter((found) => !isUnserved(found, heartbeat))
    .map(({ metadata }) => Date.parse(pendingRetry(metadata) ?? '') || (publishedIn(metadata)?.wakeAt ?? Infinity))
    .filter((time) => time <= now);
  const waiting = [...unseen, ...overdue];
  const longestMs = now - waiting.reduce((a, b) => Math.min(a, b), now);
  const facts = [
    finishedAt ? `a pass last finished ${roughly(now - finishedAt)} ago` : 'no pass has finished yet',
    `${busy} running`,
    waiting.length > 0 ? `${waiting.length} waiting, for up to ${roughly(longestMs)}` : 'none waiting',
  ].join('; ');
  if (longestMs < stalledMs) return { status: 'ok', message: facts };
  if (busy > 0 || now - finishedAt < stalledMs) return { status: 'warning', message: `falling behind: ${facts}` };
  return { status: 'error', message: `nothing is working the queue: ${facts}` };
}

export function releasesFinding(records: ReleaseRecord[], heartbeat?: Heartbeat, pauses?: Pause[]): Finding {
  const byPhase = Map.groupBy(records, (found) => phaseOf(found, heartbeat, pauses));
  const counts = phases.flatMap((phase) => (byPhase.has(phase) ? `${byPhase.get(phase)?.length} ${phase}` : []));
  const unhealthy = records.filter((found) => releaseView(found, heartbeat).health?.status === 'Unhealthy').length;
  const dead = records.filter(isDeadLetter).length;
  return {
    status: unhealthy > 0 || records.some(({ record }) => record.state.failure) ? 'warning' : 'ok',
    message:
      (counts.join(', ') || 'none yet') +
      (unhealthy > 0 ? `; ${unhealthy} Unhealthy` : '') +
      (dead > 0 ? `; ${counted(dead, 'dead letter')}: see helmq dlq list` : ''),
  };
}

/** One warning for each kind that has releases and that the watcher leaves out. */
export function unservedFindings(records: ReleaseRecord[], heartbeat?: Heartbeat): Finding[] {
  const unserved = records.filter((found) => isUnserved(found, heartbeat));
  return [...Map.groupBy(unserved, ({ record }) => record.key.type).values()].map((group) => {
    const [first] = group as [ReleaseRecord];
    const advice = 'start helmq with a --watches file that lists it, or see helmq list -A --state unserved';
    return {
      status: 'warning',
      message: `helmq does not serve the kind ${kindOf(first)}, which has ${counted(group.length, 'release')}: ${advice}`,
    };
  });
}
