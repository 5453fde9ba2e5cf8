// How a worker and the watcher each sum up a live object, so that the two summaries can be compared.
import { hash } from 'node:crypto';
import { healthOf } from '../kube/health.ts';
import { completionOf, readinessOf } from '../kube/readiness.ts';
import { crds, pods } from '../kube/types.ts';
import { apiVersionOf, type KubeObject, type ResourceType } from '../release/object.ts';
import { toJson } from '../util/json.ts';

/** The objects of one kind that the watcher lists and watches together. */
export interface Collection {
  type: ResourceType;
  /** Unset, only those with Helm's label. */
  isWhole?: boolean;
}

/** What a pass saw of one object. */
export interface Sighting {
  collection: string;
  id: string;
  /** The object's `resourceVersion`, or 0. A view from before it says nothing about the object. */
  version: number;
  /** The start of the object's summary. */
  health: string;
  /** The end of its summary, if it was checked for drift. */
  content?: string;
  isRepaired?: boolean;
}

/** The summary of an object that does not exist, and of a workload with no faulty Pod. */
export const absent = '!';

const managedBy = 'app.kubernetes.io/managed-by';
export const helmSelector = `${managedBy}=Helm`;
export const allPods = collectionName({ type: pods, isWhole: true });

const statusless = /^(|rbac\.authorization\.k8s\.io)\/(ConfigMap|Secret|ServiceAccount|(Cluster)?Role(Binding)?)$/;
const deploymentRevision = 'deployment.kubernetes.io/revision';

/** `apps/v1/deployments/Deployment`, with `/*` if it is whole. */
export function collectionName({ type, isWhole }: Collection): string {
  return [type.group, type.version, type.plural, type.kind, ...(isWhole ? ['*'] : [])].join('/');
}

/** It is listed across all namespaces, so its scope does not matter. */
export function parseCollection(name: string): Collection {
  const [group = '', version = '', plural = '', kind = '', whole] = name.split('/');
  return { type: { group, version, plural, kind, namespaced: false }, isWhole: whole === '*' };
}

/** These have no status that health needs, and are the largest and the most secret. */
export function isMetadataEnough({ group, kind }: ResourceType): boolean {
  return statusless.test(`${group}/${kind}`) || (group === crds.group && kind === crds.kind);
}

/** Short, since a record lists one for each object. */
export function idOf(name: string): string {
  return hash('sha256', name, 'base64url').slice(0, 10);
}

export function objectId({ namespace = '', name }: { namespace?: string; name: string }): string {
  return idOf(`${namespace}/${name}`);
}

/** A letter each for health, readiness and completion, and then a digest of what may drift. */
export function summaryOf(type: ResourceType, object: KubeObject): string {
  return statesOf(type, object) + contentOf(type, object);
}

function statesOf(type: ResourceType, listed: KubeObject): string {
  if (isMetadataEnough(type)) return listed.metadata.deletionTimestamp ? 'ppr' : 'rrr';
  // The items of a list do not name their kind.
  const object = { ...listed, apiVersion: apiVersionOf(type), kind: type.kind };
  return [healthOf(object), readinessOf(object, 0), completionOf(object)].map(({ state }) => state[0]).join('');
}

/** It changes with anything that a manifest can set, and not with a write of the status. */
export function contentOf(type: ResourceType, object: KubeObject): string {
  const { apiVersion, kind, status, metadata, ...body } = object;
  const { uid, labels, finalizers, ownerReferences, generation, resourceVersion } = metadata;
  // Its controller writes this one just after every apply.
  const annotations = { ...metadata.annotations, [deploymentRevision]: undefined };
  const rest = isMetadataEnough(type) ? (type.kind === crds.kind ? generation : resourceVersion) : body;
  return hash('sha256', toJson([uid, labels, annotations, finalizers, ownerReferences, rest]), 'base64url').slice(0, 6);
}

/** An object as a pass read it. For one that `isAwaited`, a change of its readiness counts too. */
export function sightingOf(
  { type, ref }: { type: ResourceType; ref: { namespace?: string; name: string } },
  live: KubeObject | undefined,
  isAwaited = false,
): Sighting {
  // A hook has no label, and nor may an object that someone makes by hand in place of a missing one.
  const isWhole = live?.metadata.labels?.[managedBy] !== 'Helm';
  return {
    collection: collectionName({ type, isWhole }),
    id: objectId(ref),
    version: Number(live?.metadata.resourceVersion) || 0,
    health: live ? statesOf(type, live).slice(0, isAwaited ? 3 : 1) : absent,
  };
}

/** Of one workload's faulty Pods, by name. It covers the first name too, since that is the Pod that the release shows. */
export function summaryOfFaults(faults: Map<string, string> | undefined): string {
  if (!faults?.size) return absent;
  return idOf(toJson([[...faults.keys()].sort()[0], [...new Set(faults.values())].sort()]));
}
