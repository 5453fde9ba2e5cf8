import type { JsonObject } from '../util/json.ts';
import { type KubeObject, type ObjectMeta, type ResourceType, typeName } from '../release/object.ts';

const installedByLabel = 'app.kubernetes.io/managed-by';
const revisionAnnotation = 'helmq.dev/crd-revision';

/** Raise it with any change to a CRD. An older helmq that starts beside a newer one then leaves the newer CRD alone. */
export const crdRevision = 2;

export function revisionOf(crd: ObjectMeta): number {
  return Number(crd.annotations?.[revisionAnnotation] ?? 0);
}

export interface CrdShape {
  type: ResourceType;
  shortNames?: string[];
  /** Served beside `type.version`, with the same schema. */
  olderVersions?: string[];
  schema: JsonObject;
  columns?: { name: string; type: string; jsonPath: string; priority?: number }[];
  hasStatus?: boolean;
}

/** A schema that takes any value, so that a wrong one fails on its own release and not at `kubectl apply`. */
export function anyValue(description: string): JsonObject {
  return { description, nullable: true, 'x-kubernetes-preserve-unknown-fields': true };
}

export function openObject(description: string, properties?: JsonObject): JsonObject {
  return { description, type: 'object', properties, 'x-kubernetes-preserve-unknown-fields': true };
}

export function buildCrd({
  type,
  shortNames,
  olderVersions = [],
  schema,
  columns = [],
  hasStatus,
}: CrdShape): KubeObject {
  const age = { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: {
      name: typeName(type),
      labels: { [installedByLabel]: 'helmq' },
      annotations: { [revisionAnnotation]: String(crdRevision) },
    },
    spec: {
      group: type.group,
      scope: type.namespaced ? 'Namespaced' : 'Cluster',
      names: { kind: type.kind, plural: type.plural, singular: type.kind.toLowerCase(), shortNames },
      versions: [type.version, ...olderVersions].map((name) => ({
        name,
        served: true,
        storage: name === type.version,
        schema: { openAPIV3Schema: schema },
        subresources: hasStatus ? { status: {} } : undefined,
        additionalPrinterColumns: [...columns, age],
      })),
    },
  };
}

/**
 * Whether `helmq init` installed a CRD and it is still helmq's. A controller that is installed later writes its own
 * definition over it and may leave the label, so another writer of the spec counts too.
 */
export function installedByHelmq(crd: ObjectMeta | undefined): boolean {
  const writers = (crd?.managedFields ?? []).filter(({ fieldsV1 }) => fieldsV1 && 'f:spec' in fieldsV1);
  return crd?.labels?.[installedByLabel] === 'helmq' && writers.every(({ manager }) => manager === 'helmq');
}
