import { collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { phases, type ReleaseView } from '../../inspect/release-view.ts';
import type { QueueDepth } from '../../queue/queue.ts';
import type { Pulse } from '../../watcher/watch.ts';

/** How one cluster stands at a scrape. What is not known is unset, and then has no series. */
export interface ClusterReadings {
  /** In a fleet, where it becomes a label. */
  cluster?: string;
  releases?: ReleaseView[];
  pulse?: Pulse & { at: number };
}

export interface QueueReadings {
  depths: Record<string, QueueDepth | undefined>;
  oldestMessageMs?: number;
}

type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number];

interface GaugeDefinition<Readings> {
  help: string;
  labelNames?: string[];
  samples(readings: Readings): Sample[] | undefined;
}

const healths = ['Healthy', 'Progressing', 'Unhealthy', 'Unknown', 'None'];
const releaseLabels = ['resource', 'kind', 'namespace', 'name'];

function labelsOf({ resource, kind, namespace, name }: ReleaseView): Labels {
  return { resource, kind: kind ?? '', namespace: namespace ?? '', name };
}

const queueGauges: Record<string, GaugeDefinition<QueueReadings>> = {
  helmq_queue_messages: {
    help: 'Messages in each queue.',
    labelNames: ['queue', 'state'],
    samples: ({ depths }) =>
      Object.entries(depths).flatMap(([queue, depth]): Sample[] =>
        depth
          ? [
              [{ queue, state: 'waiting' }, depth.waiting],
              [{ queue, state: 'in_flight' }, depth.inFlight],
              [{ queue, state: 'delayed' }, depth.delayed],
            ]
          : [],
      ),
  },
  helmq_queue_oldest_message_age_seconds: {
    help: 'How long the oldest message has waited for a worker.',
    samples: ({ oldestMessageMs }) => (oldestMessageMs === undefined ? undefined : [[{}, oldestMessageMs / 1000]]),
  },
};

const clusterGauges: Record<string, GaugeDefinition<ClusterReadings>> = {
  helmq_releases: {
    help: 'Releases by state and health.',
    labelNames: ['state', 'health'],
    samples: ({ releases }) =>
      releases && [
        ...phases.flatMap((state) => healths.map((health): Sample => [{ state, health }, 0])),
        ...releases.map(({ state, health }): Sample => [{ state, health: health?.status ?? 'None' }, 1]),
      ],
  },
  helmq_release_failing: {
    help: '1 for each release that has a failure.',
    labelNames: [...releaseLabels, 'state', 'failure', 'step'],
    samples: ({ releases }) =>
      releases?.flatMap((view): Sample[] => {
        const { state, failure } = view;
        // A rollback that a person asked for can fail a release that has no failure of its own.
        if (!failure && state !== 'Failed') return [];
        return [[{ ...labelsOf(view), state, failure: failure?.kind ?? '', step: failure?.step ?? '' }, 1]];
      }),
  },
  helmq_release_unhealthy: {
    help: '1 for each release whose objects are unhealthy.',
    labelNames: [...releaseLabels, 'state'],
    samples: ({ releases }) =>
      releases
        ?.filter(({ health }) => health?.status === 'Unhealthy')
        .map((view) => [{ ...labelsOf(view), state: view.state }, 1]),
  },
  helmq_oldest_hold_timestamp_seconds: {
    help: 'When the oldest pause that is in force was ordered, and the oldest rollback that still holds.',
    labelNames: ['hold'],
    samples: ({ releases = [] }) =>
      (['pause', 'rollback'] as const).flatMap((hold): Sample[] => {
        const times = releases.flatMap((view) => (view[hold] ? Date.parse(view[hold].at) || 0 : []));
        return times.length > 0 ? [[{ hold }, times.reduce((a, b) => Math.min(a, b)) / 1000]] : [];
      }),
  },
  helmq_watcher_heartbeat_timestamp_seconds: {
    help: 'When the watcher last reached both the cluster and the queue, or 0 if it has not yet.',
    samples: ({ pulse }) => [[{}, (pulse?.at ?? 0) / 1000]],
  },
  helmq_watcher_failing: {
    help: '1 for each installed kind of resource or input that the watcher cannot watch.',
    labelNames: ['resource'],
    samples: ({ pulse }) =>
      Object.entries(pulse?.faults ?? {})
        .filter(([, fault]) => !fault.includes('does not serve'))
        .map(([resource]) => [{ resource }, 1]),
  },
  helmq_receiver_failing: {
    help: '1 for a receiver of notices or events that does not take them, and 0 for one that does.',
    labelNames: ['receiver'],
    samples: ({ pulse }) => pulse?.receivers?.map(({ name, fault }) => [{ receiver: name }, fault ? 1 : 0]),
  },
  helmq_receiver_waiting_messages: {
    help: 'Notices or events that wait for a receiver.',
    labelNames: ['receiver'],
    samples: ({ pulse }) => pulse?.receivers?.map(({ name, waiting }) => [{ receiver: name }, waiting]),
  },
};

const buckets = [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

/** Every metric of a process. No label holds text that a user or a chart wrote, besides a resource's name. */
export class Metrics {
  readonly #process = new Registry();
  readonly #pass = this.#histogram('helmq_pass_duration_seconds', 'How long a pass over one release took.');
  readonly #render = this.#histogram('helmq_render_duration_seconds', 'How long Helm took to render a chart.');

  constructor() {
    // Sampling the event loop every 10 ms would be most of an idle helmq's CPU. Rare samples make no useful series.
    collectDefaultMetrics({ register: this.#process, eventLoopMonitoringPrecision: 60_000 });
    for (const what of ['min', 'max', 'mean', 'stddev', 'p50', 'p90', 'p99']) {
      this.#process.removeSingleMetric(`nodejs_eventloop_lag_${what}_seconds`);
    }
    // These three are gauges with a counter's name, which promtool refuses.
    for (const what of ['handles', 'requests', 'resources']) {
      this.#process.removeSingleMetric(`nodejs_active_${what}_total`);
    }
  }

  observe(what: 'pass' | 'render', ms: number): void {
    (what === 'pass' ? this.#pass : this.#render).observe(ms / 1000);
  }

  async format(queues: QueueReadings, clusters: ClusterReadings[]): Promise<{ contentType: string; text: string }> {
    const registry = Registry.merge([this.#process]);
    const add = (name: string, help: string, labelNames: string[], samples: Sample[]): void => {
      const gauge = new Gauge({ name, help, labelNames, registers: [registry] });
      for (const [labels, value] of samples) gauge.inc(labels, value);
    };
    for (const [name, definition] of Object.entries(queueGauges)) {
      const samples = definition.samples(queues);
      if (samples) add(name, definition.help, definition.labelNames ?? [], samples);
    }
    for (const [name, definition] of Object.entries(clusterGauges)) {
      const known = clusters.flatMap(({ cluster, ...readings }) => {
        const samples = definition.samples(readings);
        return samples
          ? [samples.map(([labels, value]): Sample => [{ ...(cluster && { cluster }), ...labels }, value])]
          : [];
      });
      if (known.length > 0) add(name, definition.help, ['cluster', ...(definition.labelNames ?? [])], known.flat());
    }
    return { contentType: registry.contentType, text: await registry.metrics() };
  }

  #histogram(name: string, help: string): Histogram {
    return new Histogram({ name, help, buckets, registers: [this.#process] });
  }
}
