import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failures/failure.ts';
import { configMaps, crds, leases, secrets } from '../kube/types.ts';
import { occasionalTypes, referableTypes } from '../reconcile/references.ts';
import type { Services } from '../reconcile/services.ts';
import { type Heartbeat, heartbeatIn } from '../records/heartbeat.ts';
import { releaseRecords } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import { timestamp } from '../util/duration.ts';
import { typeName } from '../release/object.ts';
import { Bell } from './bell.ts';
import { Collections } from './collections.ts';
import { follow, type View, type WatchedKind } from './follow.ts';
import { type Beat, Heartbeats } from './heartbeats.ts';
import { Ledger } from './ledger.ts';
import { outboxOf } from './outbox.ts';
import { Throttle } from './throttle.ts';

export interface WatcherServices extends Pick<
  Services,
  'kube' | 'queues' | 'dialects' | 'settings' | 'log' | 'edition'
> {
  /** For the heartbeat. */
  receivers?: () => Promise<Heartbeat['receivers']>;
}

export interface WatchOptions {
  onPulse?: (pulse: Pulse) => void;
  /** Gets the last heartbeat. */
  onEnd?: (last: Heartbeat) => Promise<void>;
  /** Called once all is listed, all that needs a pass has been sent, and there is a heartbeat. */
  onCaughtUp?: () => void;
  /** Other clusters need the watcher too. */
  isShared?: boolean;
  /** The most releases that may be queued or in a pass at once. */
  share?: number;
  run?: Heartbeat['run'];
  /** Called when a run that started later has had a heartbeat. */
  onRelieved?: () => void;
}

/** How the watcher is doing, at each heartbeat. */
export interface Pulse {
  releases: number;
  failing: number;
  /** Since the last pulse. */
  enqueued: number;
  /** Kinds that cannot be watched, with the reason. */
  faults: Record<string, string>;
  receivers?: Heartbeat['receivers'];
}

const idleMs = 2000;

function followedKinds({ dialects, settings }: WatcherServices): WatchedKind[] {
  return [...referableTypes(dialects), releaseRecords].map((type) => ({
    type,
    namespace: type === leases || type === releaseRecords ? settings.systemNamespace : undefined,
    // Old revisions of Helm releases are most of a cluster's Secrets, and wake nothing.
    labelSelector: type === secrets || type === configMaps ? 'status!=superseded' : undefined,
  }));
}

/** Enqueues every release whose inputs, objects or time have moved past its record, until the signal fires. */
export async function watch(services: WatcherServices, signal: AbortSignal, options: WatchOptions = {}): Promise<void> {
  const { onPulse, onEnd, onCaughtUp, share = Infinity, run } = options;
  const { log, settings } = services;
  setMaxListeners(0, signal);
  const kube = services.kube.scoped({ signal });
  const ledger = new Ledger(services.dialects, settings.systemNamespace, services.edition);
  const outbox = outboxOf(services.queues.work);
  const heartbeats = new Heartbeats(new RecordStore(kube, settings.systemNamespace), log, signal);
  const [changeBell, retryBell] = [new Bell(signal), new Bell(signal)];
  const faults = new Map<string, string>();
  const kinds = followedKinds(services);
  const pending = new Set(kinds);
  /** Occasional kinds that are followed, and have been neither listed nor refused yet. */
  const unlisted = new Set<string>();
  const throttle = options.isShared ? new Throttle() : undefined;
  let changed = false;
  let enqueued = 0;
  let isSending = true;

  const onChange = (): void => {
    changed = true;
    changeBell.ring();
  };
  const pause = (ms: number): Promise<void> => retryBell.wait(ms).then(() => sleep(50));

  const startFollowing = (kind: WatchedKind): Promise<void> => {
    const name = typeName(kind.type);
    const view = ledger.viewOf(kind.type);
    const putLease: View['put'] = (lease) => {
      const { stoppedAt, run: other, queues } = heartbeatIn(lease.metadata) ?? {};
      // Another replica has stopped, and has said that helmq has.
      if (pending.size === 0 && stoppedAt) heartbeats.beatNow();
      const isOfThisStack = queues?.queueUrl === services.queues.location.queueUrl;
      if (run && other && isOfThisStack && other.startedAt > run.startedAt) options.onRelieved?.();
      return view.put(lease);
    };
    return follow(kind, {
      kube,
      view: kind.type === leases ? { ...view, put: putLease } : view,
      signal,
      pause,
      throttle,
      onChange() {
        onChange();
        if (kind.type === crds) retryBell.ring();
      },
      onFault(fault) {
        if (unlisted.delete(name)) onChange();
        if (fault && fault !== faults.get(name)) log.warn(`cannot watch ${name}: ${fault}`);
        // A failure's backoff stands in for an occasional kind, so helmq does its job without one.
        if (fault && kinds.includes(kind)) faults.set(name, fault);
        else faults.delete(name);
        if (pending.delete(kind) && pending.size === 0) heartbeats.beatNow();
      },
    });
  };
  const following = kinds.map(startFollowing);
  const isServerUp = (): boolean => !faults.has(typeName(releaseRecords));
  const collections = new Collections({ kube, signal, onChange, pause, throttle, log, isServerUp });
  const unfollowed = new Set(occasionalTypes(services.dialects));
  const followWhatIsReferredTo = (): void => {
    for (const type of unfollowed) {
      if (!ledger.isReferredTo(type) || !unfollowed.delete(type)) continue;
      unlisted.add(typeName(type));
      following.push(startFollowing({ type }));
    }
  };

  const sending = async (): Promise<void> => {
    while (!signal.aborted) {
      changed = false;
      followWhatIsReferredTo();
      const now = Date.now();
      collections.want(ledger.collections, now);
      const needs = ledger.needs(now, collections.views);
      const scanMs = Date.now() - now;
      const isCaughtUp = heartbeats.last && pending.size + unlisted.size + collections.pending.size === 0;
      try {
        const room = share === Infinity ? share : share - ledger.inProgress(now);
        const { sent, refused } = await outbox.send(needs, now, pending.size === 0, room);
        if (isCaughtUp && refused === 0) onCaughtUp?.();
        enqueued += sent;
        isSending = true;
        if (refused > 0) log.warn(`SQS refused ${refused} messages, which will be sent again`);
      } catch (error) {
        if (isSending) log.error('cannot send to the queue', { error: messageOf(error) });
        isSending = false;
        await sleep(500);
      }
      // Events that come meanwhile share the next scan, which keeps scanning to a small share of the time.
      await sleep(10 + scanMs * 20);
      if (!changed) await changeBell.wait(Math.min(idleMs, ledger.nextWakeAt(now) - Date.now()));
    }
  };

  const nextBeat = async (): Promise<Beat> => {
    const receivers = await services.receivers?.();
    const pulse = { ...ledger.tally, enqueued, faults: Object.fromEntries(faults), receivers };
    if (!isSending) pulse.faults.queue = 'cannot send to the work queue';
    return {
      heartbeat: {
        formatVersion: 1,
        at: timestamp(),
        queues: services.queues.location,
        settings,
        kinds: services.dialects.map(({ type }) => type),
        receivers,
        faults: pulse.faults,
        polled: collections.faults,
        run,
      },
      onWritten(followsTrouble) {
        enqueued -= pulse.enqueued;
        // In a fleet, workers skip the messages of a cluster that does not answer.
        if (options.isShared && followsTrouble) outbox.forget();
        // A watcher that cannot see its records or reach its queue is not doing its job, and should set off the alarm.
        if (isSending && isServerUp()) onPulse?.(pulse);
      },
    };
  };

  await Promise.all([...following, sending(), heartbeats.run(nextBeat, onChange)]);
  await Promise.all([...following, ...collections.following]);
  if (heartbeats.last) await onEnd?.(heartbeats.last);
}
