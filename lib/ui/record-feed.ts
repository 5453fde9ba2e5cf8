import { hasCode } from '../kube/error.ts';
import { watchObjects } from '../kube/watch.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { allReadable, type RecordStore } from '../records/store.ts';
import { sleepUnlessAborted } from '../util/sleep.ts';

interface Listener {
  put(found: ReleaseRecord): void;
  /** By the record's name, since nothing else can be read of a later format. */
  remove(name: string): void;
  /** After a list: no others exist. */
  keepOnly(all: ReleaseRecord[]): void;
}

// A dead watch is as silent as a quiet one. So each is short, and its end on time proves that nothing was missed.
const watchSeconds = 4;
const relistMs = 1000;

/** Follows the records, and knows how late it may be. */
export class RecordFeed {
  /** The listener has been told of all that happened up to this time. */
  asOf = 0;
  /** What broke the watch, until the records have been listed again. */
  error?: unknown;
  /** Why each record that a newer helmq wrote is left out, by its name. */
  later = new Map<string, string>();
  readonly #store: RecordStore;
  readonly #listener: Listener;

  constructor(store: RecordStore, listener: Listener) {
    this.#store = store;
    this.#listener = listener;
  }

  /** Resolves once it has listed the records. It keeps up with them until the signal fires. */
  async start(signal: AbortSignal): Promise<void> {
    void this.#follow(await this.#list(), signal);
  }

  async #list(): Promise<string> {
    const startedAt = Date.now();
    const pages = await Array.fromAsync(this.#store.kube.pages<ReleaseRecord>(this.#store.addressOf()));
    const later = new Map<string, string>();
    const all = pages.flatMap(({ items }) => items.filter((found) => isReadable(found, later)));
    this.later = later;
    for (const found of all) this.#listener.put(found);
    this.#listener.keepOnly(all);
    this.asOf = startedAt;
    this.error = undefined;
    return pages[0]?.metadata.resourceVersion ?? '';
  }

  async #follow(listed: string, signal: AbortSignal): Promise<void> {
    for (let version: string | undefined = listed; !signal.aborted;) {
      const startedAt = Date.now();
      try {
        version = await this.#watch(version ?? (await this.#list()));
      } catch (error) {
        version = undefined;
        if (!hasCode(error, 410)) this.error = error;
      }
      await sleepUnlessAborted(Math.max(0, startedAt + relistMs - Date.now()), signal);
    }
  }

  /** Resolves with the version to go on from. */
  async #watch(from: string): Promise<string> {
    const startedAt = Date.now();
    const options = { resourceVersion: from, timeoutSeconds: watchSeconds };
    let version = from;
    for await (const { type, object } of watchObjects<ReleaseRecord>(
      this.#store.kube,
      this.#store.addressOf(),
      options,
    )) {
      if (type !== 'BOOKMARK') this.#tell(object, type === 'DELETED');
      version = object.metadata.resourceVersion ?? version;
    }
    // After this machine has slept, the end that is read now is an old one.
    this.asOf = Math.min(Date.now(), startedAt + watchSeconds * 1000);
    return version;
  }

  #tell(found: ReleaseRecord, isDeleted: boolean): void {
    this.later.delete(found.metadata.name);
    if (!isDeleted && isReadable(found, this.later)) this.#listener.put(found);
    else this.#listener.remove(found.metadata.name);
  }
}

/** A record of a later format is noted in `later`. Any other that cannot be read is an error. */
function isReadable(found: ReleaseRecord, later: Map<string, string>): boolean {
  return allReadable([found], ({ message }) => later.set(found.metadata.name, message)).length > 0;
}
