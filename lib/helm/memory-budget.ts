import { addAbortListener } from 'node:events';

/** Memory that is set aside for one render. */
export interface Share {
  mib: number;
  release(): void;
}

interface Waiter {
  mib: number;
  grant(share: Share): void;
}

/** What Node and its caches may take beside a render. */
export const ownMemoryMib = 384;
/** Below this, helmq and one small render do not fit. */
export const leastLimitMib = 256;

// Helm itself takes about 45 MiB, and a small chart 15 more.
const leastShareMib = 80;
const usualOwnMib = 256;
// For what helmq and its renders allocate between two looks.
const headroomMib = 32;
// As for `--concurrency`, a render that has taken this long may never end.
const slowMs = 2000;

/** Keeps a process and its renders within a limit, by making a render wait until there is room for it. */
export class MemoryBudget {
  readonly limitMib: number;
  /** What a render gets at first. One that outgrows it starts again with more. */
  readonly firstShareMib: number;
  readonly #ownMib: () => number;
  readonly #held = new Set<{ mib: number; isSlow: boolean }>();
  readonly #waiting = new Set<Waiter>();

  constructor(limitMib: number, maxRenders: number, ownMib = (): number => process.memoryUsage.rss() / 2 ** 20) {
    this.limitMib = limitMib;
    this.firstShareMib = Math.max(leastShareMib, Math.floor((limitMib - usualOwnMib) / maxRenders));
    this.#ownMib = ownMib;
  }

  /** The share is smaller than `mib` only if that much would not fit even with no other render running. */
  async take(mib: number, signal: AbortSignal): Promise<Share> {
    signal.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<Share>();
    const waiter = { mib, grant: resolve };
    const listener = addAbortListener(signal, () => {
      reject(signal.reason);
      this.#waiting.delete(waiter);
      this.#admit();
    });
    this.#waiting.add(waiter);
    this.#admit();
    return promise.finally(() => listener[Symbol.dispose]());
  }

  /** First come, first served. But nobody waits behind a render that itself waits for a slow one. */
  #admit(): void {
    const roomMib = Math.max(leastShareMib, Math.floor(this.limitMib - headroomMib - this.#ownMib()));
    for (const waiter of this.#waiting) {
      const held = [...this.#held];
      const mib = Math.min(waiter.mib, roomMib);
      if (held.reduce((sum, each) => sum + each.mib, mib) <= roomMib) this.#grant(waiter, mib);
      else if (!held.some(({ isSlow }) => isSlow)) return;
    }
  }

  #grant(waiter: Waiter, mib: number): void {
    const holding = { mib, isSlow: false };
    const timer = setTimeout(() => {
      holding.isSlow = true;
      this.#admit();
    }, slowMs);
    this.#waiting.delete(waiter);
    this.#held.add(holding);
    waiter.grant({
      mib,
      release: () => {
        clearTimeout(timer);
        this.#held.delete(holding);
        this.#admit();
      },
    });
  }
}
