import { messageOf } from '../../failures/failure.ts';
import type { Log } from '../../log/log.ts';
import { unlessAborted } from '../../sources/flights.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import { initialise, needsInit } from '../init.ts';
import type { LambdaHost } from './host.ts';

/** From the Init function to a worker. Without `only`, it is about every cluster. */
export interface InitRequest {
  initialise: { only?: string[] };
}

export interface InitReport {
  /** How many clusters were tried. */
  tried: number;
  /** The causes, by cluster. */
  faults: Record<string, string>;
}

const patienceMs = 15_000;
const pauseMs = 3000;

/** In a worker: `helmq init` on the clusters that need it, side by side. */
export async function initClusters(host: LambdaHost, { initialise: { only } }: InitRequest): Promise<InitReport> {
  const members = (await host.members(0)).filter(({ entry }) => only?.includes(entry.name) ?? true);
  const signal = AbortSignal.timeout(patienceMs);
  const faults: InitReport['faults'] = {};
  const attempts = members.map(async (member) => {
    try {
      const services = await unlessAborted(member.services(), signal);
      if (await needsInit(services, signal)) await initialise(services, signal);
    } catch (error) {
      faults[member.entry.name] = signal.aborted ? 'it gave no answer' : messageOf(error);
    }
  });
  await Promise.all(attempts);
  return { tried: members.length, faults };
}

/** In the Init function: asks a worker until the signal fires, since a new role and its access entry take a while to work. */
export async function initOnDeploy(
  ask: (request: InitRequest, signal: AbortSignal) => Promise<InitReport>,
  log: Log,
  signal: AbortSignal,
): Promise<{ fault?: string; reachedAny: boolean }> {
  let fault = 'the reconcile function gave no answer, so look at its way to the cluster and to AWS';
  let only: string[] | undefined;
  let reachedAny = false;
  while (!signal.aborted) {
    try {
      const { tried, faults } = await ask({ initialise: { only } }, signal);
      only = Object.keys(faults).sort();
      reachedAny ||= only.length < tried;
      if (only.length === 0) return { reachedAny };
      fault = only.map((name) => `${name}: ${faults[name]}`).join('; ');
    } catch (error) {
      if (signal.aborted) break;
      fault = messageOf(error);
    }
    log.warn('cannot initialise yet', { error: fault });
    await sleepUnlessAborted(pauseMs, signal);
  }
  return { fault, reachedAny };
}
