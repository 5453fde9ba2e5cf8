import type { KubeObject } from '../release/object.ts';
import { valueAt } from '../util/json.ts';
import {
  conditionsOf,
  explanationOf,
  findCondition,
  groupKindOf,
  numberAt,
  objectsAt,
  textAt,
} from './status-fields.ts';

export interface Readiness {
  state: 'ready' | 'progressing' | 'failed';
  message: string;
}

export const ready = (message = 'ready'): Readiness => ({ state: 'ready', message });
export const progressing = (message: string): Readiness => ({ state: 'progressing', message });
export const failed = (message: string): Readiness => ({ state: 'failed', message });

const scheduleWindowMs = 15_000;

const rules: Record<string, (object: KubeObject, now: number) => Readiness> = {
  'apps/Deployment': deploymentReadiness,
  'apps/StatefulSet': statefulSetReadiness,
  'apps/DaemonSet': daemonSetReadiness,
  'apps/ReplicaSet': replicaSetReadiness,
  'apiextensions.k8s.io/CustomResourceDefinition': crdReadiness,
  '/Pod': podReadiness,
  'batch/Job': (job) =>
    jobEnd(job) ?? (textAt(job, 'status', 'startTime') ? ready('started') : progressing('not started')),
  '/PersistentVolumeClaim': (claim) =>
    textAt(claim, 'status', 'phase') === 'Bound' ? ready() : progressing('not bound'),
  '/Service': (service) =>
    textAt(service, 'spec', 'type') === 'LoadBalancer' && !textAt(service, 'spec', 'clusterIP')
      ? progressing('no cluster IP yet')
      : ready(),
};

/** Readiness as kstatus defines it. To it a started Job and an ended Pod are ready; see `completionOf`. */
export function readinessOf(object: KubeObject, now: number): Readiness {
  if (isPaused(object)) return ready('paused');
  // A Job that its TTL is removing still shows how it ended.
  const ended = groupKindOf(object) === 'batch/Job' ? jobEnd(object) : undefined;
  if (object.metadata.deletionTimestamp) return ended ?? progressing('being deleted');
  const { generation } = object.metadata;
  const observed = numberAt(object, 'status', 'observedGeneration');
  if (generation !== undefined && observed !== undefined && observed !== generation) {
    return progressing(`its controller has seen generation ${observed}, not yet ${generation}`);
  }
  for (const condition of conditionsOf(object).filter(({ status }) => status === 'True')) {
    if (condition.type === 'Reconciling') return progressing(explanationOf(condition) || 'reconciling');
    if (condition.type === 'Stalled') return failed(explanationOf(condition) || 'stalled');
  }
  return (rules[groupKindOf(object)] ?? readyConditionReadiness)(object, now);
}

/** A paused Deployment rolls nothing out, so Helm and Flux do not wait for it. */
export function isPaused(object: KubeObject): boolean {
  return groupKindOf(object) === 'apps/Deployment' && valueAt(object, ['spec', 'paused']) === true;
}

/** Whether a hook or an awaited Job has run to its end. */
export function completionOf(object: KubeObject): Readiness {
  const kind = groupKindOf(object);
  if (kind === 'batch/Job') return jobEnd(object) ?? progressing('not complete');
  if (kind !== '/Pod') return ready();
  const phase = textAt(object, 'status', 'phase');
  if (phase === 'Failed') return failed(explanationOf(object.status) || 'the Pod failed');
  return phase === 'Succeeded' ? ready('succeeded') : progressing(`the Pod is ${phase || 'Pending'}`);
}

function readyConditionReadiness(object: KubeObject): Readiness {
  const condition = conditionsOf(object).find(
    ({ type, status }) => type === 'Ready' && ['True', 'False', 'Unknown'].includes(status),
  );
  return !condition || condition.status === 'True' ? ready() : progressing(explanationOf(condition) || 'not ready');
}

export const countOf = (object: KubeObject, field: string): number => numberAt(object, 'status', field) ?? 0;
export const replicasOf = (object: KubeObject): number => numberAt(object, 'spec', 'replicas') ?? 1;

/** The first of the status counts that is below `wanted`. */
export function shortfall(object: KubeObject, wanted: number, counts: Record<string, string>): Readiness | undefined {
  const short = Object.entries(counts).find(([, field]) => countOf(object, field) < wanted);
  return short && progressing(`${countOf(object, short[1])} of ${wanted} Pods ${short[0]}`);
}

function surplus(object: KubeObject): Readiness | undefined {
  const extra = countOf(object, 'replicas') - replicasOf(object);
  return extra > 0 ? progressing(`${extra} of ${countOf(object, 'replicas')} Pods still to be removed`) : undefined;
}

function deploymentReadiness(deployment: KubeObject): Readiness {
  const progress = conditionsOf(deployment).find(({ type }) => type === 'Progressing');
  if (progress?.reason === 'ProgressDeadlineExceeded') return failed(explanationOf(progress));
  const wanted = replicasOf(deployment);
  const waiting =
    shortfall(deployment, wanted, { created: 'replicas', updated: 'updatedReplicas' }) ??
    surplus(deployment) ??
    shortfall(deployment, wanted, { available: 'availableReplicas', ready: 'readyReplicas' });
  if (waiting) return waiting;
  // Without a deadline the controller writes no Progressing condition.
  const hasDeadline = (numberAt(deployment, 'spec', 'progressDeadlineSeconds') ?? Infinity) < 2 ** 31 - 1;
  if (hasDeadline && !(progress?.status === 'True' && progress.reason === 'NewReplicaSetAvailable')) {
    return progressing('the new ReplicaSet is not available');
  }
  return findCondition(deployment, 'Available', 'True') ? ready() : progressing('not available');
}

function statefulSetReadiness(set: KubeObject): Readiness {
  if (textAt(set, 'spec', 'updateStrategy', 'type') === 'OnDelete') return ready();
  const wanted = replicasOf(set);
  const waiting = shortfall(set, wanted, { created: 'replicas', ready: 'readyReplicas' }) ?? surplus(set);
  if (waiting) return waiting;
  const partition = numberAt(set, 'spec', 'updateStrategy', 'rollingUpdate', 'partition');
  if (partition !== undefined) return shortfall(set, wanted - partition, { updated: 'updatedReplicas' }) ?? ready();
  const isUpdated = textAt(set, 'status', 'currentRevision') === textAt(set, 'status', 'updateRevision');
  return (
    shortfall(set, wanted, { current: 'currentReplicas' }) ?? (isUpdated ? ready() : progressing('still updating'))
  );
}

function daemonSetReadiness(set: KubeObject): Readiness {
  const wanted = numberAt(set, 'status', 'desiredNumberScheduled');
  if (wanted === undefined || numberAt(set, 'status', 'observedGeneration') === undefined) {
    return progressing('its controller has not seen it yet');
  }
  const counts = {
    scheduled: 'currentNumberScheduled',
    updated: 'updatedNumberScheduled',
    available: 'numberAvailable',
    ready: 'numberReady',
  };
  return shortfall(set, wanted, counts) ?? ready();
}

function replicaSetReadiness(set: KubeObject): Readiness {
  const failure = findCondition(set, 'ReplicaFailure', 'True');
  if (failure) return progressing(explanationOf(failure));
  const counts = { created: 'fullyLabeledReplicas', available: 'availableReplicas', ready: 'readyReplicas' };
  return shortfall(set, replicasOf(set), counts) ?? surplus(set) ?? ready();
}

function podReadiness(pod: KubeObject, now: number): Readiness {
  const phase = textAt(pod, 'status', 'phase');
  if (phase === 'Succeeded' || phase === 'Failed') return ready(`ended as ${phase}`);
  if (phase === 'Running') {
    if (findCondition(pod, 'Ready', 'True')) return ready();
    const crashing = objectsAt(pod, 'status', 'containerStatuses').find(
      (container) => textAt(container, 'state', 'waiting', 'reason') === 'CrashLoopBackOff',
    );
    if (crashing) return failed(`container ${textAt(crashing, 'name')} is in CrashLoopBackOff`);
    return progressing('running but not ready');
  }
  const unscheduled = findCondition(pod, 'PodScheduled', 'False');
  if (unscheduled?.reason !== 'Unschedulable') return progressing(`the Pod is ${phase || 'Pending'}`);
  const isNew = now - Date.parse(pod.metadata.creationTimestamp ?? '') < scheduleWindowMs;
  return (isNew ? progressing : failed)(explanationOf(unscheduled));
}

function jobEnd(job: KubeObject): Readiness | undefined {
  if (findCondition(job, 'Complete', 'True')) return ready('complete');
  const failure = findCondition(job, 'Failed', 'True');
  return failure && failed(explanationOf(failure) || 'the Job failed');
}

function crdReadiness(crd: KubeObject): Readiness {
  for (const condition of conditionsOf(crd)) {
    const { type, status, reason } = condition;
    if (type === 'Established' && status === 'True') return ready();
    const isRefusal = type === 'NamesAccepted' || (type === 'Established' && reason !== 'Installing');
    if (isRefusal && status === 'False') return failed(explanationOf(condition));
  }
  return progressing('not established');
}
