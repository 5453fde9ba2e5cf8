import type { Queues } from '../../queue/queues.ts';
import { inTime } from '../../sources/flights.ts';
import { ClusterMonitor } from './cluster-monitor.ts';
import type { Answers } from './endpoints.ts';
import { Metrics } from './metrics.ts';
import type { WorkerProbes } from './workers.ts';

// A scrape must answer when a cluster or the queue does not.
const readMs = 3000;

/** Keeps what the endpoints show of a running helmq. */
export class Monitor implements Answers, WorkerProbes {
  oldestMessageMs?: () => number;
  readonly clusters: Map<string | undefined, ClusterMonitor>;
  readonly #queues: Queues;
  readonly #stopping: AbortSignal;
  readonly #metrics = new Metrics();

  constructor(names: (string | undefined)[], queues: Queues, stopping: AbortSignal) {
    this.clusters = new Map(names.map((name) => [name, new ClusterMonitor(name)]));
    this.#queues = queues;
    this.#stopping = stopping;
  }

  observe(what: 'pass' | 'render', ms: number): void {
    this.#metrics.observe(what, ms);
  }

  /** A fleet is ready while any of its clusters is. */
  whyNotReady(): string | undefined {
    if (this.#stopping.aborted) return 'helmq is stopping';
    const faults = [...this.clusters.values()].map((cluster) => cluster.whyNotReady());
    return faults.includes(undefined) ? undefined : faults[0];
  }

  async metrics(): ReturnType<Answers['metrics']> {
    const signal = AbortSignal.timeout(readMs);
    const [work, deadLetters, clusters] = await Promise.all([
      inTime(this.#queues.work.depth(), signal),
      inTime(this.#queues.deadLetters.depth(), signal),
      Promise.all(this.clusters.values().map((cluster) => cluster.read(signal))),
    ]);
    const queues = { depths: { work, dead_letters: deadLetters }, oldestMessageMs: this.oldestMessageMs?.() };
    return this.#metrics.format(queues, clusters);
  }
}
