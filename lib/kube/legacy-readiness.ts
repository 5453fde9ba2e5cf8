import type { KubeObject, ResourceType } from '../release/object.ts';
import { formatLabelSelector, type LabelSelector } from '../release/selector.ts';
import { sameJson, valueAt } from '../util/json.ts';
import {
  completionOf,
  countOf,
  failed,
  type Readiness,
  isPaused,
  progressing,
  ready,
  replicasOf,
  shortfall,
} from './readiness.ts';
import { findCondition, groupKindOf, numberAt, objectsAt, textAt } from './status-fields.ts';
import { pods, replicaSets } from './types.ts';

type Rule = (object: KubeObject, selected: KubeObject[]) => Readiness;

const rules: Record<string, Rule> = {
  'apps/Deployment': deploymentReadiness,
  'apps/StatefulSet': (set) => unobserved(set) ?? statefulSetReadiness(set),
  'apps/DaemonSet': (set) => unobserved(set) ?? daemonSetReadiness(set),
  'apps/ReplicaSet': (set, selected) => unobserved(set) ?? podsReadiness(selected),
  '/ReplicationController': (controller, selected) => unobserved(controller) ?? podsReadiness(selected),
  '/Pod': (pod) => (isPodReady(pod) ? ready() : progressing(`the Pod is ${phaseOf(pod)} and not ready`)),
  'batch/Job': jobReadiness,
  '/Service': serviceReadiness,
  '/PersistentVolumeClaim': (claim) => (phaseOf(claim) === 'Bound' ? ready() : progressing('not bound')),
  // Helm does not wait for a CRD whose names are taken.
  'apiextensions.k8s.io/CustomResourceDefinition': (crd) =>
    findCondition(crd, 'Established', 'True') || findCondition(crd, 'NamesAccepted', 'False')
      ? ready()
      : progressing('not established'),
};

/** Whether `helm --wait=legacy` looks at this kind at all. */
export function hasLegacyRule(object: KubeObject, waitForJobs: boolean): boolean {
  const kind = groupKindOf(object);
  return kind === 'batch/Job' ? waitForJobs : kind in rules;
}

/** The other objects that `legacyReadinessOf` needs, if any. They are in the object's namespace. */
export function selectedBy(object: KubeObject): { type: ResourceType; labelSelector: string } | undefined {
  const kind = groupKindOf(object);
  const selector = valueAt(object, ['spec', 'selector']) ?? {};
  const selecting = (type: ResourceType, labels: unknown): ReturnType<typeof selectedBy> => ({
    type,
    labelSelector: formatLabelSelector(labels as LabelSelector),
  });
  if (kind === 'apps/Deployment') return selecting(replicaSets, selector);
  if (kind === 'apps/ReplicaSet') return selecting(pods, selector);
  return kind === '/ReplicationController' ? selecting(pods, { matchLabels: selector }) : undefined;
}

/** Readiness as Helm 3 and `helm --wait=legacy` define it. A rolling update may lack its `maxUnavailable` Pods. */
export function legacyReadinessOf(object: KubeObject, selected: KubeObject[]): Readiness {
  return rules[groupKindOf(object)]?.(object, selected) ?? ready();
}

const phaseOf = (object: KubeObject): string => textAt(object, 'status', 'phase') || 'Pending';
const isPodReady = (pod: KubeObject): boolean => findCondition(pod, 'Ready', 'True') !== undefined;

function unobserved(object: KubeObject): Readiness | undefined {
  const { generation = 0 } = object.metadata;
  return countOf(object, 'observedGeneration') === generation
    ? undefined
    : progressing(`its controller has not seen generation ${generation} yet`);
}

function podsReadiness(selected: KubeObject[]): Readiness {
  const count = selected.filter(isPodReady).length;
  return count === selected.length ? ready() : progressing(`${count} of ${selected.length} Pods ready`);
}

/** A number of Pods, which may be given as a percentage of `total`. */
function scaled(amount: unknown, total: number, round: (value: number) => number): number {
  return typeof amount === 'string' ? round((Number.parseInt(amount, 10) * total) / 100) : Number(amount ?? 0);
}

function deploymentReadiness(deployment: KubeObject, sets: KubeObject[]): Readiness {
  if (isPaused(deployment)) return ready('paused');
  const [current] = sets
    .filter((set) => isReplicaSetOf(deployment, set))
    .sort((a, b) => (a.metadata.creationTimestamp ?? '').localeCompare(b.metadata.creationTimestamp ?? ''));
  if (!current) return progressing('it has no ReplicaSet for its template yet');
  const wanted = replicasOf(deployment) - mayBeUnavailable(deployment);
  return (
    unobserved(deployment) ??
    (unobserved(current) && progressing('its new ReplicaSet has just changed')) ??
    shortfall(current, wanted, { 'of the new ReplicaSet ready': 'readyReplicas' }) ??
    ready()
  );
}

/** Whether the Deployment controls the ReplicaSet, and made it from its present template. */
function isReplicaSetOf(deployment: KubeObject, set: KubeObject): boolean {
  const templateOf = (owner: KubeObject): unknown => {
    const { metadata, spec } = valueAt(owner, ['spec', 'template']) as Partial<KubeObject>;
    return { metadata: { ...metadata, labels: { ...metadata?.labels, 'pod-template-hash': undefined } }, spec };
  };
  const controller = set.metadata.ownerReferences?.find((owner) => owner.controller);
  return controller?.uid === deployment.metadata.uid && sameJson(templateOf(set), templateOf(deployment));
}

function mayBeUnavailable(deployment: KubeObject): number {
  if (textAt(deployment, 'spec', 'strategy', 'type') !== 'RollingUpdate') return 0;
  const limit = (name: string, round: (value: number) => number): number =>
    scaled(valueAt(deployment, ['spec', 'strategy', 'rollingUpdate', name]), replicasOf(deployment), round);
  const unavailable = limit('maxUnavailable', Math.floor);
  // With neither, the rollout could not start, so Kubernetes allows one.
  return unavailable === 0 && limit('maxSurge', Math.ceil) === 0 ? 1 : unavailable;
}

const isRolling = (set: KubeObject): boolean => textAt(set, 'spec', 'updateStrategy', 'type') === 'RollingUpdate';

function exactly(object: KubeObject, wanted: number, label: string, field: string): Readiness | undefined {
  const count = countOf(object, field);
  return count === wanted ? undefined : progressing(`${count} of ${wanted} Pods ${label}`);
}

function statefulSetReadiness(set: KubeObject): Readiness {
  if (!isRolling(set)) return ready();
  const partition = numberAt(set, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0;
  const isUpdated = textAt(set, 'status', 'currentRevision') === textAt(set, 'status', 'updateRevision');
  return (
    shortfall(set, replicasOf(set) - partition, { updated: 'updatedReplicas' }) ??
    exactly(set, replicasOf(set), 'ready', 'readyReplicas') ??
    (partition > 0 || isUpdated ? ready() : progressing('still updating'))
  );
}

function daemonSetReadiness(set: KubeObject): Readiness {
  if (!isRolling(set)) return ready();
  const nodes = countOf(set, 'desiredNumberScheduled');
  const limit = valueAt(set, ['spec', 'updateStrategy', 'rollingUpdate', 'maxUnavailable']);
  return (
    exactly(set, nodes, 'updated', 'updatedNumberScheduled') ??
    shortfall(set, nodes - scaled(limit, nodes, Math.ceil), { ready: 'numberReady' }) ??
    ready()
  );
}

/** Helm counts Pods. The Job's own verdict only ends a wait that could otherwise do nothing but time out. */
function jobReadiness(job: KubeObject): Readiness {
  const verdict = completionOf(job);
  const failures = countOf(job, 'failed');
  if (failures > (numberAt(job, 'spec', 'backoffLimit') ?? Infinity))
    return verdict.state === 'failed' ? verdict : failed(`${failures} of its Pods failed, more than its backoffLimit`);
  return countOf(job, 'succeeded') >= (numberAt(job, 'spec', 'completions') ?? 0) ? ready() : verdict;
}

function serviceReadiness(service: KubeObject): Readiness {
  const type = textAt(service, 'spec', 'type');
  if (type === 'ExternalName') return ready();
  if (!textAt(service, 'spec', 'clusterIP')) return progressing('no cluster IP yet');
  const hasAddress =
    valueAt(service, ['spec', 'externalIPs', 0]) !== undefined ||
    objectsAt(service, 'status', 'loadBalancer', 'ingress').length > 0;
  return type !== 'LoadBalancer' || hasAddress ? ready() : progressing('its load balancer has no address yet');
}
