import type { JsonObject } from '../util/json.ts';
import type { KubeObject, ResourceType } from '../release/object.ts';
import type { KubeClient } from './client.ts';
import { helmManagers } from './field-managers.ts';
import { threeWayPatch, twoWayPatch } from './patch-body.ts';
import { patchSchemaOf } from './patch-schema.ts';
import { crds } from './types.ts';

/** The API groups whose types are compiled into Helm. Others under k8s.io, such as the Gateway API's, are CRDs. */
const builtInGroup =
  /^(|apps|autoscaling|batch|extensions|policy|(admissionregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

/** Whether a CRD or an aggregated server defines the kind, so that its schema can change. */
export function isCustomType({ group }: ResourceType): boolean {
  return !builtInGroup.test(group) && group !== crds.group;
}

/**
 * The patch that leaves an object as `helm upgrade --server-side=false` would. Without `previous` it sets every field
 * of `next` and deletes none.
 */
export async function clientSidePatch(
  kube: KubeClient,
  type: ResourceType,
  previous: KubeObject | undefined,
  next: KubeObject,
  live: KubeObject,
): Promise<{ type: 'strategic' | 'merge'; body: JsonObject }> {
  if (builtInGroup.test(type.group)) {
    return { type: 'strategic', body: threeWayPatch(await patchSchemaOf(kube, type), previous ?? {}, next, live) };
  }
  if (type.group === crds.group) return { type: 'merge', body: threeWayPatch({}, previous ?? {}, next, live) };
  const owned = (live.metadata.managedFields ?? [])
    .filter(({ manager = '' }) => helmManagers.includes(manager))
    .map(({ fieldsV1 }) => fieldsV1);
  return { type: 'merge', body: twoWayPatch(previous ?? {}, next, owned) };
}
