import { messageOf } from '../../failures/failure.ts';
import type { Receiver } from '../../alerts/receivers.ts';
import type { Connection } from '../../kube/connection.ts';
import { namespaces } from '../../kube/types.ts';
import type { QueueLocation } from '../../queue/queues.ts';
import type { Services } from '../../reconcile/services.ts';
import { endHeartbeat, type Heartbeat } from '../../records/heartbeat.ts';
import { releaseRecords } from '../../records/record.ts';
import { RecordStore } from '../../records/store.ts';
import { apiVersionOf } from '../../release/object.ts';
import { createServices, type Environment } from '../services.ts';
import { watchAndDeliver } from '../watching.ts';
import { type Endpoints, type ListenAddress, serveEndpoints } from './endpoints.ts';
import type { Monitor } from './monitor.ts';

export interface ControllerOptions extends Pick<Environment, 'settings' | 'log' | 'notify' | 'awsLogin'> {
  connection: Connection;
  /** Without them, an embedded queue is started. */
  queues?: QueueLocation;
  /** With 0, only the watcher runs. */
  concurrency: number;
  /** Where notices and Flux's events go. */
  receivers?: Receiver[];
  /** Where to serve the health checks and the metrics. */
  listen?: ListenAddress;
}

export interface Controller {
  services: Services;
  /** Of the health checks and the metrics, if they are served. */
  url?: string;
  /** Settles when the controller has ended, which it does by itself only on a fault of its own. */
  ended: Promise<unknown>;
  /** Returns once every pass has saved its place and unlocked. */
  stop(): Promise<void>;
}

/** The watcher and the workers in this process. */
export async function startController({
  concurrency,
  queues,
  receivers = [],
  listen,
  ...options
}: ControllerOptions): Promise<Controller> {
  const workers = concurrency > 0 ? await import('./workers.ts') : undefined;
  const embedded = queues
    ? { location: queues, stop: async () => {} }
    : await (await import('./embedded-queue.ts')).startEmbeddedQueue();
  const shutdown = new AbortController();
  const has = (type: Receiver['takes']): boolean => receivers.some(({ takes }) => takes === type);
  const stores = { notices: has('notice'), events: has('event') };
  let services: Services;
  let monitor: Monitor | undefined;
  let endpoints: Endpoints | undefined;
  try {
    services = await createServices({ ...options, stores, queues: embedded.location, refuseLoopback: false });
    await checkInitialised(services);
    if (listen) {
      monitor = new (await import('./monitor.ts')).Monitor(services, shutdown.signal);
      endpoints = await serveEndpoints(listen, monitor);
    }
  } catch (error) {
    await embedded.stop();
    throw error;
  }
  const ended = Promise.all([
    watchAndDeliver(services, Promise.resolve(receivers), shutdown.signal, monitor?.onPulse, (last) =>
      sayStopped(services, last),
    ),
    workers?.runWorkers(services, concurrency, shutdown.signal, monitor),
    monitor?.run(),
  ]);
  return {
    services,
    url: endpoints?.url,
    ended,
    async stop() {
      shutdown.abort();
      await ended;
      await endpoints?.close();
      services.queues.close();
      services.kube.close();
      await embedded.stop();
    },
  };
}

/** Only a process says so: a run in Lambda ends just before the next one starts. */
async function sayStopped({ kube, settings, log }: Services, last: Heartbeat): Promise<void> {
  const records = new RecordStore(kube.scoped({ signal: AbortSignal.timeout(3000) }), settings.systemNamespace);
  await endHeartbeat(records, last).catch((error: unknown) => {
    log.warn('cannot record that helmq has stopped', { error: messageOf(error) });
  });
}

async function checkInitialised({ kube, settings }: Services): Promise<void> {
  const hasCrd = await kube.typeOf(apiVersionOf(releaseRecords), releaseRecords.kind);
  if (hasCrd && (await kube.getMetadata({ type: namespaces, name: settings.systemNamespace }))) return;
  throw new Error(
    `this cluster has no ${hasCrd ? `namespace ${settings.systemNamespace}` : 'ReleaseRecord CRD'}: run helmq init first`,
  );
}
