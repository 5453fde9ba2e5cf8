import { addAbortListener } from 'node:events';
import { LRUCache } from 'lru-cache';
import type { Settings } from '../settings/settings.ts';

/** Settles as the promise does, or with the signal's reason if that comes first. */
export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  const listener = addAbortListener(signal, () => reject(signal.reason));
  return Promise.race([promise, aborted]).finally(() => listener[Symbol.dispose]());
}

/** Resolves to `undefined` if the promise fails, or is still open when the signal fires. */
export function inTime<T>(promise: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return unlessAborted(promise, signal).catch(() => undefined);
}

interface Flight<T> {
  result: Promise<T>;
  controller: AbortController;
  waiting: number;
}

/** Lets concurrent callers share one run of a task, which goes on for as long as one of them waits for it. */
export class Flights<T> {
  readonly #running = new Map<string, Flight<T>>();

  async join(key: string, signal: AbortSignal, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    let flight = this.#running.get(key);
    if (!flight) {
      const controller = new AbortController();
      flight = { controller, result: task(controller.signal), waiting: 0 };
      this.#running.set(key, flight);
    }
    flight.waiting++;
    try {
      return await unlessAborted(flight.result, signal);
    } finally {
      if (--flight.waiting === 0) {
        this.#running.delete(key);
        flight.controller.abort();
      }
    }
  }
}

/** When a download counts as slow. */
export const slowAfterMs = ({ firstByteTimeout }: Settings): number => firstByteTimeout / 4;

/** Flights that keep a slow result for a little while, for the releases that left it to another and come back. */
export class Downloads<T extends object> {
  readonly #flights = new Flights<T>();
  readonly #slowMs: number;
  readonly #kept: LRUCache<string, T>;

  constructor(settings: Settings) {
    this.#slowMs = slowAfterMs(settings);
    this.#kept = new LRUCache({ max: 10, ttl: Math.ceil(2 * settings.firstByteTimeout), ttlAutopurge: true });
  }

  async join(key: string, signal: AbortSignal, task: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return (
      this.#kept.get(key) ??
      this.#flights.join(key, signal, async (shared) => {
        const startedAt = performance.now();
        const result = await task(shared);
        if (performance.now() - startedAt >= this.#slowMs) this.#kept.set(key, result);
        return result;
      })
    );
  }
}
