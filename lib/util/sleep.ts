import { setTimeout as sleep } from 'node:timers/promises';

/** Sleeps, but no longer than until the signal fires. Resolves to whether the time is up. */
export function sleepUnlessAborted(ms: number, signal: AbortSignal): Promise<boolean> {
  return sleep(ms, true, { signal }).catch(() => false);
}
