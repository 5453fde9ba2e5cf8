import { formatManifest, type ManifestObject } from '../../helm/manifest.ts';
import { asReleaseError, refusedContent } from '../../kube/api-failure.ts';
import { type ApplyOptions, applyObject, asNew } from '../../kube/apply.ts';
import { ignoring } from '../../kube/error.ts';
import { foldManagers } from '../../kube/field-managers.ts';
import { untilServed } from '../../kube/served.ts';
import { groupKindOf } from '../../kube/status-fields.ts';
import { actionFor } from '../../release/history.ts';
import type { ManagedFields, ObjectMeta } from '../../release/object.ts';
import { valueAt } from '../../util/json.ts';
import type { Actor, DeployPolicy, ReleaseSpec } from '../../release/spec.ts';
import { forEachObject } from '../objects/batches.ts';
import type { RolloutContext } from '../context.ts';
import { place, type Placed } from '../objects/place.ts';

const crdKind = 'apiextensions.k8s.io/CustomResourceDefinition';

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
  const settled = await crdPolicy(context, policy);
  const refusals = await forEachObject(objects, (placed) => installOne(context, placed, settled));
  await untilServed(
    context.kube,
    objects.map(({ object }) => object),
  );
  return refusals.filter((refusal) => refusal !== undefined);
}

/** What is installed of a chart's `crds/`, and with which labels. */
export function labelledCrds(crds: ManifestObject[], { crdFolder }: ReleaseSpec): ManifestObject[] {
  if (!crdFolder) return crds;
  return crds
    .filter(({ object }) => !crdFolder.definitionsOnly || groupKindOf(object) === crdKind)
    .map(({ object, source }) => {
      const labels = { ...object.metadata.labels, ...crdFolder.labels };
      return { source, object: { ...object, metadata: { ...object.metadata, labels } } };
    });
}

/** The policy with `auto` settled: an upgrade writes CRDs client-side if the revision before it was applied so. */
export async function crdPolicy({ store }: RolloutContext, policy: DeployPolicy): Promise<DeployPolicy> {
  if (policy.method !== 'auto' || policy.crds === 'apply') return policy;
  const history = await store.history();
  const last = actionFor(history) === 'upgrade' ? await store.load(history.at(-1)?.number ?? 0) : undefined;
  return last && last.release.apply_method !== 'ssa' ? { ...policy, method: 'client' } : policy;
}

/** How `replace` writes a CRD. Only client-side is it replaced whole, and so loses what others wrote on it. */
export function replaceOptions(policy: DeployPolicy, fieldManager: Actor['fieldManager']): ApplyOptions {
  const isClientSide = policy.method === 'client';
  return { ...policy, fieldManager, forceReplace: isClientSide, strictFields: policy.strictFields && !isClientSide };
}

/**
 * An object's field managers once what `fieldManager` wrote client-side counts as applied, so that the next apply drops
 * what the chart has dropped. Other Helm managers keep theirs: the CRD may be in another release's templates.
 */
export function ownFieldsApplied(
  { managedFields = [] }: ObjectMeta,
  fieldManager: string,
): ManagedFields[] | undefined {
  return foldManagers(managedFields, fieldManager, []);
}

async function installOne(context: RolloutContext, placed: Placed, policy: DeployPolicy): Promise<string | undefined> {
  const { kube, fieldManager } = context;
  const { type, object, address, ref } = placed;
  const live = await kube.getMetadata(address);
  if (policy.crds === 'replace') return replaceOne(context, placed, policy, live);
  let refusal: string | undefined;
  if ((policy.crds === 'apply' || !live) && policy.method !== 'client') {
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
  if (!live || refusal)
    await kube.create(address, asNew(object), { fieldManager, metadataOnly: true }).catch(ignoring(409));
  return refusal;
}

async function replaceOne(
  { kube, fieldManager }: RolloutContext,
  { type, object, address, ref }: Placed,
  policy: DeployPolicy,
  live: ObjectMeta | undefined,
): Promise<string | undefined> {
  const managedFields = live && policy.method !== 'client' && ownFieldsApplied(live, fieldManager);
  if (managedFields) {
    const metadata = { resourceVersion: live.resourceVersion, managedFields };
    await kube.patch(address, 'merge', { metadata }, { fieldManager, metadataOnly: true });
  }
  const { refusal } = await applyObject(kube, type, object, replaceOptions(policy, fieldManager));
  return refusal && asReleaseError(refusal, ref).message;
}

export function isCrd({ ref }: Placed): boolean {
  return ref.kind === 'CustomResourceDefinition';
}

export function defines(crd: Placed, { type }: Placed): boolean {
  const spec = crd.object.spec;
  return valueAt(spec, ['group']) === type.group && valueAt(spec, ['names', 'kind']) === type.kind;
}
