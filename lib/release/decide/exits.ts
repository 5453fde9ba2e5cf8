import type { Command } from '../commands.ts';
import type { Situation } from '../observation.ts';
import { otherOwner } from '../ownership.ts';
import { takeClaim } from './claim.ts';
import { examineHistory } from './history.ts';
import { runRollout } from './rollout.ts';
import { isInstalled, startUninstall } from './uninstall.ts';
import { isPaused } from './pause.ts';

// `kubectl delete` and a Kustomization's prune delete one resource after another, within moments.
const dependantsGraceMs = 3000;

/** The resource is being deleted: its release is uninstalled if the gate agrees, and the resource is let go either way. */
export function remove(situation: Situation): Command {
  const { state, observed } = situation;
  const { exit, resource } = observed;
  if (exit.isPeerCleanedUp) return letGo(situation, 'none') ?? { do: 'end', isOver: true };
  if (observed.isDismantling === undefined) return { do: 'check-dismantling' };
  const reason = isPaused(situation) ? undefined : 'the resource was deleted';
  return (
    takeClaim(situation) ??
    (state.rollout && runRollout(situation, state.rollout, reason)) ??
    (otherOwner(situation) ? undefined : (examineHistory(situation) ?? awaitDependants(situation))) ??
    startUninstall(situation, resource.removal.uninstall) ??
    // Kubernetes would delete what the resource owns by reference, which the gate has just refused.
    (exit.isLeft && resource.removal.ownsObjects && !exit.isHandedOver
      ? { do: 'hand-over', withFields: false }
      : undefined) ?? {
      do: 'clean-up-peer',
    }
  );
}

/** What depends on a release may need it in order to go, as a custom resource needs its operator. */
function awaitDependants(situation: Situation): Command | undefined {
  const { state, observed, now } = situation;
  const { resource, dependants } = observed;
  const since = state.deletingSince;
  if (!since || !resource.mayHaveDependants || !state.owned || !isInstalled(situation)) return undefined;
  if (isPaused(situation)) return undefined;
  const timeoutAt = Date.parse(since) + resource.removal.uninstall.timeoutMs;
  if (now >= timeoutAt) return undefined;
  if (!dependants) return { do: 'find-dependants' };

  const leaving = dependants.find(({ isDeleting }) => isDeleting);
  const deadline = leaving ? timeoutAt : Math.min(timeoutAt, Date.parse(since) + dependantsGraceMs);
  const awaited = leaving ?? dependants[0];
  if (!awaited || now >= deadline) return undefined;
  return { do: 'end', waiting: { for: `${awaited.name}, which depends on it, to be deleted first`, since, deadline } };
}

/** Lets go of the release so that deleting the resource leaves it, and the Helm CLI can carry on with it. */
export function disown(situation: Situation): Command {
  const { isDeleting } = situation.observed.resource;
  return (
    finishRollout(situation) ??
    handOver(situation) ??
    letGo(situation, 'none') ?? { do: 'end', isOver: isDeleting, isDisowned: true }
  );
}

function handOver(situation: Situation): Command | undefined {
  const { state, observed } = situation;
  const { exit, resource } = observed;
  if (exit.isHandedOver || exit.isReleased || (!state.target && resource.finalizer === 'none')) return undefined;
  const reading = takeClaim(situation) ?? (otherOwner(situation) ? undefined : examineHistory(situation));
  if (reading) return reading;
  const withFields = !otherOwner(situation) && (Boolean(state.owned) || state.revisions.length > 0);
  return withFields || resource.removal.ownsObjects ? { do: 'hand-over', withFields } : undefined;
}

/** The resource is suspended. Nothing new starts, and deleting it leaves the release installed. */
export function stayPut(situation: Situation): Command {
  const { state, observed } = situation;
  const finishing = finishRollout(situation);
  if (finishing) return finishing;
  if (!observed.resource.isDeleting) return (state.target && takeClaim(situation)) ?? { do: 'end' };
  return (
    leaveInstalled(situation, 'the resource was suspended when it was deleted') ??
    letGo(situation, 'none') ?? { do: 'end', isOver: true }
  );
}

/** Leaves the resource, its status and its release to the controller that it no longer opts out of. */
export function handBack(situation: Situation): Command {
  const { isDeleting, finalizer } = situation.observed.resource;
  if (isDeleting && finalizer === 'none') return forget(situation);
  return finishRollout(situation) ?? letGo(situation, 'peer') ?? { do: 'end', isOver: true };
}

/** The resource went without a finalizer: it never had the release, or a person wants the release left installed. */
export function forget(situation: Situation): Command {
  const { state, observed } = situation;
  const end = letGo(situation) ?? { do: 'end', isOver: true };
  // After a restore, the resource with the new UID takes up the release and any rollout from Helm's storage.
  if (observed.resource.presence === 'replaced' || observed.exit.isReleased) return end;
  if (state.rollout) return takeClaim(situation) ?? runRollout(situation, state.rollout, 'the resource was removed');
  if (state.owned) return leaveInstalled(situation, 'the resource was removed without its finalizer') ?? end;
  const isAnothers = state.owned === false || (state.failure?.kind === 'Blocked' && state.failure.step === 'claim');
  return (isAnothers ? leaveInstalled(situation, 'this resource did not install or adopt it') : undefined) ?? end;
}

/** Lets a rollout that is under way run to its end, on the policy that it started with. */
function finishRollout(situation: Situation): Command | undefined {
  const { rollout } = situation.state;
  return rollout && (takeClaim(situation) ?? runRollout(situation, rollout));
}

function leaveInstalled({ observed: { exit } }: Situation, reason: string): Command | undefined {
  return exit.isLeft || exit.isReleased ? undefined : { do: 'leave-installed', reason };
}

/** Gives up the claim, and then any finalizers but those to `keep`. */
function letGo({ observed }: Situation, keep?: 'peer' | 'none'): Command | undefined {
  if (!observed.exit.isReleased) return { do: 'release-claim', isFinal: true };
  return keep && observed.finalizers !== keep ? { do: 'set-finalizers', keep } : undefined;
}
