import { EventEmitter, once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failures/failure.ts';
import { configMaps, crds, leases, secrets } from '../kube/types.ts';
import { occasionalTypes, referableTypes } from '../reconcile/references.ts';
import type { Services } from '../reconcile/services.ts';
import { type Heartbeat, heartbeatMs, writeHeartbeat } from '../records/heartbeat.ts';
import { releaseRecords } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import { timestamp } from '../util/duration.ts';
import { typeName } from '../release/object.ts';
import { Collections } from './collections.ts';
import { follow, type WatchedKind } from './follow.ts';
import { Ledger } from './ledger.ts';
import { outboxOf } from './outbox.ts';

export interface WatcherServices extends Pick<Services, 'kube' | 'queues' | 'dialects' | 'settings' | 'log'> {
  /** For the heartbeat. */
  receivers?: () => Promise<Heartbeat['receivers']>;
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

/**
 * Enqueues every release whose inputs, objects or time have moved past its record, until the signal fires.
 * Then `onEnd` gets its last heartbeat.
 */
export async function watch(
  services: WatcherServices,
  signal: AbortSignal,
  onPulse?: (pulse: Pulse) => void,
  onEnd?: (last: Heartbeat) => Promise<void>,
): Promise<void> {
  const { log, settings } = services;
  setMaxListeners(0, signal);
  const kube = services.kube.scoped({ signal });
  const ledger = new Ledger(services.dialects, settings.systemNamespace);
  const outbox = outboxOf(services.queues.work);
  const bell = new EventEmitter().setMaxListeners(0);
  const faults = new Map<string, string>();
  const kinds = followedKinds(services);
  const pending = new Set(kinds);
  let changed = false;
  let enqueued = 0;
  let isSending = true;
  let heartbeat: Heartbeat | undefined;

  const until = async (event: string, ms: number): Promise<void> => {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), Math.max(0, ms));
    const stop = (): void => late.abort();
    signal.addEventListener('abort', stop);
    if (!signal.aborted) await once(bell, event, { signal: late.signal }).catch(() => {});
    signal.removeEventListener('abort', stop);
    clearTimeout(timer);
  };

  const onChange = (): void => {
    changed = true;
    bell.emit('change');
  };
  const pause = (ms: number): Promise<void> => until('retry', ms).then(() => sleep(50));

  const startFollowing = (kind: WatchedKind): Promise<void> => {
    const name = typeName(kind.type);
    return follow(kind, {
      kube,
      view: ledger.viewOf(kind.type),
      signal,
      pause,
      onChange() {
        onChange();
        if (kind.type === crds) bell.emit('retry');
      },
      onFault(fault) {
        if (fault && fault !== faults.get(name)) log.warn(`cannot watch ${name}: ${fault}`);
        // A failure's backoff stands in for an occasional kind, so helmq does its job without one.
        if (fault && kinds.includes(kind)) faults.set(name, fault);
        else faults.delete(name);
        if (pending.delete(kind) && pending.size === 0) bell.emit('beat');
      },
    });
  };
  const following = kinds.map(startFollowing);
  const isServerUp = (): boolean => !faults.has(typeName(releaseRecords));
  const collections = new Collections({ kube, signal, onChange, pause, log, isServerUp });
  const unfollowed = new Set(occasionalTypes);
  const followWhatIsReferredTo = (): void => {
    for (const type of unfollowed) {
      if (ledger.isReferredTo(type) && unfollowed.delete(type)) following.push(startFollowing({ type }));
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
      try {
        const { sent, refused } = await outbox.send(needs, now, pending.size === 0);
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
      if (!changed) await until('change', Math.min(idleMs, ledger.nextWakeAt(now) - Date.now()));
    }
  };

  const beating = async (): Promise<void> => {
    const records = new RecordStore(kube, settings.systemNamespace);
    for (await until('beat', heartbeatMs); !signal.aborted; await until('beat', heartbeatMs)) {
      const receivers = await services.receivers?.();
      const pulse = { ...ledger.tally, enqueued, faults: Object.fromEntries(faults), receivers };
      if (!isSending) pulse.faults.queue = 'cannot send to the work queue';
      try {
        heartbeat = {
          formatVersion: 1,
          at: timestamp(),
          queues: services.queues.location,
          settings,
          kinds: services.dialects.map(({ type }) => type),
          receivers,
          faults: pulse.faults,
          polled: collections.faults,
        };
        await writeHeartbeat(records, heartbeat);
        enqueued -= pulse.enqueued;
        // A watcher that cannot see its records or reach its queue is not doing its job, and should set off the alarm.
        if (isSending && isServerUp()) onPulse?.(pulse);
      } catch (error) {
        if (!signal.aborted) log.error('cannot write the heartbeat', { error: messageOf(error) });
      }
    }
  };

  await Promise.all([...following, sending(), beating()]);
  await Promise.all([...following, ...collections.following]);
  if (heartbeat) await onEnd?.(heartbeat);
}
