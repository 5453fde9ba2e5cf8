import { setTimeout as sleep } from 'node:timers/promises';
import { defaultSystemNamespace } from '../../../lib/settings/settings.ts';
import type { Obj, TestCluster } from '../cluster.ts';
import { namespace, patienceMs, release } from './installers.ts';
import {
  byKey,
  helmFields,
  isReleaseSecret,
  keyOf,
  listObjects,
  managersOf,
  type Snapshot,
  withoutBookkeeping,
} from './snapshot.ts';

const pauseMs = 200;
const unlistedKinds = ['Event', 'ComponentStatus'];
/** The control plane makes and removes these at its own pace, or under random names. */
const derivedKinds = ['APIService', 'Endpoints', 'IPAddress', 'Lease', 'PersistentVolume'];

const isByHelm = (object: Obj) => managersOf(object).includes('helm');

/** Every object of every kind, once the controllers have had their say. Derived ones and helmq's own are left out. */
export async function objectsAtRest(cluster: TestCluster): Promise<Obj[]> {
  let lastVersions: string | undefined;
  let busy: Obj[] = [];
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(pauseMs)) {
    const listed = await listObjects(cluster, ({ kind }) => !unlistedKinds.includes(kind));
    const all = listed.filter((object) => isByHelm(object) || object.metadata.namespace !== defaultSystemNamespace);
    const versions = all.map(({ kind, metadata }) => (kind === 'Lease' ? '' : metadata.resourceVersion)).join();
    const compared = all.filter((object) => !isDerived(object) && !isOwnRevision(object));
    busy = compared.filter((object) => awaitsController(object, compared));
    if (versions === lastVersions && busy.length === 0) return compared;
    lastVersions = versions;
  }
  throw new Error(`the objects never came to rest: ${busy.map(keyOf).join(', ') || 'they keep changing'}`);
}

const isDerived = (object: Obj) =>
  !isByHelm(object) && (object.metadata.ownerReferences || derivedKinds.includes(object.kind));

const isOwnRevision = (object: Obj) =>
  isReleaseSecret(object) && object.metadata.namespace === namespace && object.metadata.labels?.name === release;

function awaitsController({ apiVersion, kind, metadata, spec, status }: Obj, all: Obj[]) {
  if (metadata.deletionTimestamp) return true;
  if (kind === 'Namespace') {
    const has = (key: string) => all.some((object) => keyOf(object) === key);
    const { name } = metadata;
    const isFurnished = has(`ServiceAccount ${name}/default`) && has(`ConfigMap ${name}/kube-root-ca.crt`);
    return name !== defaultSystemNamespace && !isFurnished;
  }
  if (apiVersion !== 'apps/v1' || kind === 'ControllerRevision') return false;
  // A StatefulSet's claims come with its Pods. While one Pod is unready, the next may never come.
  const isGrowing =
    kind === 'StatefulSet' && status.replicas < spec.replicas && status.readyReplicas === status.replicas;
  return isGrowing || status.observedGeneration !== metadata.generation;
}

/** What is compared of each object. `createdAt` is the step at which its UID was first seen. */
export function liveSnapshot(objects: Obj[], createdAt: Map<string, string>): Snapshot {
  const entries = Object.entries(byKey(objects)).map(([key, object]) => {
    const identity = { name: object.metadata.name, createdAt: createdAt.get(object.metadata.uid) };
    return [key, { ...identity, ...contentOf(object) }];
  });
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1)));
}

function contentOf(object: Obj) {
  // The simulated node binds a claim at its own pace, so of a StatefulSet's claim only the identity counts.
  if (object.kind === 'PersistentVolumeClaim' && !isByHelm(object)) return { kind: object.kind };
  // The status belongs to the controllers, and so do the rules of an aggregated ClusterRole.
  const { status, ...content } = withoutBookkeeping(object);
  if (content.aggregationRule) delete content.rules;
  return { ...content, fields: helmFields(object) };
}
