import { ReleaseError } from '../../failures/failure.ts';
import { diagnose } from '../../kube/diagnose.ts';
import { completionOf, healthOf } from '../../kube/health.ts';
import { formatDuration } from '../../util/duration.ts';
import { describeObject, type KubeObject, type ObjectRef } from '../../release/object.ts';
import type { ApplyRollout, UninstallRollout } from '../../release/state.ts';
import { forEachObject } from '../batches.ts';
import type { RolloutContext, StepResult } from '../context.ts';
import { runsToCompletion } from '../hooks.ts';
import { loadRevision, objectsOf } from '../objects.ts';
import type { Placed } from '../place.ts';
import { findRemovable } from '../remove.ts';

interface Unready {
  ref: ObjectRef;
  failed: boolean;
  message: string;
  live?: KubeObject;
}

const objectsExplained = 3;

// The looks of one pass come moments apart, and each pass places its objects anew.
const seenReady = new WeakSet<Placed>();

/** Looks once at every object that this pass has not yet seen ready. */
export async function waitUntilReady(context: RolloutContext, rollout: ApplyRollout): Promise<StepResult> {
  const { wait, waitForJobs, timeoutMs } = rollout.policy;
  if (!wait) return undefined;
  const { release } = await loadRevision(context, rollout.revision);
  const all = await objectsOf(context, release, 'refuse');
  const objects = all.filter((placed) => !hasNoStatus(placed.ref) && !seenReady.has(placed));
  const looks = await forEachObject(objects, (placed) => lookAt(context, placed, waitForJobs));
  for (const [index, placed] of objects.entries()) if (!looks[index]) seenReady.add(placed);
  const unready = looks.filter((look) => look !== undefined);
  const [first] = unready;
  if (!first) return undefined;

  const failed = unready.filter((look) => look.failed);
  const deadline = Date.parse(rollout.stepStartedAt) + timeoutMs;
  if (failed.length === 0 && Date.now() < deadline) {
    const others = unready.length > 1 ? ` and ${unready.length - 1} more` : '';
    return { for: `${describeObject(first.ref)}${others}`, since: rollout.stepStartedAt, deadline };
  }
  const culprits = failed.length > 0 ? failed : unready;
  const fault = failed.length > 0 ? 'failed' : `was not ready within ${formatDuration(timeoutMs)}`;
  const explained = await forEachObject(culprits.slice(0, objectsExplained), async ({ ref, message, live }) => {
    const why = live && (await diagnose(context.kube, live, { logs: true })).text;
    return `${describeObject(ref)} ${fault}: ${[message, why].filter(Boolean).join('; ')}`;
  });
  const rest =
    culprits.length > objectsExplained ? [`${culprits.length - objectsExplained} more objects likewise`] : [];
  throw new ReleaseError('Unhealthy', [...explained, ...rest].join('\n'), { object: culprits[0]?.ref });
}

/** Ready as soon as it is applied, so not worth a request. */
function hasNoStatus({ apiVersion, kind }: ObjectRef): boolean {
  if (apiVersion.startsWith('rbac.authorization.k8s.io/')) return true;
  return apiVersion === 'v1' && ['ConfigMap', 'Secret', 'ServiceAccount'].includes(kind);
}

async function lookAt(
  { kube }: RolloutContext,
  { ref, address }: Placed,
  waitForJobs: boolean,
): Promise<Unready | undefined> {
  const live = await kube.get(address);
  if (!live) return { ref, failed: false, message: 'it does not exist' };
  const judge = waitForJobs && ref.kind === 'Job' && runsToCompletion(ref) ? completionOf : healthOf;
  const { state, message } = judge(live, Date.now());
  return state === 'ready' ? undefined : { ref, failed: state === 'failed', message, live };
}

export async function waitUntilGone(context: RolloutContext, rollout: UninstallRollout): Promise<StepResult> {
  const { wait, timeoutMs } = rollout.policy;
  // A namespace's deletion waits for the resource in turn, and may be the release's own object.
  if (!wait || context.dismantling) return undefined;
  const refs = context.state.inventory.map((ref) => ({ ref }));
  const found = await forEachObject(refs, ({ ref }) => findRemovable(context, ref));
  const index = found.findIndex(Boolean);
  const ref = refs[index]?.ref;
  if (!ref) return undefined;
  const deadline = Date.parse(rollout.stepStartedAt) + timeoutMs;
  if (Date.now() < deadline)
    return { for: `the deletion of ${describeObject(ref)}`, since: rollout.stepStartedAt, deadline };
  const finalizers = found[index]?.metadata.finalizers?.join(', ');
  const fault = `${describeObject(ref)} was not deleted within ${formatDuration(timeoutMs)}`;
  throw new ReleaseError('Unhealthy', finalizers ? `${fault}: it has the finalizers ${finalizers}` : fault, {
    object: ref,
  });
}
