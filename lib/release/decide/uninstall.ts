import type { Command } from '../commands.ts';
import { sinceLastUninstall } from '../history.ts';
import { withoutRefs } from '../object.ts';
import { entriesOf, entryOf, nextRolloutId, type Situation } from '../observation.ts';
import { markFor, otherOwner, sharedWithTwin } from '../ownership.ts';
import type { UninstallPolicy } from '../spec.ts';
import type { UninstallRollout } from '../state.ts';
import { deadlineOf, newProgress } from '../steps.ts';
import { abandon, abort } from './abort.ts';
import { deployedBefore } from './apply-steps.ts';
import { gate, isSameAsAtStart, refuseAsForeign, refuseAsUnasked } from './gate.ts';
import { decodeRevisions, readHistory, recordOwner } from './history.ts';
import { runHooks } from './hooks.ts';
import { catchUp, contentsOf, nextStep, readContents, waitFor } from './progress.ts';
import { save } from './report.ts';

/** Whether anything is left of the release. A deleted resource takes its objects along even if Helm's history is gone. */
export function isInstalled(situation: Situation): boolean {
  const { state, observed } = situation;
  const hasHistory = sinceLastUninstall(entriesOf(situation)).length > 0;
  return hasHistory || (Boolean(state.owned) && observed.resource.isDeleting);
}

/** Starts an uninstall, or says why the release stays. Undefined once there is no more to do about it. */
export function startUninstall(situation: Situation, policy: UninstallPolicy, isRemedy = false): Command | undefined {
  const { observed, now } = situation;
  if (observed.exit.isLeft || !(otherOwner(situation) || isInstalled(situation))) return undefined;
  const newest = sinceLastUninstall(entriesOf(situation)).at(-1);
  const { inputs, resource, decoded } = observed;
  const rollout: UninstallRollout = {
    ...newProgress(nextRolloutId(situation), 'uninstall', now),
    ...{ action: 'uninstall', policy, isRemedy, newestUid: newest?.uid ?? '' },
    // A revision that cannot be read has no hooks to run, and the inventory still says what to delete.
    revision: decoded?.newest && newest?.number,
    askedBy: inputs === undefined || isRemedy ? undefined : { inputs, generation: resource.generation },
  };
  const reason = refuseAsForeign(situation) ?? refuseAsUnasked(situation, rollout) ?? sharedWithTwin(situation);
  if (reason) return { do: 'leave-installed', reason };
  if (!observed.twin) return { do: 'find-twin', destination: observed.spec?.target };
  return decodeRevisions(situation) ?? { do: 'start-uninstall', rollout };
}

/** Its proofs are checked at every step, since a pass may resume it long after it began. */
export function continueUninstall(situation: Situation, rollout: UninstallRollout): Command {
  const reading = readHistory(situation) ?? recordOwner(situation);
  if (reading) return reading;
  if (rollout.step !== 'abort' && !isInstalled(situation)) return finish(situation, rollout);
  const foreign = isSameAsAtStart(situation, rollout) ? refuseAsForeign(situation) : 'someone else wrote the release';
  if (foreign) return { do: 'drop-rollout', reason: foreign };

  const entry = entryOf(situation, rollout.revision);
  const catching = entry && catchUp(situation, rollout, entry);
  if (catching) return catching;
  if (rollout.step === 'abort') return abort(situation, rollout);
  if (situation.observed.saved.rollout?.id !== rollout.id) return save(situation);
  const unasked = refuseAsUnasked(situation, rollout);
  return (
    readContents(situation, rollout) ?? (unasked ? abandon(situation, rollout, unasked) : step(situation, rollout))
  );
}

function step(situation: Situation, rollout: UninstallRollout): Command {
  const { state, observed, now } = situation;
  const { isDone, waitingFor } = observed.step;
  if (rollout.step === 'finish') return finish(situation, rollout);
  if (rollout.step !== 'delete' && rollout.step !== 'wait') return runHooks(situation, rollout);
  if (isDone) return nextStep(rollout);

  // The inventory needs no chart, no values and not even Helm's storage.
  const objects = withoutRefs(state.inventory, contentsOf(situation, rollout).kept);
  if (rollout.step === 'delete') {
    const entry = entryOf(situation, rollout.revision);
    if (entry && entry.status !== 'uninstalling' && !observed.isDismantling) {
      const wasLive = entry.status === 'deployed' && !rollout.isRemedy ? { wasLive: true } : {};
      return { do: 'mark-uninstalling', revision: entry.number, mark: markFor(situation, entry.number, wasLive) };
    }
    return gate(situation, rollout, { of: 'release', objects, propagation: rollout.policy.propagation });
  }
  // A namespace's deletion waits for the resource in turn, and may be the release's own object.
  if (!rollout.policy.wait || observed.isDismantling) return nextStep(rollout);
  const since = rollout.stepStartedAt;
  const deadline = deadlineOf(rollout, since);
  if (waitingFor) return waitFor(situation, rollout, { for: waitingFor, since, deadline });
  return { do: 'check-gone', rollout, objects, isOverdue: now >= deadline };
}

function finish(situation: Situation, rollout: UninstallRollout): Command {
  const revisions = entriesOf(situation);
  const newest = sinceLastUninstall(revisions).at(-1);
  if (!newest) return { do: 'finish-uninstall' };
  if (rollout.policy.keepHistory && rollout.revision !== undefined && !situation.observed.isDismantling) {
    return { do: 'mark-uninstalled', rollout, supersede: deployedBefore(situation, rollout.revision) };
  }
  return gate(situation, rollout, { of: 'history', revisions });
}
