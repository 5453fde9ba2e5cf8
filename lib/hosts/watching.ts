import { setMaxListeners } from 'node:events';
import { Delivery } from '../alerts/delivery.ts';
import type { Receiver } from '../alerts/receivers.ts';
import { messageOf } from '../failures/failure.ts';
import type { Services } from '../reconcile/services.ts';
import { inTime, unlessAborted } from '../sources/flights.ts';
import { sleepUnlessAborted } from '../util/sleep.ts';
import { watch, type WatchOptions } from '../watcher/watch.ts';
import type { Member } from './host.ts';

export interface Watching extends Omit<WatchOptions, 'onCaughtUp'> {
  receivers: Promise<Receiver[]>;
  /** Ends once it has looked at everything, and has delivered what is due. */
  looksOnce?: boolean;
  /** Runs beside the watcher, until its signal fires. */
  beside?: (services: Services, signal: AbortSignal) => Promise<void>;
}

const retryMs = { first: 250, most: 5000 };
const recheckMs = 60_000;

/** Watches one cluster until the signal fires. It waits for one that cannot be set up, and follows new credentials. */
export async function watchMember(member: Member, signal: AbortSignal, options: Watching): Promise<void> {
  let lastFault: string | undefined;
  for (let failures = 0; !signal.aborted;) {
    const services = await unlessAborted(member.services(), signal).catch((error: unknown) => {
      const fault = messageOf(error);
      if (!signal.aborted && fault !== lastFault) member.log.warn('waiting for the cluster', { error: fault });
      lastFault = fault;
    });
    const hasEndedWell = services && (await watchWith(member, services, signal, options));
    if (options.looksOnce) return;
    if (!hasEndedWell) await sleepUnlessAborted(Math.min(retryMs.first * 2 ** failures++, retryMs.most), signal);
  }
}

/** Until the signal fires, or the member has other services. Resolves to false after a fault that it has logged. */
async function watchWith(member: Member, services: Services, signal: AbortSignal, options: Watching): Promise<boolean> {
  const stop = new AbortController();
  const until = AbortSignal.any([signal, stop.signal]);
  setMaxListeners(0, until);
  const stopOnceReplaced = async (): Promise<void> => {
    while (await sleepUnlessAborted(recheckMs, until)) {
      if (((await inTime(member.services(), until)) ?? services) !== services) stop.abort();
    }
  };
  try {
    const watching = watchAndDeliver(services, until, options, () => stop.abort());
    await Promise.all([watching, options.beside?.(services, until), stopOnceReplaced()]);
    return true;
  } catch (error) {
    // Whatever one cluster holds, it must not end the watch of the others.
    if (!options.isShared) throw error;
    member.log.error('its watch has failed, and will start again', { error: messageOf(error) });
    return false;
  } finally {
    stop.abort();
  }
}

/** The watcher, and beside it the delivery of notices and events, since it is the one part that always runs. */
async function watchAndDeliver(
  services: Services,
  signal: AbortSignal,
  { receivers, looksOnce, ...options }: Watching,
  stop: () => void,
): Promise<void> {
  // The watcher does not wait for the receivers to be known.
  const delivery = receivers.then((known) => new Delivery(services, known, signal));
  const onCaughtUp = looksOnce ? () => void delivery.then((it) => it.idle()).then(stop) : undefined;
  await Promise.all([
    watch({ ...services, receivers: async () => (await delivery).status() }, signal, { ...options, onCaughtUp }),
    delivery.then((it) => it.run()),
  ]);
}
