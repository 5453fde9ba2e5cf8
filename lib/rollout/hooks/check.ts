import { ReleaseError } from '../../failures/failure.ts';
import { diagnose } from '../../kube/diagnose.ts';
import { completionOf } from '../../kube/readiness.ts';
import { hasTtl, readEnding, removalOf } from '../../kube/vanished-job.ts';
import { sightingOf } from '../../records/sightings.ts';
import type { Awaiting, HookAt } from '../../release/commands.ts';
import { describeObject, identityOf, type KubeObject } from '../../release/object.ts';
import type { AbandonedHook } from '../../release/observation.ts';
import { formatDuration } from '../../util/duration.ts';
import type { RolloutContext } from '../context.ts';
import { checkFor, judgeByChecks } from '../objects/custom-checks.ts';
import type { Placed } from '../objects/place.ts';
import { hookAt, hookObjects, runsToCompletion } from './objects.ts';

type HookOutcome =
  | { state: 'succeeded' }
  | {
      state: 'running' | 'failed';
      placed: Placed;
      live?: KubeObject;
      /** Reads the Pods, and with `logs` the end of their log. */
      explain(logs: boolean): Promise<{ text: string; neverStarted: boolean }>;
    };

/** Resolves with the hook's object while it runs. It fails with the end of the log if the hook has failed or is overdue. */
export async function checkHook(context: RolloutContext, at: HookAt, isOverdue: boolean): Promise<Awaiting> {
  context.seen.hook = undefined;
  const outcome = await hookOutcome(context, at);
  if (outcome.state === 'succeeded') return {};
  const subject = `${at.event} hook ${describeObject(outcome.placed.ref)}`;
  if (outcome.state === 'running' && !isOverdue) {
    context.seen.hook = sightingOf(outcome.placed, outcome.live, true);
    return { waitingFor: subject, isFollowed: !checkFor(at.rollout.policy, outcome.placed.ref) };
  }
  const fault =
    outcome.state === 'failed' ? 'failed' : `did not finish within ${formatDuration(at.rollout.policy.timeoutMs)}`;
  const { text } = await outcome.explain(true);
  throw new ReleaseError('Unhealthy', `${subject} ${fault}: ${text}`, { object: outcome.placed.ref });
}

export async function checkAbandonedHook(context: RolloutContext, at: HookAt): Promise<AbandonedHook> {
  const outcome = await hookOutcome(context, at);
  if (outcome.state !== 'running') return { phase: outcome.state === 'succeeded' ? 'Succeeded' : 'Failed' };
  const subject = `${at.event} hook ${describeObject(outcome.placed.ref)} of an abandoned rollout`;
  const { neverStarted } = await outcome.explain(false);
  return { phase: 'Running', waitingFor: context.secrets.mask(subject), hasStarted: !neverStarted };
}

async function hookOutcome(context: RolloutContext, at: HookAt): Promise<HookOutcome> {
  const objects = await hookObjects(context, await hookAt(context, at), { ...at, unserved: 'skip' });
  const { policy } = at.rollout;
  for (const placed of objects.filter(({ ref }) => runsToCompletion(ref) || checkFor(policy, ref))) {
    const live = await context.kube.get(placed.address);
    const uid = at.rollout.hook?.uids?.[identityOf(placed.ref)];
    if (!live) {
      const fault = await faultOfVanished(context, placed, uid);
      if (fault)
        return { state: 'failed', placed, explain: () => Promise.resolve({ text: fault, neverStarted: false }) };
      continue;
    }
    const custom = (await judgeByChecks(policy, [live], context.signal)).get(live);
    const { state, message } = custom ?? completionOf(live);
    if (state === 'ready') continue;
    const explain = async (logs: boolean): Promise<{ text: string; neverStarted: boolean }> => {
      const { text, neverStarted } = await diagnose(context.kube, live, { logs });
      return {
        text: [state === 'failed' || custom || !text ? message : '', text].filter(Boolean).join('; '),
        neverStarted,
      };
    };
    return { state: state === 'failed' ? 'failed' : 'running', placed, live, explain };
  }
  return { state: 'succeeded' };
}

/** What follows a hook relies on it, so one that is gone has succeeded only if its Events say so. */
async function faultOfVanished(
  { kube }: RolloutContext,
  { ref, object }: Placed,
  uid = '',
): Promise<string | undefined> {
  const deleted = `${describeObject(ref)} was deleted before it finished`;
  if (ref.kind !== 'Job') return deleted;
  const ending = await readEnding(kube, ref, { uid }, hasTtl(object));
  if (ending.state === 'complete') return undefined;
  if (ending.state === 'failed') return `${ending.cause}; ${removalOf(object)}`;
  return ending.state === 'unknown' && hasTtl(object)
    ? 'it is gone, and no Event says how it ended. A longer ttlSecondsAfterFinished would let helmq see that'
    : deleted;
}
