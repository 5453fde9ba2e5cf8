import type { MetricName } from '../../aws/deployment.ts';
import { heartbeatMs } from '../../records/heartbeat.ts';
import type { Pulse } from '../../watcher/watch.ts';

export type Measurements = Partial<Record<MetricName, number>>;

const silentMs = 3 * heartbeatMs;
// A cluster has this long for its first lists before it counts as silent.
const settlingMs = 1.5 * heartbeatMs;

/** Sums the heartbeats of one run's clusters, since a metric for each would cost more than the cluster does. */
export class Pulses {
  /** Of the last heartbeat of any cluster. */
  lastAt: number;
  readonly #startedAt: number;
  readonly #latest = new Map<string, Pulse & { at: number }>();
  #enqueued = 0;
  #measuredAt = 0;

  constructor(now: number) {
    this.lastAt = this.#startedAt = now;
  }

  add(cluster: string, pulse: Pulse, now: number): void {
    this.#latest.set(cluster, { ...pulse, at: (this.lastAt = now) });
    this.#enqueued += pulse.enqueued;
  }

  /** What to report now, if anything. A run that `isEnding` reports if it never has. */
  take(clusters: string[], now: number, isEnding = false): Measurements | undefined {
    const known = clusters.flatMap((name) => this.#latest.get(name) ?? []);
    const isSettled = known.length === clusters.length || now - this.#startedAt >= settlingMs;
    const isDue = isEnding ? this.#measuredAt === 0 : isSettled && now - this.#measuredAt >= 0.75 * heartbeatMs;
    if (!isDue || known.length === 0) return undefined;
    const measured = {
      WatcherHeartbeats: 1,
      Releases: known.reduce((sum, { releases }) => sum + releases, 0),
      FailingReleases: known.reduce((sum, { failing }) => sum + failing, 0),
      Enqueued: this.#enqueued,
      SilentClusters: clusters.length - known.filter(({ at }) => now - at < silentMs).length,
    };
    [this.#enqueued, this.#measuredAt] = [0, now];
    return measured;
  }
}
