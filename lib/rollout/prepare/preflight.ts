import { ReleaseError } from '../../failures/failure.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { asReleaseError, isDenial, isStaticFault } from '../../kube/api-failure.ts';
import { type Applied, applyObject, asNew } from '../../kube/apply.ts';
import { isCustomType } from '../../kube/client-patch.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode, type KubeError } from '../../kube/error.ts';
import { foldManagers, helmManagers } from '../../kube/field-managers.ts';
import type { Preflight } from '../../release/commands.ts';
import { hookEvent, hooksFor, isDeletedAt } from '../../release/hooks.ts';
import { identityOf, type ObjectRef } from '../../release/object.ts';
import type { ApplyRollout } from '../../release/state.ts';
import { sameJson } from '../../util/json.ts';
import { once } from '../../util/once.ts';
import type { RolloutContext } from '../context.ts';
import { hookObjects } from '../hooks/objects.ts';
import { forEachObject } from '../objects/batches.ts';
import { liveMetadata, objectsOf } from '../objects/manifest.ts';
import { importRefusal, withOwnership } from '../objects/marks.ts';
import type { Placed } from '../objects/place.ts';
import { applyOptions, baselineOf } from '../objects/send.ts';
import { isCrd } from './crds.ts';
import { hasWorkloads, mayChangeSchema, mayDelete, mayMutate, runsCode } from './mends.ts';

export interface Findings {
  /** The objects that do not exist yet. */
  added: ObjectRef[];
  /** What only server-side apply refuses. */
  refusals: string[];
}

interface Checked {
  isNew: boolean;
  isUnchanged?: boolean;
  refusal?: KubeError;
  denial?: ReleaseError;
}

/**
 * Refuses a revision before anything is changed, if it would take another's object or the server would refuse one of
 * its own whatever the rollout does first. Any other answer is no verdict, and nor is a dry run that has none
 * within one time slice.
 */
export async function preflight(
  context: RolloutContext,
  release: HelmRelease,
  rollout: ApplyRollout,
  { spec, action, inventory, isBaselineCurrent }: Preflight,
): Promise<Findings> {
  const { takeOwnership } = spec[action];
  const objects = await objectsOf(context, release, 'refuse');
  const [before, after] = [
    await hooksAt(context, release, rollout, 'pre-hooks'),
    await hooksAt(context, release, rollout, 'post-hooks'),
  ];
  const previous = baselineOf(context, rollout);
  const isUnchanged = async (placed: Placed): Promise<boolean> =>
    isBaselineCurrent && sameJson(await previous(placed), placed.object);
  const newCrds: Placed[] = after.filter(isCrd);
  for (const crd of objects.filter(isCrd)) if (!(await isUnchanged(crd))) newCrds.push(crd);
  const prelude = [...before, ...newCrds];
  const hasFixedSchema = (placed: Placed): boolean => !mayChangeSchema(prelude, placed);
  const isNamespaceLacking = (error: unknown, { namespace }: ObjectRef): boolean =>
    hasCode(error, 404) &&
    error.details.kind === 'namespaces' &&
    !runsCode(before) &&
    ![...before, ...objects].some(({ ref }) => ref.kind === 'Namespace' && ref.name === namespace) &&
    // The release's own may be created on the way, and without it the revision cannot even be stored.
    namespace !== release.namespace;
  const ours = new Set(inventory.map(identityOf));
  const options = { ...applyOptions(context, rollout), dryRun: true };
  const budget = AbortSignal.timeout(context.settings.timeSlice);
  const kube = context.kube.scoped({ signal: AbortSignal.any([context.signal, budget]) });

  const check = async (placed: Placed): Promise<Checked> => {
    const { ref, type } = placed;
    const object = withOwnership(placed.object, release, rollout.ownership);
    const dryRun = once(() => applyObject(kube, type, object, { ...options, previous: () => previous(placed) }));
    // The dry run shows when an object does not exist, which spares asking.
    if (!ours.has(identityOf(ref)) && hasFixedSchema(placed) && (await dryRun().then(wouldCreate, () => false))) {
      context.live.set(identityOf(ref), undefined);
    }
    const live = await liveMetadata(context, placed);
    const isNew = !live;
    // As with Helm, an object that the deployed revision has is the release's, whatever its marks say by now.
    const old = live && ours.has(identityOf(ref)) ? await previous(placed) : undefined;
    const refusal = live && !old && !takeOwnership && importRefusal(ref, live, release);
    if (refusal) throw refusal;
    if (old && (await isUnchanged(placed))) return { isNew, isUnchanged: true };
    if (!hasFixedSchema(placed)) return { isNew };
    // Whether an update is valid depends on who owns its fields, and on the live object, which a hook may delete.
    const mayChange =
      live && (mayDelete(before, placed) || foldManagers(live.managedFields ?? [], context.fieldManager, helmManagers));
    try {
      const { refusal } = await dryRun();
      return { isNew, refusal: mayChange ? undefined : refusal };
    } catch (error) {
      if (isNamespaceLacking(error, ref)) throw asReleaseError(error, ref);
      if (isDenial(error)) return { isNew, denial: asReleaseError(error, ref) };
      if (!isStaticFault(error) || (live && hasCode(error, 409))) return { isNew };
      if (hasCode(error, 422) && mayMutate(before)) return { isNew };
      if (!(live && hasCode(error, 422) && mayDelete(before, placed))) throw refused(error, placed);
      await refuseIfInvalid(kube, rollout, placed, before);
      return { isNew };
    }
  };
  const checked = await forEachObject(objects, async (placed) => ({ ref: placed.ref, ...(await check(placed)) }));
  // Any hook or any write may be what lifts a denial, so it is a verdict only if the rollout has neither.
  const denial = checked.find((each) => each.denial)?.denial;
  if (denial && before.length === 0 && checked.every((each) => each.denial ?? each.isUnchanged)) throw denial;

  const rendered = [...before, ...objects, ...after];
  const identities = rendered.map(({ ref }) => identityOf(ref));
  await forEachObject([...before, ...after], async (placed) => {
    const earlier = rendered.slice(0, rendered.indexOf(placed));
    if (mayChangeSchema([...earlier, ...newCrds], placed) || (isCustomType(placed.type) && hasWorkloads(earlier)))
      return;
    await refuseIfInvalid(kube, rollout, placed, earlier).catch(async (error: unknown) => {
      // A hook that is not deleted first may be a patch, valid only together with the object that it lands on.
      const identity = identityOf(placed.ref);
      const mayExist =
        identities.indexOf(identity) !== identities.lastIndexOf(identity) || (await liveMetadata(context, placed));
      if (placed.replaces || !mayExist) throw error;
    });
  });
  return {
    added: checked.filter(({ isNew }) => isNew).map(({ ref }) => ref),
    refusals: checked.flatMap(({ ref, refusal }) => (refusal ? asReleaseError(refusal, ref).message : [])),
  };
}

/** Only what has been stored has a version. */
function wouldCreate({ object }: Applied): boolean {
  return !object.metadata.resourceVersion;
}

/** A create is validated before its name is checked, so an object of the same name does no harm. */
async function refuseIfInvalid(
  kube: KubeClient,
  rollout: ApplyRollout,
  placed: Placed,
  earlier: Placed[],
): Promise<void> {
  const fieldValidation = rollout.policy.strictFields && !rollout.clientSide ? 'Strict' : 'Warn';
  const write = { dryRun: true, metadataOnly: true, fieldValidation } as const;
  await kube.create(placed.address, asNew(placed.object), write).catch((error: unknown) => {
    if (isStaticFault(error) && !(hasCode(error, 422) && mayMutate(earlier))) throw refused(error, placed);
  });
}

async function hooksAt(
  context: RolloutContext,
  release: HelmRelease,
  rollout: ApplyRollout,
  step: 'pre-hooks' | 'post-hooks',
): Promise<(Placed & { replaces: boolean })[]> {
  const event = hookEvent({ action: rollout.action, step });
  const objects = [];
  for (const hook of hooksFor(release.hooks, event, rollout)) {
    const replaces = isDeletedAt(hook, 'before-hook-creation');
    const placed = await hookObjects(context, hook, { rollout, event, unserved: 'skip' });
    objects.push(...placed.map((object) => ({ ...object, replaces })));
  }
  return objects;
}

function refused(error: unknown, { ref, source }: Placed): ReleaseError {
  const { message } = asReleaseError(error, ref);
  return new ReleaseError('Permanent', source ? `${message} (in ${source})` : message, { object: ref });
}
