import { setTimeout as sleep } from 'node:timers/promises';
import { releaseView } from '../../inspect/release-view.ts';
import type { Services } from '../../reconcile/services.ts';
import { type Heartbeat, heartbeatMs, readHeartbeat } from '../../records/heartbeat.ts';
import { readPauses } from '../../records/pauses.ts';
import { formatVersion, type ReleaseRecord, releaseRecords } from '../../records/record.ts';
import { RecordStore } from '../../records/store.ts';
import type { KubeObject } from '../../release/object.ts';
import type { Pause } from '../../release/orders.ts';
import { unlessAborted } from '../../sources/flights.ts';
import { roughly } from '../../util/duration.ts';
import { follow, type View } from '../../watcher/follow.ts';
import type { Pulse } from '../../watcher/watch.ts';
import type { Answers } from './endpoints.ts';
import { Metrics, type Readings } from './metrics.ts';
import type { WorkerProbes } from './workers.ts';

// A scrape must answer when the cluster or the queue does not.
const readMs = 3000;
const lateMs = 2.5 * heartbeatMs;

/** Keeps what the endpoints show of a running helmq. */
export class Monitor implements Answers, WorkerProbes {
  oldestMessageMs?: () => number;
  readonly #services: Services;
  readonly #signal: AbortSignal;
  readonly #metrics = new Metrics();
  readonly #records = new Map<string, ReleaseRecord>();
  #isListed = false;
  #watchFault?: string;
  #pulse?: Readings['pulse'];
  #heartbeat?: Heartbeat;
  #pauses?: Pause[];

  constructor(services: Services, signal: AbortSignal) {
    this.#services = services;
    this.#signal = signal;
  }

  readonly onPulse = (pulse: Pulse): void => {
    this.#pulse = { ...pulse, at: Date.now() };
  };

  observe(what: 'pass' | 'render', ms: number): void {
    this.#metrics.observe(what, ms);
  }

  /** Follows the records until the signal fires, so that a scrape lists nothing. */
  run(): Promise<void> {
    const { kube, settings } = this.#services;
    const [signal, records] = [this.#signal, this.#records];
    const view: View = {
      put(object) {
        const found = trimmed(object);
        if (found) records.set(object.metadata.name, found);
        return object.metadata.name;
      },
      remove: ({ metadata }) => void records.delete(metadata.name),
      retain: (names) => records.forEach((_, name) => names.has(name) || records.delete(name)),
      advance: () => void (this.#isListed = true),
    };
    return follow(
      { type: releaseRecords, namespace: settings.systemNamespace, withBodies: true },
      {
        ...{ kube: kube.scoped({ signal }), view, signal },
        pause: (ms) => sleep(Math.min(ms, readMs), undefined, { signal }).catch(() => {}),
        onChange() {},
        onFault: (fault) => (this.#watchFault = fault),
      },
    );
  }

  whyNotReady(): string | undefined {
    if (this.#signal.aborted) return 'helmq is stopping';
    if (this.#watchFault) return 'cannot watch the records';
    if (!this.#pulse || !this.#isListed) return 'the watcher has had no heartbeat yet';
    const silentMs = Date.now() - this.#pulse.at;
    return silentMs > lateMs ? `the watcher has had no heartbeat for ${roughly(silentMs)}` : undefined;
  }

  /** While the cluster does not answer, the releases stay as they were last seen, so that no alert ends for that. */
  async metrics(): ReturnType<Answers['metrics']> {
    const { kube, queues, settings } = this.#services;
    const signal = AbortSignal.timeout(readMs);
    const inTime = <T>(read: Promise<T>): Promise<T | undefined> => unlessAborted(read, signal).catch(() => undefined);
    const store = new RecordStore(kube.scoped({ signal }), settings.systemNamespace);
    const [heartbeat, pauses, work, deadLetters] = await Promise.all([
      inTime(readHeartbeat(store)),
      inTime(readPauses(store)),
      inTime(queues.work.depth()),
      inTime(queues.deadLetters.depth()),
    ]);
    this.#heartbeat = heartbeat ?? this.#heartbeat;
    this.#pauses = pauses ?? this.#pauses;
    const views = [...this.#records.values()].map((found) => releaseView(found, this.#heartbeat, this.#pauses));
    return this.#metrics.format({
      releases: this.#isListed ? views : undefined,
      depths: { work, dead_letters: deadLetters },
      oldestMessageMs: this.oldestMessageMs?.(),
      pulse: this.#pulse,
    });
  }
}

/** Without the bulk of a record, which no metric needs. Undefined for one that this helmq cannot read. */
function trimmed(object: KubeObject): ReleaseRecord | undefined {
  const { metadata, record } = object as KubeObject & Partial<ReleaseRecord>;
  if (record?.formatVersion !== formatVersion) return undefined;
  const state = { ...record.state, inventory: [], earlierFailures: [], chartNotes: undefined };
  return { metadata: { ...metadata, managedFields: undefined }, record: { ...record, state } };
}
