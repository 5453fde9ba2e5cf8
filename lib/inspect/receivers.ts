import { type Heartbeat, isAlive } from '../records/heartbeat.ts';
import { roughly } from '../util/duration.ts';
import { counted } from '../util/text.ts';
import type { Finding } from './vital-signs.ts';

/** One for each receiver of notices or events, as of the last heartbeat. */
export function receiverFindings(heartbeat: Heartbeat | undefined, now: number): Finding[] {
  return (heartbeat?.receivers ?? []).map(({ name, waiting, fault, since }): Finding => {
    const count = `${counted(waiting, 'message')} waiting`;
    if (!isAlive(heartbeat, now)) return { status: 'warning', message: `${name}: nothing is sent without a watcher` };
    if (!fault) return { status: 'ok', message: `${name}: ${count}` };
    const lasting = since ? ` for ${roughly(now - Date.parse(since))}` : '';
    return { status: 'warning', message: `${name} has been failing${lasting}, with ${count}: ${fault}` };
  });
}
