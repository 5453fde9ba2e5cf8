import type { Command, Deletion } from '../commands.ts';
import { sinceLastUninstall } from '../history.ts';
import { entriesOf, type Pass, type Situation } from '../observation.ts';
import { describeOwner, otherOwner, ownershipOf } from '../ownership.ts';
import { droppedObjects } from '../plan.ts';
import { isSameRelease } from '../spec.ts';
import {
  type ApplyRollout,
  isApplying,
  isPending,
  type Rollout,
  type TestRollout,
  type UninstallRollout,
} from '../state.ts';

/**
 * The only way to a `delete` command. It needs proof, read just now:
 *
 * 1. The claim names this resource.
 * 2. This resource installed or adopted the release, or the deletion is part of a revision that it is rolling out.
 * 3. For an uninstall: someone asked for it.
 * 4. For pruning: the new revision does not have the object anywhere.
 */
export function gate(situation: Situation, rollout: Rollout, deletion: Deletion): Command {
  const { fresh, claim, resource, draft } = situation.observed;
  // Old revisions go just before the new one is stored, on the history that it was planned from.
  const isBeingStored = deletion.of === 'old-revisions' && draft?.before !== undefined;
  if (!fresh.claim) return { do: 'read-claim' };
  if (!fresh.history && !isBeingStored) {
    return { do: 'read-history', around: isApplying(rollout) ? rollout.revision : undefined };
  }
  const refusal =
    (claim?.holder === resource.key ? undefined : 'its claim does not name this resource') ??
    (isBeingStored ? undefined : refuseDeletion(situation, rollout, deletion));
  return refusal ? { do: 'drop-rollout', reason: refusal } : { do: 'delete', deletion };
}

function refuseDeletion(pass: Pass, rollout: Rollout, deletion: Deletion): string | undefined {
  const isUninstalling = deletion.of === 'release' || deletion.of === 'history';
  if (rollout.action === 'uninstall') {
    if (!isSameAsAtStart(pass, rollout)) return 'someone else wrote the release';
    return refuseAsForeign(pass) ?? (isUninstalling ? refuseAsUnasked(pass, rollout) : undefined);
  }
  if (isUninstalling) return 'no uninstall is under way';
  if (!isOwnRevision(pass, rollout)) return 'someone else wrote the release';
  if (rollout.action === 'test') return refuseAsForeign(pass);
  if (deletion.of !== 'pruned') return undefined;
  const { contents } = pass.observed;
  const isDropped =
    contents && droppedObjects(deletion.objects, contents, rollout.crds).length === deletion.objects.length;
  return isDropped ? undefined : 'the new revision still has an object that was to be pruned';
}

/** Why the release is not this resource's, if it is not. */
export function refuseAsForeign(pass: Pass): string | undefined {
  const owner = otherOwner(pass);
  if (owner) return `it belongs to ${describeOwner(owner)}`;
  return ownershipOf(pass) ? undefined : 'this resource did not install or adopt it';
}

/** Why nobody has asked for an uninstall, if nobody has. */
export function refuseAsUnasked(pass: Pass, rollout: UninstallRollout): string | undefined {
  const { state, observed } = pass;
  const { resource, spec } = observed;
  if (resource.presence !== 'present' || resource.isDisowned) return 'helmq was told to leave it';
  if (resource.isDeleting)
    return resource.isManaged && !resource.isSuspended ? undefined : 'helmq was told to leave it';

  const newest = sinceLastUninstall(entriesOf(pass)).at(-1);
  // Without Helm's history, the objects in the record may be another release's by now.
  if (!newest) return "Helm's storage no longer has it";
  // Half an uninstall is of no use to anybody, so one that has begun to delete is finished.
  if (newest.status === 'uninstalling' && state.rollout?.id === rollout.id) return undefined;
  if (rollout.isRemedy) {
    if (state.failure?.remedy?.outcome !== 'pending') return 'the inputs changed';
    const [failed] = state.revisions;
    return failed?.action === 'install' && failed.wasLive
      ? 'it was running before the install that failed, and may hold data'
      : undefined;
  }
  const { askedBy } = rollout;
  if (!spec) return askedBy && askedBy.generation === resource.generation ? undefined : 'the inputs changed';
  if (state.target && !isSameRelease(state.target, spec.target)) return undefined;
  return resource.asksForReinstall && askedBy?.inputs === observed.inputs ? undefined : 'the inputs changed';
}

/** Whether the newest revision is the one that a rollout is applying or testing. */
export function isOwnRevision(pass: Pass, rollout: ApplyRollout | TestRollout): boolean {
  const newest = entriesOf(pass).at(-1);
  if (newest?.number !== rollout.revision) return false;
  const { status, uid, rolloutId } = newest;
  if (rollout.action === 'test') return status === 'deployed' && uid === pass.state.revisions[0]?.uid;
  return rolloutId === rollout.id && (isPending(status) || status === 'deployed' || status === 'failed');
}

/** Whether Helm's storage holds the release that an uninstall began on, or none, and not a successor of the same name. */
export function isSameAsAtStart(pass: Pass, { newestUid, revision }: UninstallRollout): boolean {
  const newest = sinceLastUninstall(entriesOf(pass)).at(-1);
  const expected = newestUid ?? pass.state.revisions.find(({ number }) => number === revision)?.uid;
  if (!newest) return true;
  return expected === undefined ? (revision ?? newest.number) === newest.number : expected === newest.uid;
}
