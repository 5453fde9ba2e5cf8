// Readiness says whether a rollout may go on. Health says how an object is doing afterwards.
import type { KubeObject } from '../release/object.ts';
import { valueAt } from '../util/json.ts';
import { troubleOf } from './pod-trouble.ts';
import {
  completionOf,
  countOf,
  failed,
  isPaused,
  type Readiness,
  readinessOf,
  ready,
  replicasOf,
  shortfall,
} from './readiness.ts';
import { explanationOf, findCondition, groupKindOf, numberAt, textAt } from './status-fields.ts';

const replicated = ['apps/Deployment', 'apps/StatefulSet', 'apps/ReplicaSet'];
const workloads = [...replicated, 'apps/DaemonSet', 'batch/Job'];

export function hasPods(object: KubeObject): boolean {
  return workloads.includes(groupKindOf(object));
}

/** From the object alone, whatever the time, so that the watcher and a worker always agree. `failed` is unhealthy. */
export function healthOf(object: KubeObject): Readiness {
  const kind = groupKindOf(object);
  if (kind === 'batch/Job') return valueAt(object, ['spec', 'suspend']) ? ready('suspended') : completionOf(object);
  const readiness = readinessOf(object, 0);
  if (object.metadata.deletionTimestamp) return readiness;
  if (kind === '/Pod') return podHealth(object) ?? readiness;
  if (hasPods(object)) return workloadHealth(object) ?? readiness;
  const unready = findCondition(object, 'Ready', 'False');
  const isAtWork = findCondition(object, 'Reconciling', 'True') ?? !isObserved(object);
  return unready && !isAtWork ? failed(explanationOf(unready) || 'not ready') : readiness;
}

function isObserved(object: KubeObject): boolean {
  const observed = numberAt(object, 'status', 'observedGeneration');
  return observed === undefined || observed === object.metadata.generation;
}

function podHealth(pod: KubeObject): Readiness | undefined {
  const phase = textAt(pod, 'status', 'phase');
  if (phase === 'Succeeded' || findCondition(pod, 'Ready', 'True')) return undefined;
  const { text, isFault } = troubleOf(pod);
  return isFault || phase === 'Failed' ? failed(text) : undefined;
}

function workloadHealth(workload: KubeObject): Readiness | undefined {
  const isReplicated = replicated.includes(groupKindOf(workload));
  if (isReplicated && replicasOf(workload) === 0) return ready('scaled to zero');
  if (!isObserved(workload)) return undefined;
  const refusal = findCondition(workload, 'ReplicaFailure', 'True');
  if (refusal) return failed(explanationOf(refusal));

  const wanted = isReplicated ? replicasOf(workload) : numberAt(workload, 'status', 'desiredNumberScheduled');
  const lacking = shortfall(workload, wanted ?? 1, { ready: isReplicated ? 'readyReplicas' : 'numberReady' });
  // These replace no Pod by themselves, so old Pods are no fault.
  if (isPaused(workload) || textAt(workload, 'spec', 'updateStrategy', 'type') === 'OnDelete')
    return lacking ?? ready();
  const wasAvailable = findCondition(workload, 'Progressing', 'True')?.reason === 'NewReplicaSetAvailable';
  return wasAvailable && lacking && countOf(workload, 'readyReplicas') === 0 ? failed(lacking.message) : undefined;
}

/** The workload that a Pod belongs to, as `Deployment/apps/web`. A Deployment's ReplicaSet is named after it. */
export function workloadOf({ metadata: { namespace, ownerReferences, labels } }: KubeObject): string | undefined {
  const owner = ownerReferences?.find(({ controller }) => controller);
  if (!owner) return undefined;
  const suffix = `-${labels?.['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)
    ? `Deployment/${namespace}/${owner.name.slice(0, -suffix.length)}`
    : `${owner.kind}/${namespace}/${owner.name}`;
}

/** What is wrong with a workload's Pod, in one word that stays the same through a crash loop or a run of failed pulls. */
export function faultOfPod(pod: KubeObject): string | undefined {
  // A Pod that has ended is replaced, or its Job says that it failed.
  const hasEnded = ['Succeeded', 'Failed'].includes(textAt(pod, 'status', 'phase'));
  if (hasEnded || pod.metadata.deletionTimestamp || findCondition(pod, 'Ready', 'True')) return undefined;
  const { isFault, log, text } = troubleOf(pod);
  if (!isFault) return undefined;
  if (log) return 'crash';
  return findCondition(pod, 'PodScheduled', 'False') ? 'scheduling' : /Image/.test(text) ? 'image' : 'start';
}
