import { heldFinalizers } from '../dialects/dialect.ts';
import { hasCode } from '../kube/error.ts';
import type { KubeObject } from '../release/object.ts';
import { sameJson } from '../util/json.ts';
import type { Worker } from './worker.ts';

const attempts = 5;

/**
 * Of helmq's and its peer's finalizers, leaves only those in `wanted` on the resource. Resolves to false if the resource
 * is gone, or can take no new finalizer because it is being deleted.
 */
export async function setFinalizers(worker: Worker, wanted: string[]): Promise<boolean> {
  const { kube, dialect, resource, resourceAddress } = worker;
  for (let { metadata } = resource, attempt = 1; ; attempt++) {
    const held = heldFinalizers(dialect, metadata);
    if (sameJson(held, wanted)) return true;
    const finalizers = [...(metadata.finalizers ?? []).filter((name) => !held.includes(name)), ...wanted];
    try {
      const body = { metadata: { finalizers, resourceVersion: metadata.resourceVersion } };
      const written = await kube.patch<KubeObject>(resourceAddress, 'merge', body, { metadataOnly: true });
      // Only these two: a newer spec is for the next pass to see.
      resource.metadata = { ...resource.metadata, finalizers, resourceVersion: written.metadata.resourceVersion };
      return true;
    } catch (error) {
      if (hasCode(error, 404)) return false;
      if (!hasCode(error, 409) || attempt === attempts) throw error;
      const current = await kube.getMetadata(resourceAddress);
      if (!current || current.uid !== metadata.uid || (current.deletionTimestamp && wanted.length > 0)) return false;
      metadata = current;
    }
  }
}
