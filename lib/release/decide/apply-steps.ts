import type { Command } from '../commands.ts';
import { entriesOf, type Situation } from '../observation.ts';
import { markFor } from '../ownership.ts';
import { droppedObjects } from '../plan.ts';
import type { ApplyRollout } from '../state.ts';
import { deadlineOf } from '../steps.ts';
import { gate } from './gate.ts';
import { runHooks } from './hooks.ts';
import { contentsOf, nextStep, waitFor } from './progress.ts';
import { isSliceOver } from './time-slice.ts';

// The place is kept after each batch, so that a long run of one kind can outlast an invocation.
const maxBatch = 64;

/** The steps of an install, an upgrade or a rollback. */
export function applyStep(situation: Situation, rollout: ApplyRollout): Command {
  switch (rollout.step) {
    case 'apply':
      return applyObjects(situation, rollout);
    case 'prune':
      return prune(situation, rollout);
    case 'wait':
      return waitUntilReady(situation, rollout);
    case 'finish':
      return finish(situation, rollout);
    default:
      return runHooks(situation, rollout);
  }
}

/** As Helm does, it sends one kind after another and goes on past a refused object, since a later one may be the mend. */
function applyObjects(situation: Situation, rollout: ApplyRollout): Command {
  const { objects } = contentsOf(situation, rollout);
  const { sent = [], refusals = [] } = situation.observed.step;
  const { cursor = 0, refused = [] } = rollout;
  const next = Array.from(objects.slice(cursor, cursor + maxBatch), (_, index) => cursor + index);
  // What was refused comes last, or objects that hang would use up every pass's time. One refusal is verdict enough then.
  const isRetryOver = refusals.length > 0 && isSliceOver(situation);
  const again = isRetryOver ? [] : refused.filter((position) => !sent.includes(position)).slice(0, maxBatch);
  const unsent = next.length > 0 ? next : again;
  const kindAt = (position = 0): string | undefined => objects[position]?.kind;
  const end = unsent.findIndex((position) => kindAt(position) !== kindAt(unsent[0]));
  if (unsent.length > 0) return { do: 'apply-objects', rollout, positions: end < 0 ? unsent : unsent.slice(0, end) };

  const fault = refusals.find(({ kind }) => kind === 'Permanent') ?? refusals[0];
  return fault ? { do: 'fail', fault } : nextStep(rollout);
}

/** Deletes what any revision since the last deployed one made and this one lacks. */
function prune(situation: Situation, rollout: ApplyRollout): Command {
  const { state, observed } = situation;
  const objects = observed.step.isDone
    ? []
    : droppedObjects(state.inventory, contentsOf(situation, rollout), rollout.crds);
  return objects.length > 0 ? gate(situation, rollout, { of: 'pruned', objects }) : nextStep(rollout);
}

function waitUntilReady(situation: Situation, rollout: ApplyRollout): Command {
  const { isDone, waitingFor } = situation.observed.step;
  if (!rollout.policy.wait || isDone) return nextStep(rollout);
  const since = rollout.stepStartedAt;
  const deadline = deadlineOf(rollout, since);
  if (waitingFor) return waitFor(situation, rollout, { for: waitingFor, since, deadline });
  return { do: 'check-ready', rollout, isOverdue: situation.now >= deadline };
}

function finish(situation: Situation, rollout: ApplyRollout): Command {
  if (!situation.observed.history?.isWhole) return { do: 'read-history' };
  const mark = markFor(situation, rollout.revision);
  return {
    do: 'mark-deployed',
    rollout,
    // From here on the release is this resource's, unless this only undid its attempt to take the release over.
    mark: rollout.action === 'rollback' ? mark : { ...mark, isTakeover: undefined },
    supersede: deployedBefore(situation, rollout.revision),
  };
}

export function deployedBefore(situation: Situation, revision = 0): number[] {
  return entriesOf(situation).flatMap(({ number, status }) =>
    number < revision && status === 'deployed' ? number : [],
  );
}
