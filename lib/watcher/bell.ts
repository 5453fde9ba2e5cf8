import { EventEmitter, once } from 'node:events';

/** Wakes the loops that wait for it. A ring that nobody waits for is lost. */
export class Bell {
  readonly #rings = new EventEmitter().setMaxListeners(0);
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  ring(): void {
    this.#rings.emit('ring');
  }

  /** Ends at the next ring, after `ms`, or when the signal fires. */
  async wait(ms: number): Promise<void> {
    const late = new AbortController();
    const stop = (): void => late.abort();
    const timer = setTimeout(stop, Math.max(0, ms));
    this.#signal.addEventListener('abort', stop);
    if (!this.#signal.aborted) await once(this.#rings, 'ring', { signal: late.signal }).catch(() => {});
    this.#signal.removeEventListener('abort', stop);
    clearTimeout(timer);
  }
}
