import type { Fault } from '../../failures/failure.ts';
import { formatDuration } from '../../util/duration.ts';
import type { Command } from '../commands.ts';
import { isObstacle, type Occurrence, type RecheckPolicy } from '../failures.ts';
import type { Observation, Situation } from '../observation.ts';
import type { Rollout } from '../state.ts';
import { deadlineOf } from '../steps.ts';

/** Chooses what follows a command that failed. */
export function afterFault(situation: Situation, fault: Fault, command: Command): Command {
  const { state, observed } = situation;
  const { draft, resource } = observed;
  if (draft?.before) {
    // The revision may have been stored although no answer came. Then the next pass looks.
    const mayBeStored = command.do === 'store-revision' && fault.trait !== 'refused';
    if (mayBeStored) return retryStep(situation, fault, false);
    return { do: 'drop-rollout', reason: fault.cause };
  }
  if (state.rollout) return afterFaultInRollout(situation, state.rollout, fault, command);
  if (state.rollback?.phase === 'asked' && fault.kind !== 'Transient' && command.do !== 'save')
    return { do: 'refuse-rollback', cause: fault.cause };
  if (
    state.rollback?.phase !== 'asked' &&
    draft?.action === 'rollback' &&
    (!isObstacle(fault) || isRemedyOverdue(situation, fault))
  ) {
    return { do: 'fail-remedy', message: fault.cause };
  }
  // Disowning is the way out of a release that helmq may not touch, so it cannot depend on touching it.
  const isOptional = resource.isDisowned && !resource.removal.ownsObjects && !observed.exit.isHandedOver;
  if (isOptional && !isObstacle(fault)) return { do: 'skip-hand-over', cause: fault.cause };
  // While helmq is letting go of a release or leaving it alone, no failure is a verdict on its inputs.
  const isIdle = resource.isDisowned || resource.isSuspended || !resource.isManaged;
  return recordFailure(situation, isIdle && !isObstacle(fault) ? { ...fault, kind: 'Transient' } : fault);
}

export function afterInterruption(
  situation: Situation,
  { by, step }: NonNullable<Observation['interruption']>,
): Command {
  // A rollout keeps its place, but what comes before one would start over and run out of time again.
  if (situation.state.rollout || by === 'shutdown') return { do: 'end', lookAgainAt: situation.now };
  const cause = `the invocation ran out of time at the ${step} step`;
  return recordFailure(situation, { kind: 'Transient', step, cause });
}

/** For a failure that is not a rollout's. It has changed nothing. */
export function recordFailure(situation: Situation, fault: Fault, lookAgainAt?: number): Command {
  const action = situation.observed.draft?.action;
  const occurrence = { ...atPresentInputs(situation, fault), action };
  return { do: 'record-failure', occurrence, recheck: recheckFor(situation, fault), lookAgainAt };
}

function afterFaultInRollout(situation: Situation, rollout: Rollout, fault: Fault, command: Command): Command {
  const { state, observed, now } = situation;
  // Trouble with helmq's own objects says nothing about the revision.
  const isOwnTrouble = command.do === 'save' || fault.step === 'claim' || fault.step === 'spec';
  if (isOwnTrouble || fault.trait === 'outage') return retryStep(situation, fault, false);
  const isOverdue = rollout.failingSince !== undefined && now >= deadlineOf(rollout, rollout.failingSince);
  if (isObstacle(fault) && !isOverdue) return retryStep(situation, fault, true);

  const lasting = `${fault.cause} (still so after ${formatDuration(rollout.policy.timeoutMs)})`;
  const verdict: Fault = isObstacle(fault) ? { ...fault, kind: 'Unhealthy', cause: lasting } : fault;
  const occurrence = ofRollout(situation, rollout, verdict);
  if (rollout.step === 'abort') {
    // What stops the clean-up must not take the place of what it was cleaning up after.
    const isCleanUp = ['delete', 'find-hook-objects', 'checkpoint', 'read-contents'].includes(command.do);
    if (isCleanUp && !observed.step.isCleanUpSkipped) return { do: 'skip-clean-up', cause: verdict.cause };
    return { do: 'drop-rollout', reason: verdict.cause, occurrence: { ...occurrence, kind: 'Transient' } };
  }
  if (rollout.action === 'uninstall' && rollout.policy.ignoreFailures && command.do !== 'read-history') {
    if (['pre-hooks', 'wait', 'post-hooks'].includes(rollout.step)) return { do: 'skip-step', cause: verdict.cause };
  }
  if (rollout.isRemedy && state.failure) return { do: 'fail-rollout', occurrence, counts: 'against-remedy' };
  if (rollout.action === 'uninstall' || !rollout.onFailure) {
    return { do: 'fail-rollout', occurrence, counts: 'as-failure' };
  }
  const isIgnored = rollout.action === 'test' && rollout.onFailure.ignoreTestFailures && command.do === 'check-hook';
  return { do: 'fail-rollout', occurrence, counts: isIgnored ? 'not' : 'as-attempt' };
}

/** Ends the pass with the rollout at its place. `isOnClock` if the time until the next try counts against the timeout. */
function retryStep(situation: Situation, fault: Fault, isOnClock: boolean): Command {
  const { action, revision } = situation.state.rollout ?? {};
  const kind = isObstacle(fault) ? fault.kind : 'Transient';
  return { do: 'retry-step', occurrence: { ...atPresentInputs(situation, fault), kind, action, revision }, isOnClock };
}

function atPresentInputs({ observed }: Situation, { kind, step, cause, object }: Fault): Occurrence {
  const inputs = observed.inputs ?? `generation ${observed.resource.generation}`;
  return { kind, step, cause, object, inputs, chart: observed.chart?.id };
}

/** A rollout's failure is about the inputs that it was started for, which need not be the present ones. */
function ofRollout(situation: Situation, { action, revision }: Rollout, fault: Fault): Occurrence {
  const { attempt } = situation.state;
  const present = { ...atPresentInputs(situation, fault), action, revision };
  if (action === 'uninstall') return present;
  if (attempt) return { ...present, inputs: attempt.inputs, chart: attempt.chart };
  // The record was lost. Inputs that cannot be read did not start the rollout.
  return situation.observed.specFault ? { ...present, inputs: 'unknown' } : present;
}

/** If the cluster or a chart's server had a say in a failure, they can mend it without a change to the inputs. */
function recheckFor({ state, observed }: Situation, fault: Fault): RecheckPolicy | undefined {
  const { spec, settings, draft } = observed;
  if (isObstacle(fault) || state.deleting) return undefined;
  if (fault.trait === 'costly') return { maxMs: settings.slowRetry, isSlow: true };
  if (fault.kind === 'Crash' || ['spec', 'values', 'access'].includes(fault.step)) return undefined;
  if (fault.step === 'source') {
    const isPolled = spec?.chart.pollMs !== undefined && !observed.chart;
    if (!spec || spec.chart.origin.type === 'inline' || isPolled) return undefined;
  }
  const policy = spec?.[draft?.action === 'upgrade' ? 'upgrade' : 'install'].onFailure;
  const intervalMs = Math.max(spec?.intervalMs ?? Infinity, settings.minInterval);
  return { maxMs: Math.min(settings.slowRetry, intervalMs, policy?.retryDelayMs ?? Infinity), isSlow: false };
}

/** A rollback that cannot even be stored has the same timeout as one that is under way. */
function isRemedyOverdue({ state, observed, now }: Situation, fault: Fault): boolean {
  const { spec, settings } = observed;
  if (!spec || fault.trait === 'outage' || state.setbacks < settings.transientAttempts) return false;
  return now >= Date.parse(state.failure?.remedy?.at ?? '') + spec.rollback.timeoutMs;
}
