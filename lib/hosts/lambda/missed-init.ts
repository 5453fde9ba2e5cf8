import { messageOf } from '../../failures/failure.ts';
import type { Services } from '../../reconcile/services.ts';
import { inTime } from '../../sources/flights.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import { needsInit } from '../init.ts';

const initAgainMs = 20_000;

const initialised = new WeakSet<Services>();

/** A cluster that was away during a deployment has missed `helmq init`. */
export async function askForInit(services: Services, signal: AbortSignal): Promise<void> {
  while (!signal.aborted && !initialised.has(services)) {
    await checkInit(services, signal);
    if (!initialised.has(services)) await sleepUnlessAborted(initAgainMs, signal);
  }
}

export async function checkInit(services: Services, signal: AbortSignal): Promise<void> {
  // The watch itself reports a cluster that does not answer.
  const isNeeded = await inTime(needsInit(services, signal), signal);
  if (isNeeded === false) initialised.add(services);
  if (!isNeeded) return;
  await services.queues.work.send({ type: 'init' }).catch((error: unknown) => {
    services.log.error('cannot send to the queue', { error: messageOf(error) });
  });
}
