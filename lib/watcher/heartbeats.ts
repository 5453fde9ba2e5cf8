import { messageOf } from '../failures/failure.ts';
import type { Log } from '../log/log.ts';
import { type Heartbeat, heartbeatMs, writeHeartbeat } from '../records/heartbeat.ts';
import type { RecordStore } from '../records/store.ts';
import { Bell } from './bell.ts';

// A heartbeat that takes this long shows trouble. After one that failed, the next comes this soon.
const troubledBeatMs = 5000;

export interface Beat {
  heartbeat: Heartbeat;
  /** `followsTrouble` if this heartbeat was slow, or the one before it failed. */
  onWritten(followsTrouble: boolean): void;
}

/** Writes the watcher's heartbeats, until the signal fires. */
export class Heartbeats {
  /** The last one that was tried, whether or not it was written. */
  last?: Heartbeat;
  readonly #records: RecordStore;
  readonly #log: Log;
  readonly #signal: AbortSignal;
  readonly #bell: Bell;
  #isWanted = false;
  #hasFailed = false;

  constructor(records: RecordStore, log: Log, signal: AbortSignal) {
    this.#records = records;
    this.#log = log;
    this.#signal = signal;
    this.#bell = new Bell(signal);
  }

  beatNow(): void {
    this.#isWanted = true;
    this.#bell.ring();
  }

  async run(nextBeat: () => Promise<Beat>, onTried: () => void): Promise<void> {
    for (await this.#untilDue(); !this.#signal.aborted; await this.#untilDue()) {
      const startedAt = Date.now();
      const beat = await nextBeat();
      try {
        await writeHeartbeat(this.#records, beat.heartbeat);
        beat.onWritten(this.#hasFailed || Date.now() - startedAt > troubledBeatMs);
        this.#hasFailed = false;
      } catch (error) {
        const isNews = !this.#signal.aborted && !this.#hasFailed;
        if (isNews) this.#log.error('cannot write the heartbeat', { error: messageOf(error) });
        this.#hasFailed = true;
      }
      this.last = beat.heartbeat;
      onTried();
    }
  }

  async #untilDue(): Promise<void> {
    if (!this.#isWanted) await this.#bell.wait(this.#hasFailed ? troubledBeatMs : heartbeatMs);
    this.#isWanted = false;
  }
}
