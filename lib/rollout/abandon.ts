import { timestamp } from '../util/duration.ts';
import { describeObject } from '../release/object.ts';
import { isApplying, type Rollout } from '../release/state.ts';
import type { RolloutContext, StepResult } from './context.ts';
import { hookOutcome } from './hook-outcome.ts';
import { deleteHooks, hookObjects, hooksFor } from './hooks.ts';
import { storedRevision } from './objects.ts';
import { aborted } from './plan.ts';

/** Turns a rollout that is no longer wanted towards its `abort` step, once any hook that is running has ended. */
export async function abandon(context: RolloutContext, rollout: Rollout, reason: string): Promise<StepResult> {
  if (rollout.step === 'abort') return undefined;
  const waiting = context.dismantling ? undefined : await runningHook(context, rollout);
  if (waiting) return waiting;
  // Its objects may be just what the next revision wants.
  context.state.rollout = aborted(isApplying(rollout) ? { ...rollout, added: [] } : rollout, reason, Date.now());
  return undefined;
}

async function runningHook(context: RolloutContext, rollout: Rollout): Promise<StepResult> {
  const progress = rollout.hook;
  if (progress?.phase !== 'running' && progress?.phase !== 'creating') return undefined;
  const { event, index, since } = progress;
  const revision = await storedRevision(context, rollout);
  const hook = revision && hooksFor(revision.release, event, rollout)[index];
  if (!hook) return undefined;

  const outcome = await hookOutcome(
    context,
    await hookObjects(context, hook, { rollout, event, unserved: 'skip' }),
    progress,
  );
  const deadline = Date.parse(since) + rollout.policy.timeoutMs;
  if (outcome.state === 'running' && Date.now() < deadline) {
    const subject = `${event} hook ${describeObject(outcome.placed.ref)} of an abandoned rollout`;
    if (!(await outcome.explain(false)).neverStarted) return { for: subject, since, deadline };
    // It has done nothing that could be cut short, and must not start once the next revision is under way.
    await deleteHooks(context, [hook], rollout, event);
  }
  if (outcome.state !== 'running') {
    const phase = outcome.state === 'succeeded' ? 'Succeeded' : 'Failed';
    rollout.hookRuns[hook.position] = { started_at: since, completed_at: timestamp(), phase };
  }
  return undefined;
}
