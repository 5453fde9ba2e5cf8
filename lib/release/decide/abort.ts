import type { Command } from '../commands.ts';
import { hasFailedHook, isDeletedAt } from '../hooks.ts';
import { entryOf, type Situation } from '../observation.ts';
import { isApplying, isPending, type Rollout } from '../state.ts';
import { deadlineOf } from '../steps.ts';
import { gate } from './gate.ts';
import { deleteHooks, hooksOf } from './hooks.ts';
import { endTests, readContents, waitFor } from './progress.ts';
import { save } from './report.ts';

/** Turns a rollout that is no longer wanted towards its `abort` step, once any hook that is running has ended. */
export function abandon(situation: Situation, rollout: Rollout, reason: string): Command {
  const { event = '', index = 0, phase, since = '' } = rollout.hook ?? {};
  const hook = phase === 'running' || phase === 'creating' ? hooksOf(situation, rollout, event)[index] : undefined;
  if (!hook) return { do: 'abandon-rollout', reason };

  const { position } = hook;
  const seen = situation.observed.step.abandonedHook;
  if (!seen) return { do: 'check-abandoned-hook', rollout, event, position };
  if (seen.phase !== 'Running') return { do: 'abandon-rollout', reason, ended: { position, phase: seen.phase } };
  const deadline = deadlineOf(rollout, since);
  if (situation.now >= deadline) return { do: 'abandon-rollout', reason };
  if (seen.hasStarted) return waitFor(situation, rollout, { for: seen.waitingFor, since, deadline });
  // It has done nothing that could be cut short, and must not start once the next revision is under way.
  return deleteHooks(situation, rollout, event, [hook]) ?? { do: 'abandon-rollout', reason };
}

/** Ends a rollout that failed or was abandoned. The cause is saved first, and nothing here touches it. */
export function abort(situation: Situation, rollout: Rollout): Command {
  const { saved, step, isDismantling } = situation.observed;
  if (saved.rollout?.id !== rollout.id || saved.rollout.step !== 'abort') return save(situation);
  const cleaning = step.isCleanUpSkipped || isDismantling ? undefined : cleanUp(situation, rollout);
  if (cleaning) return cleaning;
  if (rollout.action === 'test' && hasFailedHook(rollout)) return endTests(situation, rollout, false);
  return { do: 'mark-aborted', rollout };
}

function cleanUp(situation: Situation, rollout: Rollout): Command | undefined {
  const entry = entryOf(situation, rollout.revision);
  // A revision that is no longer pending has been cleaned up after, or has been deployed after all.
  if (!entry || (isApplying(rollout) && !isPending(entry.status))) return undefined;
  const { event = '', index = -1 } = rollout.hook ?? {};
  const ended = hooksOf(situation, rollout, event).filter((hook, place) => {
    const phase = place <= index && rollout.hookRuns[hook.position]?.phase;
    return phase && isDeletedAt(hook, phase === 'Succeeded' ? 'hook-succeeded' : 'hook-failed');
  });
  const added = isApplying(rollout) && !situation.observed.step.isDone ? rollout.added : [];
  return (
    readContents(situation, rollout) ??
    deleteHooks(situation, rollout, event, ended) ??
    (added.length > 0 ? gate(situation, rollout, { of: 'added', objects: added }) : undefined)
  );
}
