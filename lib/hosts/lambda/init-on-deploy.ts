import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../failures/failure.ts';
import type { Log } from '../../log/log.ts';
import { unlessAborted } from '../../sources/flights.ts';
import { initCluster } from '../init.ts';
import type { Host } from '../invocation.ts';

const pauseMs = 3000;

/**
 * `helmq init`, tried until the signal fires, since a new role and its access entry take a while to work.
 * Resolves with the last fault if it never succeeded.
 */
export async function initOnDeploy(host: Host, log: Log, signal: AbortSignal): Promise<string | undefined> {
  let fault = 'the cluster gave no answer';
  const attempt = async (): Promise<void> => {
    const { kube, settings, dialects } = await host.services();
    const results = await initCluster(kube.scoped({ signal }), settings.systemNamespace, dialects);
    for (const { name, outcome } of results) log.info(`${name} ${outcome}`);
  };
  while (!signal.aborted) {
    try {
      // The answer must go out in time, even if a call to AWS hangs.
      await unlessAborted(attempt(), signal);
      return undefined;
    } catch (error) {
      if (signal.aborted) break;
      fault = messageOf(error);
      log.warn('cannot initialise the cluster yet', { error: fault });
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }
  return `helmq init failed: ${fault}`;
}
