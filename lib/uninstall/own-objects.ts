// What helmq and its chart have put in a cluster for themselves.
import { ReleaseStore } from '../helm/storage.ts';
import type { Address, KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { configMaps, leases } from '../kube/types.ts';
import type { RecordStore } from '../records/store.ts';
import { apiVersionOf, describeObject, type ObjectMeta, type ResourceType } from '../release/object.ts';

export interface Found extends Address {
  name: string;
  metadata: ObjectMeta;
}

const chartKinds = {
  apps: ['Deployment'],
  '': ['Service', 'ConfigMap', 'ServiceAccount'],
  'monitoring.coreos.com': ['ServiceMonitor', 'PrometheusRule'],
  'rbac.authorization.k8s.io': ['RoleBinding', 'Role', 'ClusterRoleBinding', 'ClusterRole'],
};

export async function find(
  kube: KubeClient,
  type: ResourceType,
  namespace?: string,
  labelSelector?: string,
): Promise<Found[]> {
  const items = await kube.list({ type, namespace }, { labelSelector, metadataOnly: true }).catch(ignoring(404));
  return (items ?? []).map(({ metadata }) => ({ type, namespace: metadata.namespace, name: metadata.name, metadata }));
}

export function titleOf({ type, namespace, name }: Found): string {
  return describeObject({ apiVersion: apiVersionOf(type), kind: type.kind, namespace, name });
}

export function chartSelector(systemNamespace: string): string {
  return `app.kubernetes.io/name=helmq,helmq.dev/system-namespace=${systemNamespace}`;
}

/** The objects of helmq's chart. Its Helm history comes first, so that what is left after a break is found again. */
export async function chartObjects({ kube, namespace }: RecordStore): Promise<Found[]> {
  const objects: Found[] = [];
  for (const [group, kinds] of Object.entries(chartKinds)) {
    for (const kind of kinds) {
      const type = await kube.typeInGroup(group, kind);
      if (type) objects.push(...(await find(kube, type, undefined, chartSelector(namespace))));
    }
  }
  const deployments = objects.filter(({ type }) => type.kind === 'Deployment');
  return [...(await Promise.all(deployments.map((each) => historyOf(kube, each)))).flat(), ...objects];
}

/** None where helmq is only a part of a larger chart. */
async function historyOf(kube: KubeClient, { namespace = '', metadata }: Found): Promise<Found[]> {
  const name = metadata.annotations?.['meta.helm.sh/release-name'];
  if (!name) return [];
  const store = new ReleaseStore(kube, { name, namespace, storageNamespace: namespace, driver: 'secret' });
  const revisions = await store.history();
  const newest = revisions.at(-1);
  if (!newest || (await store.load(newest.number))?.release.chart.metadata.name !== 'helmq') return [];
  return revisions.map(({ number, metadata }) => ({ ...store.addressOf(number), name: metadata.name, metadata }));
}

/** The records, claims, heartbeat, pauses, notices and what is known of sources. */
export async function stateObjects(records: RecordStore): Promise<Found[]> {
  const { kube, namespace } = records;
  const isOwnLease = ({ annotations = {} }: ObjectMeta): boolean =>
    'helmq.dev/heartbeat' in annotations || 'helmq.dev/release' in annotations;
  const isOwnMap = ({ name, labels = {}, managedFields = [] }: ObjectMeta): boolean =>
    'helmq.dev/kind' in labels || (name === 'pauses' && managedFields.some(({ manager }) => manager === 'helmq'));
  return [
    ...(await find(kube, records.addressOf().type, namespace)),
    ...(await find(kube, configMaps, namespace)).filter(({ metadata }) => isOwnMap(metadata)),
    ...(await find(kube, leases, namespace)).filter(({ metadata }) => isOwnLease(metadata)),
  ];
}
