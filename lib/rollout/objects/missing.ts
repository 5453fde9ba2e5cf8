import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { applyObject } from '../../kube/apply.ts';
import { groupOf, type KubeObject, type ObjectRef, refOf } from '../../release/object.ts';
import type { ReleaseSpec } from '../../release/spec.ts';
import { valueAt } from '../../util/json.ts';
import type { RolloutContext } from '../context.ts';
import { forEachObject, kindByKind } from './batches.ts';
import { isLeftOut, repairOptions } from './drift.ts';
import { objectsOf } from './manifest.ts';
import { withOwnership } from './marks.ts';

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

  const servedKinds = new Set(all.map(({ ref }) => ref.kind));
  const withoutCrd = parseManifest(release.manifest ?? '')
    .map(({ object }) => object)
    .filter((object) => !servedKinds.has(object.kind) && isCustom(object) && isExpected(object));
  if (!create) return [...missing.map(({ ref }) => ref), ...withoutCrd.map(refOf)];
  await kindByKind(missing, ({ type, object }) =>
    applyObject(kube, type, withOwnership(object, release, spec.ownership), repairOptions(release, fieldManager)),
  );
  return withoutCrd.map(refOf);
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
