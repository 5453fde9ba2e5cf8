import { formatManifest, type ManifestObject } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { asReleaseError, refusedContent } from '../../kube/api-failure.ts';
import { applyObject } from '../../kube/apply.ts';
import { foldManagers, helmManagers } from '../../kube/field-managers.ts';
import { describeObject, type KubeObject, type ObjectRef } from '../../release/object.ts';
import { droppedObjects } from '../../release/plan.ts';
import type { DeployPolicy } from '../../release/spec.ts';
import type { ApplyRollout } from '../../release/state.ts';
import { forEachObject } from '../../rollout/objects/batches.ts';
import type { RolloutContext } from '../../rollout/context.ts';
import { contentsOf, objectsOf } from '../../rollout/objects/manifest.ts';
import { outlastsUpgrade, withOwnership } from '../../rollout/objects/marks.ts';
import { place, type Placed } from '../../rollout/objects/place.ts';
import { findRemovable } from '../../rollout/delete.ts';
import { applyOptions, baselineOf } from '../../rollout/objects/send.ts';
import { crdPolicy, ownFieldsApplied, replaceOptions } from '../../rollout/prepare/crds.ts';
import type { Versions } from './change.ts';
import { lackingRight } from './stored-diff.ts';

export interface DryRun {
  context: RolloutContext;
  release: HelmRelease;
  rollout: ApplyRollout;
  /** CRDs or hooks go first, and may clear the way for an object that the server refuses now. */
  hasPrelude: boolean;
  limits: Set<string>;
}

/** What the apply step would make of each object. */
export async function dryApply(run: DryRun): Promise<Versions[]> {
  const { context, release, rollout } = run;
  const baseline = baselineOf(context, rollout);
  const options = { ...applyOptions(context, rollout), dryRun: true, wholeObject: true };
  return forEachObject(await objectsOf(context, release, 'skip'), async (placed) => {
    const marked = (object: KubeObject): KubeObject => withOwnership(object, release, rollout.ownership);
    const previous = (): Promise<KubeObject | undefined> => baseline(placed);
    for (let attempt = 1; ; attempt++) {
      const before = await context.kube.get(placed.address);
      // The rollout first takes over other Helm managers' fields, which is a write. A three-way patch removes the same.
      const isAnothers = foldManagers(before?.metadata.managedFields ?? [], context.fieldManager, helmManagers);
      const method = isAnothers ? 'client' : options.method;
      try {
        const { object } = await applyObject(context.kube, placed.type, marked(placed.object), {
          ...options,
          method,
          previous,
        });
        const isCurrent = !before || object.metadata.resourceVersion === before.metadata.resourceVersion;
        // Otherwise a controller wrote between the two requests, and its change would show as the release's.
        if (isCurrent || attempt === 3) return { before, after: object };
      } catch (error) {
        excuse(run, placed, error);
        const old = before && (await previous());
        return { before: old ? marked(old) : before, after: marked(placed.object) };
      }
    }
  });
}

function excuse({ context, hasPrelude, limits }: DryRun, { ref }: Placed, error: unknown): void {
  const failure = asReleaseError(error, ref);
  if (lackingRight(error, context.kube.scope.impersonate)) throw failure;
  if (failure.object?.kind === 'Namespace' && failure.kind === 'Blocked') {
    limits.add(`the namespace ${failure.object.name} does not exist yet, so the server has not checked its objects`);
  } else if (hasPrelude && (refusedContent(error) || failure.kind === 'Permanent')) {
    limits.add(
      `${describeObject(ref)} is shown as rendered, and fails unless a hook or a CRD clears the way: ${failure.message}`,
    );
  } else {
    throw failure;
  }
}

/** What the prune step would delete. */
export async function dryPrune({ context, release, rollout }: DryRun, inventory: ObjectRef[]): Promise<Versions[]> {
  const dropped = droppedObjects(inventory, await contentsOf(context, release, 'skip'), rollout.crds);
  return forEachObject(
    dropped.map((ref) => ({ ref })),
    async ({ ref }) => {
      const found = await findRemovable(context, ref, outlastsUpgrade);
      return { before: found && (await context.kube.get(found.address)) };
    },
  );
}

/** What installing the chart's `crds/` would do. */
export async function dryInstallCrds(
  context: RolloutContext,
  crds: ManifestObject[],
  asked: DeployPolicy,
  limits: Set<string>,
): Promise<Versions[]> {
  if (crds.length === 0) return [];
  const { kube, fieldManager, store } = context;
  const policy = await crdPolicy(context, asked);
  const objects = await place(kube, formatManifest(crds), {
    namespace: store.target.namespace,
    seed: '',
    unserved: 'refuse',
  });
  return forEachObject(objects, async ({ type, object, address, ref }) => {
    const before = await kube.get(address);
    const write = { ...policy, fieldManager, dryRun: true, wholeObject: true };
    if (!before) return { after: await kube.create(address, object, { fieldManager, dryRun: true }) };
    if (policy.crds === 'replace') {
      if (policy.method !== 'client' && ownFieldsApplied(before.metadata, fieldManager))
        limits.add(`${describeObject(ref)} was written client-side, so a label or name that it loses is not shown`);
      const options = { ...replaceOptions(policy, fieldManager), dryRun: true, wholeObject: true };
      return { before, after: (await applyObject(kube, type, object, options)).object };
    }
    if (policy.crds !== 'apply' || policy.method === 'client') return {};
    return applyObject(kube, type, object, { ...write, method: 'server' }).then(
      (applied) => ({ before, after: applied.object }),
      (error: unknown) => {
        if (policy.method === 'server' || !refusedContent(error)) throw error;
        return {};
      },
    );
  });
}
