import { setTimeout as sleep } from 'node:timers/promises';
import { pods } from '../kube/types.ts';
import { isAlive, longestSilenceMs, readHeartbeat } from '../records/heartbeat.ts';
import type { RecordStore } from '../records/store.ts';
import { chartSelector, type Found } from './own-objects.ts';

const lookMs = 250;

/** Scales the chart's Deployment to zero, which leaves its Pods their rights while they save their place. */
export async function stopChart(
  { kube, namespace }: RecordStore,
  deployments: Found[],
  deadline: AbortSignal,
): Promise<void> {
  for (const deployment of deployments) {
    await kube.patch({ ...deployment, subresource: 'scale' }, 'merge', { spec: { replicas: 0 } });
    const selectors = {
      labelSelector: chartSelector(namespace),
      fieldSelector: 'status.phase!=Failed,status.phase!=Succeeded',
    };
    while ((await kube.list({ type: pods, namespace: deployment.namespace }, selectors)).length > 0) {
      await sleep(lookMs, undefined, { signal: deadline });
    }
  }
}

/** A helmq that was killed seems alive for a while. One that is alive has another heartbeat, and would take all back. */
export async function assertStopped(
  records: RecordStore,
  onWait: (ms: number) => void,
  deadline: AbortSignal,
): Promise<void> {
  const first = await readHeartbeat(records);
  if (!first || !isAlive(first, Date.now())) return;
  onWait(longestSilenceMs - (Date.now() - Date.parse(first.at)));
  for (let last: typeof first | undefined = first; isAlive(last, Date.now()); last = await readHeartbeat(records)) {
    if (last?.at !== first.at) {
      const how = 'stop helmq run or its systemd unit, or take the cluster out of its stack';
      throw new Error(`helmq is still running, and would take the resources back: ${how}, then run this again`);
    }
    await sleep(lookMs, undefined, { signal: deadline });
  }
}
