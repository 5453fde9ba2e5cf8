import type { Command, CommandName, Outcome } from '../commands.ts';
import { stepOf } from '../commands.ts';
import type { Pass, Situation } from '../observation.ts';
import { claimTransitions } from './claim.ts';
import { draftTransitions } from './draft.ts';
import { afterFailedCommand, failureTransitions } from './failures.ts';
import { historyTransitions } from './history.ts';
import { inputTransitions } from './inputs.ts';
import { objectTransitions } from './objects.ts';
import { passTransitions } from './pass.ts';
import { rolloutTransitions } from './rollout.ts';
import { stepTransitions } from './steps.ts';
import type { Change, Transitions } from './transition.ts';
import { orderTransitions } from './orders.ts';

const transitions: Transitions = {
  ...passTransitions,
  ...orderTransitions,
  ...inputTransitions,
  ...claimTransitions,
  ...historyTransitions,
  ...draftTransitions,
  ...rolloutTransitions,
  ...stepTransitions,
  ...objectTransitions,
  ...failureTransitions,
};

export const commandNames = Object.keys(transitions) as CommandName[];

/** After any other command, the gate reads the claim and the history again before it lets anything be deleted. */
const keepsProofsFresh = new Set<CommandName>([
  'read-claim',
  'take-claim',
  'read-history',
  'decode-revisions',
  'summarise-revisions',
  'save',
]);

const writes = new Set<CommandName>(['store-revision', 'apply-objects', 'create-hook', 'delete']);

/** The pass after a command. It is pure, and every change to a release's state goes through it. */
export function apply(pass: Pass, command: Command, outcome: Outcome, now: number): Pass {
  const { state, observed } = changeFor({ state: pass.state, observed: pass.observed, now }, command, outcome);
  return {
    state: state ? { ...pass.state, ...state } : pass.state,
    observed: {
      ...pass.observed,
      fresh: keepsProofsFresh.has(command.do) ? pass.observed.fresh : {},
      hasWritten: pass.observed.hasWritten || writes.has(command.do),
      commandCount: pass.observed.commandCount + 1,
      ...observed,
    },
  };
}

function changeFor(before: Situation, command: Command, outcome: Outcome): Change {
  if ('fault' in outcome) return afterFailedCommand(before, command, outcome.fault);
  if ('interruptedBy' in outcome) {
    return { observed: { interruption: { by: outcome.interruptedBy, step: stepOf(command, before) ?? 'spec' } } };
  }
  const transition = transitions[command.do] as (before: Situation, command: Command, result: unknown) => Change;
  return transition(before, command, outcome.result);
}
