import { ReleaseError } from '../../failures/failure.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { untilServed } from '../../kube/served.ts';
import { formatDuration, timestamp } from '../../util/duration.ts';
import { describeObject, identityOf } from '../../release/object.ts';
import type { HookProgress, Rollout } from '../../release/state.ts';
import { forEachObject } from '../batches.ts';
import type { RolloutContext, StepResult, Waiting } from '../context.ts';
import { hookOutcome } from '../hook-outcome.ts';
import { deleteHooks, hookObjects, hooksFor, isDeletedAt, type PlannedHook } from '../hooks.ts';
import { objectsOf, storedRevision } from '../objects.ts';
import type { Placed } from '../place.ts';
import { hookEvent } from '../plan.ts';
import { send } from '../send.ts';

/** Runs the hooks of the step's event one after another, each exactly once, and then deletes those that ask for it. */
export async function runHooks(context: RolloutContext, rollout: Rollout): Promise<StepResult> {
  const revision = context.dismantling ? undefined : await storedRevision(context, rollout);
  const event = hookEvent(rollout);
  const hooks = revision ? hooksFor(revision.release, event, rollout) : [];
  if (!revision || hooks.length === 0) return undefined;
  // A hook's log may print any Secret of the release.
  await objectsOf(context, revision.release, 'any-version');

  const at = (index: number): HookProgress => ({
    event,
    index,
    phase: index < hooks.length ? 'clearing' : 'tidying',
    since: timestamp(),
  });
  rollout.hook ??= at(0);
  for (const hook of hooks.slice(rollout.hook.index)) {
    const waiting = await runHook(context, rollout, hook, rollout.hook);
    if (waiting) return waiting;
    rollout.hook = at(rollout.hook.index + 1);
  }

  // Once a hook's object is gone, only the record can say that it ran.
  await context.save();
  const finished = hooks.filter((hook) => isDeletedAt(hook, 'hook-succeeded')).reverse();
  const lingering = await deleteHooks(context, finished, rollout, event);
  return lingering && awaitDeletion(rollout, rollout.hook, lingering);
}

async function runHook(
  context: RolloutContext,
  rollout: Rollout,
  hook: PlannedHook,
  progress: HookProgress,
): Promise<StepResult> {
  const { event } = progress;
  const objects = await hookObjects(context, hook, { rollout, event, unserved: 'refuse' });

  if (progress.phase === 'clearing') {
    const replaces = isDeletedAt(hook, 'before-hook-creation');
    const old = replaces ? await forEachObject(objects, ({ address }) => context.kube.getMetadata(address)) : [];
    if (old.some(Boolean)) {
      // What is about to go may be the only trace of an earlier hook with the same name.
      await context.save();
      const lingering = await deleteHooks(context, [hook], rollout, event);
      if (lingering) return awaitDeletion(rollout, progress, lingering);
    }
    Object.assign(progress, { phase: 'creating', since: timestamp() });
    rollout.hookRuns[hook.position] = { started_at: progress.since, phase: 'Running' };
    await context.save();
  }

  if (progress.phase === 'creating') {
    const created = await forEachObject(objects, (placed) => send(context, rollout, placed)).catch((error: unknown) => {
      const { kind, message, object } = asReleaseError(error);
      throw new ReleaseError(kind, `${event} hook ${hook.path}: ${message}`, { object });
    });
    progress.uids = Object.fromEntries(
      objects.map(({ ref }, index) => [identityOf(ref), created[index]?.metadata.uid ?? '']),
    );
    progress.phase = 'running';
    // The next hook may be of a kind that this one defines.
    await untilServed(
      context.kube,
      objects.map(({ object }) => object),
    );
  }

  const outcome = await hookOutcome(context, objects, progress);
  const deadline = Date.parse(progress.since) + rollout.policy.timeoutMs;
  const isOver = outcome.state !== 'running' || Date.now() >= deadline;
  if (isOver) {
    const phase = outcome.state === 'succeeded' ? 'Succeeded' : 'Failed';
    rollout.hookRuns[hook.position] = { started_at: progress.since, completed_at: timestamp(), phase };
  }
  if (outcome.state === 'succeeded') return undefined;
  const subject = `${event} hook ${describeObject(outcome.placed.ref)}`;
  if (!isOver) return { for: subject, since: progress.since, deadline };
  const fault =
    outcome.state === 'failed' ? 'failed' : `did not finish within ${formatDuration(rollout.policy.timeoutMs)}`;
  const { text } = await outcome.explain(true);
  throw new ReleaseError('Unhealthy', `${subject} ${fault}: ${text}`, { object: outcome.placed.ref });
}

function awaitDeletion(rollout: Rollout, { event, since }: HookProgress, { ref }: Placed): Waiting {
  const { timeoutMs } = rollout.policy;
  const deadline = Date.parse(since) + timeoutMs;
  const subject = `${event} hook ${describeObject(ref)}`;
  if (Date.now() < deadline) return { for: `the deletion of ${subject}`, since, deadline };
  throw new ReleaseError('Unhealthy', `${subject} was not deleted within ${formatDuration(timeoutMs)}`, {
    object: ref,
  });
}
