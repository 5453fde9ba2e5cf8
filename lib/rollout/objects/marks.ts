import { helmManagers } from '../../kube/field-managers.ts';
import { isJsonObject } from '../../util/json.ts';
import { ReleaseError } from '../../failures/failure.ts';
import {
  describeObject,
  type KubeObject,
  type ObjectMeta,
  type ObjectRef,
  type OwnerReference,
} from '../../release/object.ts';
import type { Ownership, ReleaseTarget } from '../../release/spec.ts';

const managedBy = 'app.kubernetes.io/managed-by';
const releaseName = 'meta.helm.sh/release-name';
const releaseNamespace = 'meta.helm.sh/release-namespace';
const resourcePolicy = 'helm.sh/resource-policy';

type Release = Pick<ReleaseTarget, 'name' | 'namespace'>;

/** The object as Helm sends it: marked as the release's. The stored manifest stays without the marks. */
export function withOwnership(object: KubeObject, release: Release, ownership?: Ownership): KubeObject {
  const { metadata } = withOwner(object, ownership);
  return {
    ...object,
    metadata: {
      ...metadata,
      labels: { ...asStrings(metadata.labels), [managedBy]: 'Helm' },
      annotations: {
        ...asStrings(metadata.annotations),
        [releaseName]: release.name,
        [releaseNamespace]: release.namespace,
      },
    },
  };
}

/** The object tied to its resource. This is all that a hook gets. */
export function withOwner(object: KubeObject, ownership?: Ownership): KubeObject {
  if (!ownership) return object;
  const { metadata } = object;
  const owner = isKept(metadata) ? undefined : ownerReferenceTo(ownership, metadata.namespace);
  const tie = owner
    ? { ownerReferences: [owner] }
    : { annotations: { ...metadata.annotations, ...ownership.fallbackAnnotations } };
  return { ...object, metadata: { ...metadata, labels: { ...metadata.labels, ...ownership.labels }, ...tie } };
}

/** A namespaced resource can own only objects of its own namespace. */
export function ownerReferenceTo({ resource }: Ownership, namespace?: string): OwnerReference | undefined {
  const { apiVersion, kind, name, uid } = resource;
  if (resource.namespace && resource.namespace !== namespace) return undefined;
  return { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true };
}

/** Helm reads a null label or annotation as an empty one. */
function asStrings(map: unknown): Record<string, string> {
  return isJsonObject(map)
    ? Object.fromEntries(Object.entries(map).map(([key, value]) => [key, (value ?? '') as string]))
    : {};
}

export function belongsTo({ annotations }: ObjectMeta, release: Release): boolean {
  return annotations?.[releaseName] === release.name && annotations[releaseNamespace] === release.namespace;
}

/** Why a release may not take over an object that exists, if it may not. */
export function ownershipFault(live: ObjectMeta, release: Release): string | undefined {
  const { labels, annotations } = live;
  if (belongsTo(live, release)) {
    return labels?.[managedBy] === 'Helm' ? undefined : `its label ${managedBy} is not "Helm"`;
  }
  if (!annotations?.[releaseName]) return 'no Helm release owns it';
  return `it belongs to the release ${annotations[releaseNamespace]}/${annotations[releaseName]}`;
}

export function importRefusal(object: ObjectRef, live: ObjectMeta, release: Release): ReleaseError | undefined {
  const fault = ownershipFault(live, release);
  if (!fault) return undefined;
  const message = `${describeObject(object)} exists and cannot be imported into the current release: ${fault}`;
  return new ReleaseError('Permanent', message, { object });
}

/** An object loses its marks when a hook of the same name replaces it, and is the release's all the same. */
export function mayDelete(live: ObjectMeta, release: Release): boolean {
  if (live.annotations?.[releaseName]) return belongsTo(live, release);
  return live.managedFields?.some(({ manager = '' }) => helmManagers.includes(manager)) ?? false;
}

/** Helm's uninstall leaves an object with any resource policy, whatever that says. */
export function isKept({ annotations }: Pick<ObjectMeta, 'annotations'>): boolean {
  return annotations?.[resourcePolicy] !== undefined;
}

/** Helm's upgrade leaves an object that the chart has dropped only for this exact word. */
export function outlastsUpgrade({ annotations }: ObjectMeta): boolean {
  return annotations?.[resourcePolicy] === 'keep';
}
