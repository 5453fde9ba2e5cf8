import { formatManifest, type ManifestObject } from '../../helm/manifest.ts';
import { asReleaseError, refusedContent } from '../../kube/api-failure.ts';
import { applyObject, asNew } from '../../kube/apply.ts';
import { ignoring } from '../../kube/error.ts';
import { untilServed } from '../../kube/served.ts';
import { valueAt } from '../../util/json.ts';
import type { DeployPolicy, ReleaseSpec } from '../../release/spec.ts';
import { forEachObject } from '../objects/batches.ts';
import type { RolloutContext } from '../context.ts';
import { place, type Placed } from '../objects/place.ts';

/**
 * Installs a chart's `crds/`, which Helm's dry run leaves out, and waits until the server lists their kinds. Resolves
 * with the reasons for which any was not applied server-side.
 */
export async function installCrds(
  context: RolloutContext,
  crds: ManifestObject[],
  spec: ReleaseSpec,
  policy: DeployPolicy,
): Promise<string[]> {
  const objects = await place(context.kube, formatManifest(labelledCrds(crds, spec)), {
    namespace: spec.target.namespace,
    seed: '',
    unserved: 'refuse',
  });
  const refusals = await forEachObject(objects, (placed) => installOne(context, placed, policy));
  await untilServed(
    context.kube,
    objects.map(({ object }) => object),
  );
  return refusals.filter((refusal) => refusal !== undefined);
}

export function labelledCrds(crds: ManifestObject[], { postRender }: ReleaseSpec): ManifestObject[] {
  if (!postRender) return crds;
  return crds.map(({ object, source }) => {
    const labels = { ...object.metadata.labels, ...postRender.labels };
    return { source, object: { ...object, metadata: { ...object.metadata, labels } } };
  });
}

async function installOne(
  { kube, fieldManager }: RolloutContext,
  { type, object, address, ref }: Placed,
  policy: DeployPolicy,
): Promise<string | undefined> {
  const write = { fieldManager, metadataOnly: true };
  const live = await kube.getMetadata(address);
  if (live && policy.crds === 'replace') {
    await kube.replace(
      address,
      { ...object, metadata: { ...object.metadata, resourceVersion: live.resourceVersion } },
      write,
    );
    return undefined;
  }
  let refusal: string | undefined;
  if (policy.crds === 'apply' && policy.method !== 'client') {
    try {
      await applyObject(kube, type, object, { ...policy, fieldManager, method: 'server' });
      return undefined;
    } catch (error) {
      // Client-side, Helm creates what is missing and leaves the rest as it is.
      if (policy.method === 'server' || !refusedContent(error)) throw error;
      if (policy.strictFields && error.message.includes('field not declared in schema')) throw error;
      refusal = asReleaseError(error, ref).message;
    }
  }
  // A create is validated before its name is checked.
  if (!live || refusal) await kube.create(address, asNew(object), write).catch(ignoring(409));
  return refusal;
}

export function isCrd({ ref }: Placed): boolean {
  return ref.kind === 'CustomResourceDefinition';
}

export function defines(crd: Placed, { type }: Placed): boolean {
  const spec = crd.object.spec;
  return valueAt(spec, ['group']) === type.group && valueAt(spec, ['names', 'kind']) === type.kind;
}
