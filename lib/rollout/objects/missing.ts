import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { type ApplyOptions, applyObject } from '../../kube/apply.ts';
import { ignoring } from '../../kube/error.ts';
import { groupKindOf } from '../../kube/status-fields.ts';
import { hasTtl, readEnding } from '../../kube/vanished-job.ts';
import { groupOf, identityOf, type KubeObject, type ObjectRef, refOf } from '../../release/object.ts';
import type { ReleaseSpec } from '../../release/spec.ts';
import { timestamp } from '../../util/duration.ts';
import { valueAt } from '../../util/json.ts';
import type { RolloutContext } from '../context.ts';
import { forEachObject, kindByKind } from './batches.ts';
import { isLeftOut } from './ignored.ts';
import { objectsOf } from './manifest.ts';
import { withOwnership } from './marks.ts';
import type { Placed } from './place.ts';
import { noteApplied } from './seen.ts';

/** The objects of a deployed revision that do not exist. With `create` they are made, and only those that cannot be remain. */
export async function findMissing(
  context: RolloutContext,
  spec: ReleaseSpec,
  release: HelmRelease,
  create: boolean,
): Promise<ObjectRef[]> {
  const { kube, fieldManager } = context;
  const isExpected = (object: KubeObject): boolean =>
    !isFleeting(object) && !(spec.drift && isLeftOut(object, spec.drift));
  const all = await objectsOf(context, release, 'any-version');
  // The Helm CLI lets the server make up a generated name, and does not store it.
  const objects = all.filter(({ object, isGenerated }) => !isGenerated && isExpected(object));
  const live = await forEachObject(objects, ({ address }) => kube.getMetadata(address));
  const missing = objects.filter((_, index) => !live[index]);

  const unserved = withoutCrd(context, release, all).flatMap(({ object, ref }) => (isExpected(object) ? ref : []));
  if (!create) return [...missing.map(({ ref }) => ref), ...unserved];
  await kindByKind(missing, async (placed) => {
    const object = withOwnership(placed.object, release, spec.ownership);
    const applied = await applyObject(kube, placed.type, object, repairOptions(release, fieldManager));
    noteApplied(context, placed, applied.object);
  });
  return unserved;
}

/** How an object of a deployed revision is applied again. */
export function repairOptions(release: HelmRelease, fieldManager: ApplyOptions['fieldManager']): ApplyOptions {
  const method = release.apply_method === 'ssa' ? 'auto' : 'client';
  return { fieldManager, method, forceConflicts: true, forceReplace: false, strictFields: false, wholeObject: true };
}

/** The custom resources of a revision that are not among its `served` objects. */
export function withoutCrd(
  { manifests }: RolloutContext,
  release: HelmRelease,
  served: Placed[],
): { object: KubeObject; ref: ObjectRef }[] {
  if (manifests.get(release)?.refuse) return [];
  const servedKinds = new Set(served.map(({ ref }) => ref.kind));
  return parseManifest(release.manifest ?? '')
    .filter(({ object }) => !servedKinds.has(object.kind) && isCustom(object))
    .map(({ object }) => ({ object, ref: refOf(object) }));
}

/** For a missing Job with a TTL: whether that removed it. It did unless the Events tell of a start and of no end. */
export async function expiryOf(
  { kube }: RolloutContext,
  { object, ref }: Placed,
  expiring: string[],
): Promise<'finished' | 'unfinished' | undefined> {
  if (groupKindOf(object) !== 'batch/Job' || !(hasTtl(object) || expiring.includes(identityOf(ref)))) return undefined;
  const isUnfinished = async (mayLag: boolean): Promise<boolean> =>
    (await readEnding(kube, ref, { since: timestamp(0) }, mayLag).catch(ignoring(403)))?.state === 'unfinished';
  return (await isUnfinished(false)) && (await isUnfinished(true)) ? 'unfinished' : 'finished';
}

/** It runs to an end and may then be cleared away, and making it again would run it again. */
function isFleeting(object: KubeObject): boolean {
  const runsOnce = ['Never', 'OnFailure'].includes(valueAt(object, ['spec', 'restartPolicy']) as string);
  return object.kind === 'Job' || (object.kind === 'Pod' && runsOnce);
}

/** A kind of Kubernetes' own that is not served has been removed for good. */
function isCustom({ apiVersion }: KubeObject): boolean {
  return /\./.test(groupOf(apiVersion)) && !groupOf(apiVersion).endsWith('.k8s.io');
}
