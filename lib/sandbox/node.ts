import { setMaxListeners } from 'node:events';
import type { AddressInfo } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { type KubeClient, pathOf } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { pods } from '../kube/types.ts';
import { loopback } from './flags.ts';
import { follow } from './follow.ts';
import { type Certificate, serveLogs } from './logs.ts';
import { isFinished, isSchedulable, nextPodStatus } from './pod-status.ts';
import { nodeName, type Pod, type PodStatus } from './pod.ts';
import { coreType, provideLoadBalancers, provideVolumes } from './providers.ts';

export interface SimulatedNode {
  stop(): void;
}

/** Stands in for the scheduler and the kubelet. Pods get no address, so the API server never dials one. */
export async function startSimulatedNode(admin: KubeClient, certificate: Certificate): Promise<SimulatedNode> {
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const client = admin.scoped({ signal });
  const logs = await serveLogs(client, certificate);
  const stop = (): void => {
    stopping.abort();
    logs.close().closeAllConnections();
  };
  try {
    await client.create({ type: coreType('Node', false) }, nodeObject((logs.address() as AddressInfo).port));
  } catch (error) {
    stop();
    throw error;
  }
  void follow<Pod>(client, pods, signal, (pod, firstSeenAt) => syncPod(client, pod, firstSeenAt).catch(ignoring(404)));
  provideVolumes(client, signal);
  provideLoadBalancers(client, signal);
  return { stop };
}

function nodeObject(logPort: number): object {
  const labels = {
    'kubernetes.io/hostname': nodeName,
    'kubernetes.io/os': 'linux',
    'kubernetes.io/arch': 'amd64',
    'beta.kubernetes.io/os': 'linux',
    'beta.kubernetes.io/arch': 'amd64',
    'node-role.kubernetes.io/worker': 'true',
    'topology.kubernetes.io/region': 'simulated',
    'topology.kubernetes.io/zone': 'simulated-a',
  };
  const capacity = { cpu: '1000', memory: '4Ti', pods: '100000' };
  const status = {
    capacity,
    allocatable: capacity,
    conditions: [{ type: 'Ready', status: 'True', reason: 'Simulated', message: 'This node runs no containers.' }],
    addresses: [{ type: 'InternalIP', address: loopback }],
    daemonEndpoints: { kubeletEndpoint: { Port: logPort } },
    nodeInfo: { operatingSystem: 'linux', architecture: 'amd64', osImage: 'simulated' },
  };
  return { metadata: { name: nodeName, labels }, status };
}

async function syncPod(client: KubeClient, pod: Pod, startedAt: number): Promise<number | undefined> {
  const { namespace, name, uid, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = pod.metadata;
  const address = { type: pods, namespace, name };
  // Each write names the UID, as a StatefulSet's next Pod has the same name. A conflict means an event is on its way.
  const send = (method: 'POST' | 'DELETE', subresource: string | undefined, body: object): Promise<unknown> =>
    client
      .request({ method, path: pathOf({ ...address, subresource }), body: JSON.stringify(body) })
      .catch(ignoring(409));
  const writeStatus = (status: PodStatus): Promise<unknown> =>
    client
      .patch({ ...address, subresource: 'status' }, 'strategic', statusPatch(pod, status), { metadataOnly: true })
      .catch(ignoring(409));

  if (pod.spec.nodeName && pod.spec.nodeName !== nodeName) return;
  if (deletionTimestamp) {
    // A Job holds its Pods by a finalizer until they have ended.
    if (finalizers?.length && !isFinished(pod)) await writeStatus({ phase: 'Failed' });
    if (deletionGracePeriodSeconds) await send('DELETE', undefined, { gracePeriodSeconds: 0, preconditions: { uid } });
    return;
  }
  if (isFinished(pod) || pod.spec.schedulingGates?.length) return;
  if (!pod.spec.nodeName && isSchedulable(pod)) {
    await send('POST', 'binding', { metadata: { name, uid }, target: { kind: 'Node', name: nodeName } });
    return;
  }
  const { status, changesAt } = nextPodStatus(pod, { startedAt, now: Date.now() });
  if (!isReported(status, pod.status)) await writeStatus(status);
  return changesAt && Math.max(0, changesAt - Date.now());
}

/** Conditions merge by type, so a reason that no longer holds has to be cleared. */
function statusPatch({ metadata: { uid, resourceVersion } }: Pod, status: PodStatus): object {
  const conditions = status.conditions?.map((condition) => ({ reason: null, message: null, ...condition }));
  return { metadata: { uid, resourceVersion }, status: { ...status, conditions } };
}

function isReported(wanted: PodStatus, present: PodStatus): boolean {
  const essence = ({ phase, conditions, initContainerStatuses = [], containerStatuses = [] }: PodStatus): unknown => [
    phase,
    wanted.conditions?.map(({ type }) => conditions?.find((condition) => condition.type === type)?.status),
    [...initContainerStatuses, ...containerStatuses].map(({ image, state }) => ({ image, state })),
  ];
  return isDeepStrictEqual(essence(wanted), essence(present));
}
