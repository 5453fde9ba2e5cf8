import type { Fault } from '../../failures/failure.ts';
import { timestamp } from '../../util/duration.ts';
import { digestOf } from '../../util/json.ts';
import type { Command, CommandOf } from '../commands.ts';
import {
  isObstacle,
  withCleanSlate,
  withFailedAttempt,
  withFailure,
  withoutFailure,
  withRemedyOutcome,
} from '../failures.ts';
import { nextStepFor } from '../next-step.ts';
import type { Observation, Situation } from '../observation.ts';
import { isApplying, type ReleaseState, type Rollout } from '../state.ts';
import { aborted, atStep, stepAfter } from '../steps.ts';
import { withHealth } from './objects.ts';
import { withHookEnded, withWarnings } from './steps.ts';
import type { Change, Transitions } from './transition.ts';
import { withRollbackFault } from './orders.ts';

/** Notes that a command failed. What follows from that is for `decide` to say. */
export function afterFailedCommand(before: Situation, command: Command, fault: Fault): Change {
  const { observed, now } = before;
  const { ending, resource } = observed;
  if (ending)
    return { observed: { ending: { ...ending, unsent: [...ending.unsent, command.do] }, hasNewRevisions: false } };
  // Health is no part of `Ready`, and neither is a failure to read it.
  if (command.do === 'check-health') return withHealth(before, command.revision, { fault: fault.cause });
  if (command.do === 'resolve-chart') return { observed: { chartFault: fault, chart: undefined } };
  if (command.do === 'read-spec') {
    const inputs = fault.kind === 'Transient' ? undefined : digestOf([resource.generation, fault.cause]);
    return { observed: { specFault: fault, inputs } };
  }
  const noted = {
    fault: { fault, command },
    hasNewRevisions: observed.hasNewRevisions && command.do !== 'summarise-revisions',
  };
  if (command.do !== 'check-hook' || fault.kind !== 'Unhealthy') return { observed: noted };
  return { state: { rollout: withHookEnded(command.rollout, command.position, 'Failed', now) }, observed: noted };
}

/** What a failure does to the record. */
export const failureTransitions = {
  fail: ({ observed }, command) => ({
    observed: {
      fault: { fault: command.fault, command },
      crashes: command.fault.kind === 'Crash' ? undefined : observed.crashes,
    },
  }),

  'record-failure': ({ state, observed, now }, { occurrence, recheck, lookAgainAt }) => ({
    state: withNextStep(withFailure(state, occurrence, observed.settings, now, recheck), observed),
    observed: { fault: undefined, hasFailed: true, lookAgainAt },
  }),

  'forget-failure': ({ state }) => ({ state: withCleanSlate(state) }),

  'fail-remedy': ({ state, now }, { message }) => ({
    state: withRemedyOutcome(state, 'failed', message, now),
    observed: { fault: undefined, draft: undefined },
  }),

  'retry-step'({ state, observed, now }, { occurrence, isOnClock }) {
    const { rollout } = state;
    const failingSince = rollout?.failingSince ?? (isOnClock ? timestamp(now) : undefined);
    const failing = { ...state, rollout: rollout && { ...rollout, failingSince } };
    return {
      state: withNextStep(withFailure(failing, occurrence, observed.settings, now), observed),
      observed: {
        fault: undefined,
        hasFailed: true,
        isClockStopped: !isOnClock,
        step: { ...observed.step, hasFailed: true },
      },
    };
  },

  'skip-step': ({ state: { rollout }, observed, now }, { cause }) => ({
    state: { rollout: rollout && atStep(rollout, stepAfter(rollout), now) },
    observed: {
      fault: undefined,
      step: { enteredAt: now },
      events: [...observed.events, { type: 'Warning', reason: 'UninstallIncomplete', message: cause }],
    },
  }),

  'skip-clean-up': ({ state, observed }, { cause }) => ({
    state: {
      warnings: withWarnings(state.warnings, [
        `the clean-up after revision ${state.rollout?.revision} failed: ${cause}`,
      ]),
    },
    observed: { fault: undefined, step: { ...observed.step, isCleanUpSkipped: true } },
  }),

  // The cause goes on the record first, and only then does the rollout turn towards its clean-up.
  'fail-rollout'(before, command) {
    const { state, observed, now } = before;
    if (!state.rollout) return {};
    const failed = {
      ...withRollbackFault(counted(before, state.rollout, command), command.occurrence.cause),
      rollout: aborted(state.rollout, command.occurrence.cause, now),
    };
    return {
      state: withNextStep(failed, observed),
      observed: { fault: undefined, hasFailed: command.counts === 'as-failure', step: { enteredAt: now } },
    };
  },
} satisfies Partial<Transitions>;

function counted(
  { state, observed, now }: Situation,
  rollout: Rollout,
  { occurrence, counts }: CommandOf<'fail-rollout'>,
): ReleaseState {
  const { settings } = observed;
  // An obstacle, or inputs that cannot be read, must not keep a revision's cause off the record.
  const yields = state.failure && (isObstacle(state.failure) || state.failure.revision === undefined);
  const cleared = yields ? { ...withoutFailure(state), setbacks: state.setbacks } : state;
  if (counts === 'against-remedy') return withRemedyOutcome(state, 'failed', occurrence.cause, now);
  if (counts === 'not') return cleared;
  if (counts === 'as-failure' || rollout.action === 'uninstall' || !rollout.onFailure) {
    return withFailure(cleared, occurrence, settings, now);
  }
  const action = isApplying(rollout) ? rollout.action : state.revisions[0]?.action;
  const counter = action === 'install' ? 'install' : 'upgrade';
  return withFailedAttempt(cleared, occurrence, { counter, policy: rollout.onFailure }, settings, now);
}

export function withNextStep(state: ReleaseState, { resource }: Observation): ReleaseState {
  return state.failure
    ? { ...state, failure: { ...state.failure, next: nextStepFor(state, resource.removal) } }
    : state;
}
