// Whether a CRD or the namespace may go, which would take whatever is in it along.
import pMap from 'p-map';
import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import { installedByHelmq } from '../kube/crds.ts';
import { namespacedTypes } from '../kube/served-types.ts';
import { crds, namespaces } from '../kube/types.ts';
import { releaseRecords } from '../records/record.ts';
import type { RecordStore } from '../records/store.ts';
import { type KubeObject, type ResourceType, typeName } from '../release/object.ts';
import { counted } from '../util/text.ts';
import { chartSelector, find, type Found, titleOf } from './own-objects.ts';

export interface Container {
  object: Found;
  /** Why it stays. */
  keptFor?: string;
}

interface Crd extends KubeObject {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: { name: string; served: boolean }[];
  };
}

const kubernetesNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

/** The CRDs that `helmq init` installed. `leaving` has the UIDs of the objects that are deleted first. */
export async function ownCrds(kube: KubeClient, leaving: Set<string | undefined>): Promise<Container[]> {
  const own = (await find(kube, crds, undefined, 'app.kubernetes.io/managed-by=helmq')).filter(({ metadata }) =>
    installedByHelmq(metadata),
  );
  const staying = async (type: ResourceType): Promise<number> =>
    (await find(kube, type)).filter(({ metadata }) => !leaving.has(metadata.uid)).length;
  const hasOtherHelmq = (await staying(releaseRecords)) > 0;
  const judge = async (object: Found): Promise<Container> => {
    const { spec } = (await kube.get<Crd>(object)) ?? {};
    const version = spec?.versions.find(({ served }) => served)?.name;
    if (!spec || !version) return { object, keptFor: 'its resources cannot be listed' };
    const count = await staying({ group: spec.group, version, ...spec.names, namespaced: spec.scope === 'Namespaced' });
    if (count > 0) return { object, keptFor: `it has ${counted(count, 'resource')}` };
    return { object, keptFor: hasOtherHelmq ? 'another helmq has records in this cluster' : undefined };
  };
  return pMap(own, judge, { concurrency: 4 });
}

/** Undefined if it is not there. */
export async function ownNamespace(
  { kube, namespace: name }: RecordStore,
  leaving: Set<string | undefined>,
): Promise<Container | undefined> {
  const metadata = await kube.getMetadata({ type: namespaces, name });
  if (!metadata) return undefined;
  const object = { type: namespaces, name, metadata };
  if (kubernetesNamespaces.includes(name)) return { object, keptFor: "it is Kubernetes' own" };
  const release = metadata.annotations?.['meta.helm.sh/release-name'];
  if (release) return { object, keptFor: `it belongs to the Helm release ${release}` };
  try {
    const types = (await namespacedTypes(kube)).filter(({ kind }) => kind !== 'Event');
    const inside = async (labelSelector?: string): Promise<Found[]> =>
      (await pMap(types, (type) => find(kube, type, name, labelSelector), { concurrency: 8 })).flat();
    // The chart's Pods, ReplicaSets and endpoints have its labels, and go with their owners.
    const gone = new Set([...leaving, ...(await inside(chartSelector(name))).map(({ metadata }) => metadata.uid)]);
    const [first, ...more] = (await inside()).filter(
      (each) => !gone.has(each.metadata.uid) && !isInEveryNamespace(each),
    );
    const others = more.length > 0 ? ` and ${counted(more.length, 'other object')}` : '';
    return { object, keptFor: first && `it holds ${titleOf(first)}${others}` };
  } catch (error) {
    return { object, keptFor: `what it holds cannot be listed: ${messageOf(error)}` };
  }
}

function isInEveryNamespace({ type, name }: Found): boolean {
  return ['serviceaccounts/default', 'configmaps/kube-root-ca.crt'].includes(`${typeName(type)}/${name}`);
}
