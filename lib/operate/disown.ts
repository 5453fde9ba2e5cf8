import { disownAnnotation } from '../dialects/dialect.ts';
import type { Address, KubeClient } from '../kube/client.ts';
import type { ObjectMeta } from '../release/object.ts';

/** This goes on the resource, so that it outlasts helmq's own state. */
export async function markDisowned(kube: KubeClient, resource: Address): Promise<ObjectMeta> {
  const patch = { metadata: { annotations: { [disownAnnotation]: 'true' } } };
  return (await kube.patch(resource, 'merge', patch, { fieldManager: 'helmq-disown', metadataOnly: true })).metadata;
}
