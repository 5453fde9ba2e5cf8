import { formatDuration } from '../../util/duration.ts';
import type { Command } from '../commands.ts';
import { hookEvent, type HookInfo, hooksFor, isDeletedAt, type Positioned } from '../hooks.ts';
import type { Situation } from '../observation.ts';
import type { HookProgress, Rollout } from '../state.ts';
import { deadlineOf } from '../steps.ts';
import { gate } from './gate.ts';
import { contentsOf, nextStep, saveProgress, waitFor } from './progress.ts';

type Hook = Positioned<HookInfo>;

export function hooksOf(situation: Situation, rollout: Rollout, event: string): Hook[] {
  return situation.observed.isDismantling ? [] : hooksFor(contentsOf(situation, rollout).hooks, event, rollout);
}

/** Runs the hooks of the step's event one after another, each exactly once, and then deletes those that ask for it. */
export function runHooks(situation: Situation, rollout: Rollout): Command {
  const event = hookEvent(rollout);
  const hooks = hooksOf(situation, rollout, event);
  const goTo = (index: number): Command => {
    return { do: 'go-to-hook', event, index, phase: index < hooks.length ? 'clearing' : 'tidying' };
  };
  if (hooks.length === 0) return nextStep(rollout);
  const progress = rollout.hook;
  if (!progress) return goTo(0);

  const hook = hooks[progress.index];
  if (!hook) {
    const finished = hooks.filter((each) => isDeletedAt(each, 'hook-succeeded')).reverse();
    // Once a hook's object is gone, only the saved progress can say that it ran.
    return saveProgress(situation, rollout) ?? clear(situation, rollout, progress, finished) ?? nextStep(rollout);
  }
  return situation.observed.step.isDone ? goTo(progress.index + 1) : runHook(situation, rollout, progress, hook);
}

function runHook(situation: Situation, rollout: Rollout, progress: HookProgress, hook: Hook): Command {
  const { event, index, phase, since } = progress;
  const { position } = hook;
  if (phase === 'clearing') {
    const replaced = isDeletedAt(hook, 'before-hook-creation') ? [hook] : [];
    const start: Command = { do: 'go-to-hook', event, index, phase: 'creating', position };
    return clear(situation, rollout, progress, replaced) ?? start;
  }
  // The intent is saved first. Whatever is found under the hook's name afterwards is this run, and is not made again.
  if (phase === 'creating') return saveProgress(situation, rollout) ?? { do: 'create-hook', rollout, event, position };

  const { waitingFor } = situation.observed.step;
  const deadline = deadlineOf(rollout, since);
  if (waitingFor) return waitFor(situation, rollout, { for: waitingFor, since, deadline });
  return { do: 'check-hook', rollout, event, position, isOverdue: situation.now >= deadline };
}

/** Deletes hooks' objects and waits until they are gone. Undefined once they are. */
function clear(
  situation: Situation,
  rollout: Rollout,
  { event, since }: HookProgress,
  hooks: Hook[],
): Command | undefined {
  const deleting = deleteHooks(situation, rollout, event, hooks);
  const lingering = situation.observed.step.hookObject?.found;
  if (deleting || !lingering) return deleting;
  const deadline = deadlineOf(rollout, since);
  const subject = `${event} hook ${lingering.text}`;
  if (situation.now < deadline)
    return waitFor(situation, rollout, { for: `the deletion of ${subject}`, since, deadline });
  const cause = `${subject} was not deleted within ${formatDuration(rollout.policy.timeoutMs)}`;
  return { do: 'fail', fault: { kind: 'Unhealthy', step: rollout.step, cause, object: lingering.object } };
}

/** Deletes those of the hooks' objects that exist. Undefined once that has been asked for. */
export function deleteHooks(situation: Situation, rollout: Rollout, event: string, hooks: Hook[]): Command | undefined {
  if (hooks.length === 0) return undefined;
  const { hookObject } = situation.observed.step;
  const which = { rollout, event, positions: hooks.map(({ position }) => position) };
  if (!hookObject) return { do: 'find-hook-objects', ...which };
  if (!hookObject.found || hookObject.wasDeleted) return undefined;
  // What is about to go may be the only trace of an earlier hook with the same name.
  return saveProgress(situation, rollout) ?? gate(situation, rollout, { of: 'hooks', ...which });
}
