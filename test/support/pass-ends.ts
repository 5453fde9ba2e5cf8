import { setMaxListeners } from 'node:events';
import type { KubeClient } from '../../lib/kube/client.ts';
import { type ReleaseRecord, releaseRecords } from '../../lib/records/record.ts';
import { follow } from '../../lib/sandbox/follow.ts';

/** Tells of each pass that ends, so that a test can wait for one without polling. */
export class PassEnds {
  #stopping = new AbortController();
  #waiting = new Map<string, PromiseWithResolvers<void>>();

  constructor(kube: KubeClient) {
    setMaxListeners(0, this.#stopping.signal);
    void follow<ReleaseRecord>(kube, releaseRecords, this.#stopping.signal, async ({ metadata, record }) => {
      if (record.lock) return;
      this.#waiting.get(metadata.name)?.resolve();
      this.#waiting.delete(metadata.name);
    });
  }

  /** Resolves when the record of that name is next unlocked. */
  next(name: string) {
    if (!this.#waiting.has(name)) this.#waiting.set(name, Promise.withResolvers());
    return this.#waiting.get(name)!.promise;
  }

  stop() {
    this.#stopping.abort();
  }
}
