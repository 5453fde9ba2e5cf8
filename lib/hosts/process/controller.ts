import type { Receiver } from '../../alerts/receivers.ts';
import { messageOf } from '../../failures/failure.ts';
import type { Connection } from '../../kube/connection.ts';
import { connectQueues, type QueueLocation, type Queues } from '../../queue/queues.ts';
import type { Services } from '../../reconcile/services.ts';
import { endHeartbeat, type Heartbeat } from '../../records/heartbeat.ts';
import { RecordStore } from '../../records/store.ts';
import type { Host, Member } from '../host.ts';
import type { Environment } from '../services.ts';
import { watchMember } from '../watching.ts';
import { type Endpoints, type ListenAddress, serveEndpoints } from './endpoints.ts';
import { type ClusterChoice, memberOf } from './member.ts';
import type { Monitor } from './monitor.ts';

export interface FleetOptions extends Pick<Environment, 'settings' | 'log' | 'notify' | 'awsLogin'> {
  clusters: ClusterChoice[];
  /** Initialises each cluster. */
  init?: boolean;
  /** Starts without a cluster that cannot be set up, and keeps trying it. Otherwise that is an error. */
  waits?: boolean;
  /** Without them, an embedded queue is started. */
  queues?: QueueLocation;
  /** With 0, only the watcher runs. */
  concurrency: number;
  /** Where notices and Flux's events go. */
  receivers?: Receiver[];
  /** Where to serve the health checks and the metrics. */
  listen?: ListenAddress;
  /** Called for each cluster as its watch begins. */
  onWatching?: (services: Services, url: string | undefined) => void;
}

export interface Fleet {
  members: Member[];
  queues: Queues;
  /** Of the health checks and the metrics, if they are served. */
  url?: string;
  /** Settles when the controller has ended, which it does by itself only on a fault of its own. */
  ended: Promise<unknown>;
  /** Returns once every pass has saved its place and unlocked. */
  stop(): Promise<void>;
}

export type ControllerOptions = Omit<FleetOptions, 'clusters' | 'waits'> & { connection: Connection };
export type Controller = Fleet & { services: Services };

/** The watcher and the workers in this process, for one cluster that is there already. */
export async function startController({ connection, ...options }: ControllerOptions): Promise<Controller> {
  const fleet = await startFleet({ ...options, clusters: [{ connect: () => connection }] });
  return { ...fleet, services: await fleet.members[0]!.services() };
}

/** The watcher and the workers in this process. */
export async function startFleet(options: FleetOptions): Promise<Fleet> {
  const { clusters, init = false, waits, concurrency, receivers = [], listen, onWatching, ...shared } = options;
  const workers = concurrency > 0 ? await import('./workers.ts') : undefined;
  const embedded = options.queues
    ? { location: options.queues, stop: async () => {} }
    : await (await import('./embedded-queue.ts')).startEmbeddedQueue();
  const queues = connectQueues(embedded.location);
  const stopping = new AbortController();
  const [shutdown, isFleet] = [stopping.signal, clusters.length > 1];
  const has = (type: Receiver['takes']): boolean => receivers.some(({ takes }) => takes === type);
  const stores = { notices: has('notice'), events: has('event') };
  const members = clusters.map((each) => memberOf(each, { ...shared, queues, stores, isFleet, init, shutdown }));
  const host = {
    ...{ isFleet, queues, log: options.log, shutdown },
    members: () => Promise.resolve(members),
    member: (name) => Promise.resolve(memberNamed(members, name)),
    outageReceivers: () => Promise.resolve(receivers.filter(({ takes }) => takes === 'notice')),
  } satisfies Host;

  let monitor: Monitor | undefined;
  let endpoints: Endpoints | undefined;
  const inUse = new Set<Services>();
  const close = async (): Promise<void> => {
    await endpoints?.close();
    queues.close();
    for (const { kube } of inUse) kube.close();
    await embedded.stop();
  };
  try {
    for (const member of waits ? [] : members) inUse.add(await member.services());
    if (listen) {
      const names = members.map(({ name }) => name);
      monitor = new (await import('./monitor.ts')).Monitor(names, queues, shutdown);
      endpoints = await serveEndpoints(listen, monitor);
    }
  } catch (error) {
    await close();
    throw error;
  }

  const watch = (member: Member): Promise<void> => {
    const observer = monitor?.clusters.get(member.name);
    return watchMember(member, shutdown, {
      receivers: Promise.resolve(receivers),
      isShared: isFleet,
      onPulse: observer?.onPulse,
      onEnd: async (last) => sayStopped(await member.services(), last),
      async beside(services, signal) {
        inUse.add(services);
        onWatching?.(services, endpoints?.url);
        await observer?.run(services, signal);
      },
    });
  };
  const { deadLetterPass } = options.settings;
  const ended = Promise.all([
    ...members.map(watch),
    workers?.runWorkers(host, { concurrency, deadLetterPass }, monitor),
  ]);
  return {
    ...{ members, queues, url: endpoints?.url, ended },
    async stop() {
      stopping.abort();
      await ended;
      await close();
    },
  };
}

/** A process whose one cluster has no name may be working the queue of a stack, which gives it one. */
function memberNamed(members: Member[], name: string | undefined): Member | undefined {
  return members.find((member) => name === undefined || member.name === undefined || member.name === name);
}

/** Only a process says so, since in Lambda another run takes over. */
async function sayStopped({ kube, settings, log }: Services, last: Heartbeat): Promise<void> {
  const records = new RecordStore(kube.scoped({ signal: AbortSignal.timeout(3000) }), settings.systemNamespace);
  await endHeartbeat(records, last).catch((error: unknown) => {
    log.warn('cannot record that helmq has stopped', { error: messageOf(error) });
  });
}
