import { ReleaseError } from '../../failures/failure.ts';
import { diagnose } from '../../kube/diagnose.ts';
import { completionOf, healthOf } from '../../kube/health.ts';
import { describeObject, type KubeObject, type ObjectRef } from '../../release/object.ts';
import type { ApplyRollout, Rollout } from '../../release/state.ts';
import { formatDuration } from '../../util/duration.ts';
import type { RolloutContext } from '../context.ts';
import { findRemovable } from '../delete.ts';
import { runsToCompletion } from '../hooks/objects.ts';
import { forEachObject } from './batches.ts';
import { loadRevision, objectsOf } from './manifest.ts';
import type { Placed } from './place.ts';

interface Unready {
  ref: ObjectRef;
  failed: boolean;
  message: string;
  live?: KubeObject;
}

const objectsExplained = 3;

/**
 * Looks once at every object that this pass has not yet seen ready, and resolves with what is still awaited. It fails
 * with the Pods' own reasons if an object has failed, or if one is not ready when the wait is overdue.
 */
export async function checkReady(
  context: RolloutContext,
  rollout: ApplyRollout,
  isOverdue: boolean,
): Promise<string | undefined> {
  const { waitForJobs, timeoutMs } = rollout.policy;
  const { seenReady } = context;
  const { release } = await loadRevision(context, rollout.revision);
  const all = await objectsOf(context, release, 'refuse');
  const objects = all.filter((placed) => !hasNoStatus(placed.ref) && !seenReady.has(placed));
  const looks = await forEachObject(objects, (placed) => lookAt(context, placed, waitForJobs));
  for (const [index, placed] of objects.entries()) if (!looks[index]) seenReady.add(placed);
  const unready = looks.filter((look) => look !== undefined);
  const [first] = unready;
  if (!first) return undefined;

  const failed = unready.filter((look) => look.failed);
  if (failed.length === 0 && !isOverdue) {
    return `${describeObject(first.ref)}${unready.length > 1 ? ` and ${unready.length - 1} more` : ''}`;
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

/** Resolves with what is still awaited of an uninstall's deletions, and fails with its finalizers if that is overdue. */
export async function checkGone(
  context: RolloutContext,
  { policy: { timeoutMs } }: Rollout,
  objects: ObjectRef[],
  isOverdue: boolean,
): Promise<string | undefined> {
  const found = await forEachObject(
    objects.map((ref) => ({ ref })),
    ({ ref }) => findRemovable(context, ref),
  );
  const index = found.findIndex(Boolean);
  const ref = objects[index];
  if (!ref) return undefined;
  if (!isOverdue) return `the deletion of ${describeObject(ref)}`;
  const finalizers = found[index]?.metadata.finalizers?.join(', ');
  const fault = `${describeObject(ref)} was not deleted within ${formatDuration(timeoutMs)}`;
  throw new ReleaseError('Unhealthy', finalizers ? `${fault}: it has the finalizers ${finalizers}` : fault, {
    object: ref,
  });
}
