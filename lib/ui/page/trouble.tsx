import type { Vitals } from '../protocol.ts';
import type { Live } from './live.tsx';
import { expiredAdvice, restartAdvice } from './server.tsx';

export interface Trouble {
  label: string;
  tone: 'bad' | 'warn' | 'idle';
  advice?: string;
  /** The records themselves may have moved on, so nothing may be changed from here. */
  isStale?: boolean;
}

const ofWatcher: Record<Vitals['watcher'], Trouble | undefined> = {
  alive: undefined,
  late: {
    label: 'No heartbeat',
    tone: 'warn',
    advice: 'helmq has missed two heartbeats, so it may have stopped. See helmq doctor.',
  },
  stuck: {
    label: 'Not working',
    tone: 'bad',
    advice: 'helmq cannot reach its queue, so changes and redrives wait. See helmq doctor.',
  },
  stopped: {
    label: 'Not running',
    tone: 'bad',
    advice: 'helmq is not running on this cluster, so changes and redrives wait. See helmq doctor.',
  },
  unknown: {
    label: 'Unconfirmed',
    tone: 'warn',
    advice:
      "You may not get Leases in helmq's namespace, so the page cannot tell whether helmq is running. It shows what helmq last recorded.",
  },
};

/** What keeps the page from being the present truth, if anything does. */
export function troubleOf({ link, vitals }: Live): Trouble | undefined {
  const stale = (label: string, advice: string): Trouble => ({ label, advice, tone: 'bad', isStale: true });
  if (link === 'expired') return stale('Disconnected', expiredAdvice);
  if (link === 'lost') return stale('Disconnected', `helmq ui does not answer. ${restartAdvice}`);
  if (link === 'checking' || !vitals) return { label: 'Connecting', tone: 'idle', isStale: true };
  return vitals.fault ? stale('Out of date', vitals.fault) : ofWatcher[vitals.watcher];
}
