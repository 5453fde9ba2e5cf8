import { ReleaseError } from '../../failures/failure.ts';
import { diagnose } from '../../kube/diagnose.ts';
import { ignoring } from '../../kube/error.ts';
import {
  completionOf,
  failed,
  type Readiness,
  readinessOf,
  isPaused,
  progressing,
  ready,
} from '../../kube/readiness.ts';
import { hasLegacyRule, legacyReadinessOf, selectedBy } from '../../kube/legacy-readiness.ts';
import { findCondition, groupKindOf } from '../../kube/status-fields.ts';
import { endingOf, eventsOfJob, hasTtl, removalOf } from '../../kube/vanished-job.ts';
import { isMetadataEnough } from '../../records/sightings.ts';
import type { Awaiting } from '../../release/commands.ts';
import { describeObject, type KubeObject, type ObjectRef } from '../../release/object.ts';
import type { ApplyPolicy } from '../../release/spec.ts';
import type { ApplyRollout, Rollout } from '../../release/state.ts';
import { formatDuration } from '../../util/duration.ts';
import type { RolloutContext } from '../context.ts';
import { findRemovable } from '../delete.ts';
import { forEachObject } from './batches.ts';
import { checkFor, judgeByChecks } from './custom-checks.ts';
import { loadRevision, objectsOf } from './manifest.ts';
import type { Placed } from './place.ts';
import { readLive } from './seen.ts';

interface Unready {
  ref: ObjectRef;
  failed: boolean;
  message: string;
  live?: KubeObject;
  /** The watcher's summary of the object changes when its readiness does. */
  isFollowed: boolean;
}

/** What one look at a revision's objects goes by. */
interface Look {
  policy: ApplyPolicy;
  /** When the revision was stored, on the server's clock. */
  storedAt: string;
  /** The wait is so young that a Job's first Event may still be on its way. */
  isEarly: boolean;
  /** What the resource's own expressions say of the live objects that they cover. */
  custom: Map<KubeObject, Readiness>;
}

const objectsExplained = 3;
const eventLagMs = 10_000;

/**
 * Looks once at every object that this pass has not yet seen ready, and resolves with what is still awaited. It fails
 * with the Pods' own reasons if an object has failed, or if one is not ready when the wait is overdue.
 */
export async function checkReady(
  context: RolloutContext,
  rollout: ApplyRollout,
  isOverdue: boolean,
): Promise<Awaiting> {
  const { policy } = rollout;
  const { seenReady } = context;
  const { release, metadata } = await loadRevision(context, rollout.revision);
  const all = await objectsOf(context, release, 'refuse');
  const objects = all.filter((placed) => isAwaited(placed, policy) && !seenReady.has(placed));
  const isEarly = !isOverdue && Date.now() - Date.parse(rollout.stepStartedAt) < eventLagMs;
  const storedAt = metadata.creationTimestamp ?? rollout.startedAt;
  const read = await forEachObject(objects, async (placed) => ({ ...placed, live: await readLive(context, placed) }));
  const present = read.flatMap(({ live }) => live ?? []);
  const look = { policy, storedAt, isEarly, custom: await judgeByChecks(policy, present, context.signal) };
  const looks = await forEachObject(read, (placed) => lookAt(context, placed, look));
  for (const [index, placed] of objects.entries()) if (!looks[index]) seenReady.add(placed);
  const unready = looks.filter((look) => look !== undefined);
  const [first] = unready;
  if (!first) return {};

  const failures = unready.filter((look) => look.failed);
  if (failures.length === 0 && !isOverdue) {
    const waitingFor = `${describeObject(first.ref)}${unready.length > 1 ? ` and ${unready.length - 1} more` : ''}`;
    return { waitingFor, isFollowed: !policy.legacyWait && unready.every(({ isFollowed }) => isFollowed) };
  }
  const culprits = failures.length > 0 ? failures : unready;
  const fault = failures.length > 0 ? 'failed' : `was not ready within ${formatDuration(policy.timeoutMs)}`;
  const explained = await forEachObject(culprits.slice(0, objectsExplained), async ({ ref, message, live }) => {
    const why = live && (await diagnose(context.kube, live, { logs: true })).text;
    return `${describeObject(ref)} ${fault}: ${[message, why].filter(Boolean).join('; ')}`;
  });
  const rest =
    culprits.length > objectsExplained ? [`${culprits.length - objectsExplained} more objects likewise`] : [];
  throw new ReleaseError('Unhealthy', [...explained, ...rest].join('\n'), { object: culprits[0]?.ref });
}

function isAwaited({ object, ref }: Placed, policy: ApplyPolicy): boolean {
  if (policy.legacyWait) return hasLegacyRule(object, policy.waitForJobs);
  return (!hasNoStatus(ref) || checkFor(policy, ref) !== undefined) && !isPaused(object);
}

/** Ready as soon as it is applied, so not worth a request. */
function hasNoStatus({ apiVersion, kind }: ObjectRef): boolean {
  if (apiVersion.startsWith('rbac.authorization.k8s.io/')) return true;
  return apiVersion === 'v1' && ['ConfigMap', 'Secret', 'ServiceAccount'].includes(kind);
}

async function lookAt(
  context: RolloutContext,
  { live, ...placed }: Placed & { live?: KubeObject },
  look: Look,
): Promise<Unready | undefined> {
  const custom = live && look.custom.get(live);
  const { state, message } =
    custom ?? (await (live ? judgeLive(context, live, look.policy) : judgeMissing(context, placed, look)));
  // A missing Job is judged by its Events, a Pod that cannot be scheduled by the time, and the watcher knows no CEL.
  const isFollowed =
    live !== undefined && !custom && !isMetadataEnough(placed.type) && !findCondition(live, 'PodScheduled', 'False');
  return state === 'ready' ? undefined : { ref: placed.ref, failed: state === 'failed', message, live, isFollowed };
}

async function judgeLive({ kube }: RolloutContext, live: KubeObject, policy: ApplyPolicy): Promise<Readiness> {
  if (!policy.legacyWait)
    return policy.waitForJobs && groupKindOf(live) === 'batch/Job' ? completionOf(live) : readinessOf(live, Date.now());
  const others = selectedBy(live);
  if (!others) return legacyReadinessOf(live, []);
  const { type, labelSelector } = others;
  return legacyReadinessOf(live, await kube.list({ type, namespace: live.metadata.namespace }, { labelSelector }));
}

/** A Job is judged by its Events whatever its manifest says, since an admission webhook may have given it a TTL. */
async function judgeMissing({ kube }: RolloutContext, { object, ref }: Placed, look: Look): Promise<Readiness> {
  const missing = progressing('it does not exist');
  if (groupKindOf(object) !== 'batch/Job') return missing;
  const found = await eventsOfJob(kube, ref).catch(ignoring(403));
  const ending = endingOf(found ?? [], { since: look.storedAt });
  if (ending.state === 'complete') return ready();
  if (ending.state === 'failed') return failed(`${ending.cause}; ${removalOf(object)}`);
  if (!hasTtl(object)) return missing;
  // The Event of its end may be late, so this fails only at the timeout.
  if (ending.state === 'unfinished' && look.policy.waitForJobs) return progressing('it was deleted before it finished');
  // An earlier pass would have failed on seeing it fail. Flux too takes a Job with a TTL that is gone as done.
  return found && ending.state === 'unknown' && look.isEarly ? missing : ready();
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
