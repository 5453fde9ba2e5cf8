import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LockLost, type Step } from '../failures/failure.ts';
import { hasCode } from '../kube/error.ts';
import { timestamp } from '../util/duration.ts';
import { formatKey, type ReleaseKey } from '../release/key.ts';
import { apiVersionOf, type ObjectMeta } from '../release/object.ts';
import { emptyState, type ReleaseState } from '../release/state.ts';
import { verdictOf } from '../release/verdict.ts';
import { annotations, type Published, publishedIn } from './published.ts';
import { formatVersion, type RecordBody, recordName, type ReleaseRecord, releaseRecords } from './record.ts';
import { ifLater, type RecordStore } from './store.ts';

const writeAttempts = 4;

/** The right to work on one release: taken by compare-and-swap on its record, and renewed until it is given up. */
export class RecordLock {
  /** The step to blame if this worker dies. */
  step: Step = 'spec';
  readonly holder = randomUUID();
  readonly #store: RecordStore;
  readonly #leaseMs: number;
  /** How long the last write took. A webhook that sees every kind can make that a good part of the lease. */
  #writeMs = 0;
  #isRenewalQueued = false;
  #metadata: ObjectMeta;
  #body: RecordBody;
  #published: Published;
  #expiresAt = 0;
  #renewal?: NodeJS.Timeout;
  #writes: Promise<unknown> = Promise.resolve();

  /**
   * Resolves to `undefined` when another worker holds the lock, or takes it first. `endedHolder` is a worker that has
   * said that it could not unlock: its lock is free at once, and counts as no crash.
   */
  static async acquire(
    store: RecordStore,
    key: ReleaseKey,
    found: ReleaseRecord | undefined,
    leaseMs: number,
    endedHolder?: string,
  ): Promise<RecordLock | undefined> {
    const hasEnded = found?.record.lock !== undefined && found.record.lock.holder === endedHolder;
    const current = hasEnded ? { ...found, record: { ...found.record, lock: undefined } } : found;
    if (current?.record.lock && Date.parse(current.record.lock.expiresAt) > Date.now()) return undefined;
    const lock = new RecordLock(store, key, current, leaseMs);
    try {
      await lock.#write(true);
      if (lock.#writeMs > leaseMs / 4) await lock.#write(true);
    } catch (error) {
      if (error instanceof LockLost) return undefined;
      throw error;
    }
    lock.#renewal = setInterval(() => lock.#renew(), leaseMs / 3);
    return lock;
  }

  private constructor(store: RecordStore, key: ReleaseKey, found: ReleaseRecord | undefined, leaseMs: number) {
    this.#store = store;
    this.#leaseMs = leaseMs;
    this.#metadata = found?.metadata ?? { name: recordName(key), namespace: store.namespace };
    this.#published = publishedIn(this.#metadata) ?? { key: formatKey(key) };
    const state = emptyState();
    const body = found?.record ?? { formatVersion, key, state, verdict: verdictOf(state) };
    // A lock that was left behind without a word is that of a worker that died.
    const step = body.lock?.step;
    const count = body.crashes && body.crashes.step === step ? body.crashes.count + 1 : 1;
    this.#body = { ...body, crashes: step && { step, count } };
  }

  get record(): ReleaseRecord {
    return { metadata: this.#metadata, record: this.#body };
  }

  /** Throws unless the lease still runs. Every write to the cluster checks it first. */
  readonly assertHeld = (): void => {
    if (Date.now() >= this.#expiresAt) throw new LockLost("the release's lock ran out");
  };

  save(state: ReleaseState): Promise<void> {
    this.#body = { ...this.#body, state, verdict: verdictOf(state) };
    return this.#write(true);
  }

  unlock(state: ReleaseState, published: Partial<Published>, dueAt: number | undefined): Promise<void> {
    this.stopRenewing();
    const times = { dueAt: dueAt === undefined ? undefined : timestamp(dueAt), finishedAt: timestamp() };
    this.#body = { ...this.#body, state, verdict: verdictOf(state), crashes: undefined, ...times };
    this.#published = { ...this.#published, ...published };
    return this.#write(false);
  }

  async deleteRecord(): Promise<void> {
    this.stopRenewing();
    await this.#writes;
    this.assertHeld();
    await this.#store.kube.delete(this.#store.addressOf(this.#body.key), {
      preconditions: { uid: this.#metadata.uid },
    });
  }

  stopRenewing(): void {
    clearInterval(this.#renewal);
  }

  /** One that fails shows at the next write, as a lease that has run out. Slow ones do not pile up before a save. */
  #renew(): void {
    if (this.#isRenewalQueued) return;
    this.#isRenewalQueued = true;
    void this.#write(true)
      .catch(() => {})
      .then(() => (this.#isRenewalQueued = false));
  }

  /** One write at a time, each with the newest body. */
  #write(locked: boolean): Promise<void> {
    const written = this.#writes.then(() => this.#writeUntilAccepted(locked));
    this.#writes = written.catch(() => {});
    return written;
  }

  async #writeUntilAccepted(locked: boolean): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#put(locked);
      } catch (error) {
        if (hasCode(error, 404) && this.#metadata.uid) throw this.#lose();
        if (attempt === writeAttempts || hasCode(error, 403, 404)) throw error;
        if (!hasCode(error, 409)) {
          await sleep(100 * attempt);
          continue;
        }
        // Either a command has annotated the record, or a write whose answer was lost went through.
        const current = await this.#store.get(this.#body.key).catch(ifLater(() => undefined));
        if (current?.record.lock?.holder !== this.holder) throw this.#lose();
        this.#metadata = current.metadata;
      }
    }
  }

  #lose(): LockLost {
    this.#expiresAt = 0;
    return new LockLost('another worker has the release');
  }

  async #put(locked: boolean): Promise<void> {
    const startedAt = Date.now();
    // The lease must outlast this write, the pause until the next renewal, and that renewal.
    const expiresAt = startedAt + Math.max(this.#leaseMs, 3 * this.#writeMs + this.#leaseMs / 3);
    const lock = locked ? { holder: this.holder, expiresAt: timestamp(expiresAt), step: this.step } : undefined;
    const published = locked
      ? { ...this.#published, locked, wakeAt: expiresAt }
      : { ...this.#published, locked: undefined };
    const metadata = this.#metadata;
    const object = {
      apiVersion: apiVersionOf(releaseRecords),
      kind: releaseRecords.kind,
      metadata: {
        ...metadata,
        // This clears the list, and the server then spares itself the tracking of field managers.
        managedFields: [{}],
        annotations: { ...metadata.annotations, [annotations.published]: JSON.stringify(published) },
      },
      record: { ...this.#body, lock },
    };
    const { kube } = this.#store;
    const address = this.#store.addressOf(this.#body.key);
    const options = { metadataOnly: true };
    const written = await (metadata.uid
      ? kube.replace(address, object, options)
      : kube.create(address, object, options));
    this.#writeMs = Date.now() - startedAt;
    this.#metadata = written.metadata;
    this.#expiresAt = locked ? expiresAt : 0;
  }
}
