import { setTimeout as sleep } from 'node:timers/promises';

const objectsPerSecond = 500;
// Enough for the first lists of a few thousand releases.
const burst = 30_000;

/** Limits how fast one cluster's objects are read, so that a flood of changes leaves the watcher to the others. */
export class Throttle {
  /** When all that has been read so far would have been read at the steady rate. */
  #caughtUpAt = 0;

  /** How long to wait after reading `count` objects. */
  delayMs(count: number, now: number): number {
    this.#caughtUpAt = Math.max(this.#caughtUpAt, now) + (1000 * count) / objectsPerSecond;
    return Math.max(0, this.#caughtUpAt - now - (1000 * burst) / objectsPerSecond);
  }

  async afterReading(count: number, signal: AbortSignal): Promise<void> {
    const ms = this.delayMs(count, Date.now());
    if (ms > 0) await sleep(ms, undefined, { signal });
  }
}
