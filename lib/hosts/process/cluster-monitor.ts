import { releaseView } from '../../inspect/release-view.ts';
import type { Services } from '../../reconcile/services.ts';
import { type Heartbeat, heartbeatMs, readHeartbeat } from '../../records/heartbeat.ts';
import { readPauses } from '../../records/pauses.ts';
import { formatVersion, type ReleaseRecord, releaseRecords } from '../../records/record.ts';
import { RecordStore } from '../../records/store.ts';
import type { KubeObject } from '../../release/object.ts';
import type { Pause } from '../../release/orders.ts';
import { inTime } from '../../sources/flights.ts';
import { roughly } from '../../util/duration.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import { follow, type View } from '../../watcher/follow.ts';
import type { Pulse } from '../../watcher/watch.ts';
import type { ClusterReadings } from './metrics.ts';

const relistMs = 3000;
const lateMs = 2.5 * heartbeatMs;

/** Keeps what the endpoints show of one cluster. */
export class ClusterMonitor {
  readonly #name?: string;
  readonly #records = new Map<string, ReleaseRecord>();
  #services?: Services;
  #isListed = false;
  #watchFault?: string;
  #pulse?: ClusterReadings['pulse'];
  #heartbeat?: Heartbeat;
  #pauses?: Pause[];

  constructor(name: string | undefined) {
    this.#name = name;
  }

  readonly onPulse = (pulse: Pulse): void => {
    this.#pulse = { ...pulse, at: Date.now() };
  };

  /** Follows the records until the signal fires, so that a scrape lists nothing. */
  run(services: Services, signal: AbortSignal): Promise<void> {
    const { kube, settings } = (this.#services = services);
    const records = this.#records;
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
        pause: (ms) => sleepUnlessAborted(Math.min(ms, relistMs), signal),
        onChange() {},
        onFault: (fault) => (this.#watchFault = fault),
      },
    );
  }

  whyNotReady(): string | undefined {
    if (!this.#services) return 'waiting for the cluster';
    if (this.#watchFault) return 'cannot watch the records';
    if (!this.#pulse || !this.#isListed) return 'the watcher has had no heartbeat yet';
    const silentMs = Date.now() - this.#pulse.at;
    return silentMs > lateMs ? `the watcher has had no heartbeat for ${roughly(silentMs)}` : undefined;
  }

  /** While the cluster does not answer, the releases stay as they were last seen, so that no alert ends for that. */
  async read(signal: AbortSignal): Promise<ClusterReadings> {
    if (this.#services) {
      const store = new RecordStore(this.#services.kube.scoped({ signal }), this.#services.settings.systemNamespace);
      const [heartbeat, pauses] = await Promise.all([
        inTime(readHeartbeat(store), signal),
        inTime(readPauses(store), signal),
      ]);
      this.#heartbeat = heartbeat ?? this.#heartbeat;
      this.#pauses = pauses ?? this.#pauses;
    }
    const views = [...this.#records.values()].map((found) => releaseView(found, this.#heartbeat, this.#pauses));
    return { cluster: this.#name, releases: this.#isListed ? views : undefined, pulse: this.#pulse };
  }
}

/** Without the bulk of a record, which no metric needs. Undefined for one that this helmq cannot read. */
function trimmed(object: KubeObject): ReleaseRecord | undefined {
  const { metadata, record } = object as KubeObject & Partial<ReleaseRecord>;
  if (record?.formatVersion !== formatVersion) return undefined;
  const state = { ...record.state, inventory: [], earlierFailures: [], chartNotes: undefined };
  return { metadata: { ...metadata, managedFields: undefined }, record: { ...record, state } };
}
