import type { Failure } from '../../failures/failure.ts';
import type { Command } from '../commands.ts';
import { isObstacle } from '../failures.ts';
import type { Situation } from '../observation.ts';
import { otherOwner } from '../ownership.ts';
import { hasHeldInputs, hasPresentInputs, isUpToDate, refuseNewDriver } from '../plan.ts';
import { isSameRelease, type ReleaseSpec } from '../spec.ts';
import { isApplying, type Rollout } from '../state.ts';
import { addFinalizer, takeClaim, yieldToClaimant } from './claim.ts';
import { deploy, remedy } from './deploy.ts';
import { awaitDownload } from './download.ts';
import { recordFailure } from './faults.ts';
import { examineHistory } from './history.ts';
import { findChart, isAboutOtherInputs } from './inputs.ts';
import { move } from './move.ts';
import { noticeOtherWriter, yieldToOtherWriter } from './other-writer.ts';
import { runRollout } from './rollout.ts';
import { checkDriftWithoutSource, settle, test } from './settle.ts';
import { delayForValues } from './values-delay.ts';
import { isPaused } from './pause.ts';
import { keepHold, reviewHold } from './rollback.ts';

/** Brings the release as close to its resource as it can get without waiting. The first line that has a command wins. */
export function converge(situation: Situation): Command {
  const { state, observed } = situation;
  const { spec, specFault, chartFault } = observed;
  if (!spec && !specFault) return { do: 'read-spec' };
  if (state.failure && isAboutOtherInputs(state.failure, observed)) return { do: 'forget-failure' };
  if (state.rollout) return takeClaim(situation) ?? continueRollout(situation, state.rollout);
  if (!spec) return recordFailure(situation, specFault!);

  return (
    takeClaim(situation) ??
    move(situation, spec) ??
    yieldToClaimant(situation) ??
    examineHistory(situation) ??
    (state.owned ? addFinalizer(situation) : undefined) ??
    noticeOtherWriter(situation) ??
    delayForValues(situation, spec) ??
    (isSourceLeftAlone(situation, spec) ? undefined : findChart(situation, spec)) ??
    keepHold(situation, spec) ??
    yieldToOtherWriter(situation, spec) ??
    remedy(situation, spec) ??
    (chartFault && checkDriftWithoutSource(situation, spec)) ??
    (chartFault && (awaitDownload(situation, chartFault) ?? recordFailure(situation, chartFault))) ??
    rest(situation) ??
    (isUpToDate(situation) ? (test(situation, spec) ?? settle(situation, spec)) : undefined) ??
    deploy(situation, spec)
  );
}

/** Only changed inputs abandon a rollout. If they cannot be read, it goes on with the policy that it carries. */
function continueRollout(situation: Situation, rollout: Rollout): Command {
  const { state, observed } = situation;
  const { spec } = observed;
  if (otherOwner(situation)) return runRollout(situation, rollout);
  const first = addFinalizer(situation) ?? (spec && findChart(situation, spec)) ?? reviewHold(situation);
  if (first) return first;
  const isUsable = spec && observed.chart && !(state.target && refuseNewDriver(state.target, spec.target));
  if (!isUsable) return runRollout(situation, rollout);

  // Nothing could take the place of a rollout that is abandoned during a pause.
  if (isPaused(situation)) return runRollout(situation, rollout);
  if (isApplying(rollout) && rollout.isOrdered) {
    const isOvertaken = state.rollback?.phase === 'over' && !hasHeldInputs(situation, state.rollback.against);
    return runRollout(situation, rollout, isOvertaken ? 'the inputs changed' : undefined);
  }
  const reason = reasonToAbandon(situation, spec, rollout);
  const isBehind = state.attempt?.inputs !== observed.inputs && !rollout.isRemedy && rollout.action !== 'uninstall';
  if (!reason && isBehind && rollout.step !== 'abort') return { do: 'update-rollout', spec };
  return runRollout(situation, rollout, reason);
}

function reasonToAbandon(situation: Situation, spec: ReleaseSpec, rollout: Rollout): string | undefined {
  const { state } = situation;
  if (state.target && !isSameRelease(state.target, spec.target)) return 'the release was moved';
  const isOutdated = rollout.isRemedy ? !state.failure : !hasPresentInputs(situation, state.revisions[0]);
  return state.forced || isOutdated ? 'the inputs changed' : undefined;
}

/** Ends the pass if a failure stands: for good, or until its retry or its recheck. */
function rest({ state: { failure }, now }: Situation): Command | undefined {
  if (!failure || !isResting(failure, now)) return undefined;
  // Something has woken the release, and it may be what clears the cause.
  return { do: 'end', lookAgainAt: failure.recheck && Date.parse(failure.recheck.notBefore) };
}

function isResting(failure: Failure, now: number): boolean {
  if (failure.recheck) return now < Date.parse(failure.recheck.notBefore);
  return !isObstacle(failure) && (failure.final || Date.parse(failure.retryAt ?? '') > now);
}

/** A source that has said it lacks the chart is asked again at its poll, or at the failure's recheck. */
function isSourceLeftAlone({ state: { failure }, now }: Situation, spec: ReleaseSpec): boolean {
  return failure?.step === 'source' && spec.chart.pollMs === undefined && isResting(failure, now);
}
