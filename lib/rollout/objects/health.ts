import { diagnose } from '../../kube/diagnose.ts';
import { ignoring } from '../../kube/error.ts';
import { faultOfPod, hasPods, healthOf, workloadOf } from '../../kube/health.ts';
import { troubleOf } from '../../kube/pod-trouble.ts';
import { groupKindOf } from '../../kube/status-fields.ts';
import { pods } from '../../kube/types.ts';
import { hasTtl } from '../../kube/vanished-job.ts';
import { allPods, idOf, type Sighting, sightingOf, summaryOfFaults } from '../../records/sightings.ts';
import type { HealthFindings, Problem } from '../../release/health.ts';
import { describeObject, identityOf, type KubeObject } from '../../release/object.ts';
import { formatLabelSelector, type LabelSelector } from '../../release/selector.ts';
import { valueAt } from '../../util/json.ts';
import type { RolloutContext } from '../context.ts';
import { forEachObject } from './batches.ts';
import { loadRevision, objectsOf } from './manifest.ts';
import { expiryOf, withoutCrd } from './missing.ts';
import type { Placed } from './place.ts';
import { lastSeen, seenOf } from './seen.ts';

export interface HealthCheck {
  revision: number;
  /** What is still on its way has had its time, so its Events are worth reading. */
  isOverdue: boolean;
  /** A rollout is waiting for the objects. */
  isAwaited: boolean;
  /** The Jobs that earlier looks saw with a TTL. */
  expiring: string[];
}

interface Examined {
  sightings: Sighting[];
  problem?: Problem;
  isExpiring?: boolean;
}

/** Looks at every object of a revision, and at the Pods of a workload that is not healthy. Its texts are not masked yet. */
export async function checkHealth(context: RolloutContext, check: HealthCheck): Promise<HealthFindings> {
  const { seen } = context;
  seen.isPartial = true;
  const { release } = await loadRevision(context, check.revision);
  const objects = await objectsOf(context, release, 'any-version');
  const examined = await forEachObject(objects, (placed) => examine(context, placed, check));
  const unserved = withoutCrd(context, release, objects).map(({ ref: object }): Problem => ({
    object,
    state: 'failed',
    text: `${describeObject(object)} does not exist, nor does its CRD`,
  }));
  seen.sightings = examined.flatMap(({ sightings }) => sightings);
  seen.isPartial = unserved.length > 0;
  return {
    problems: [...examined.flatMap(({ problem }) => problem ?? []), ...unserved],
    expiring: objects.flatMap(({ ref }, index) => (examined[index]?.isExpiring ? identityOf(ref) : [])),
  };
}

async function examine(context: RolloutContext, placed: Placed, check: HealthCheck): Promise<Examined> {
  const { ref: object, isGenerated } = placed;
  const live = await lastSeen(context, placed);
  const { content, isRepaired } = seenOf(context, placed) ?? {};
  const sightings = [{ ...sightingOf(placed, live, check.isAwaited), content, isRepaired }];
  if (!live) {
    const expiry = await expiryOf(context, placed, check.expiring);
    // The Helm CLI lets the server make up a generated name, and does not store it.
    if (expiry === 'finished' || isGenerated) return { sightings: [], isExpiring: expiry !== undefined };
    const problem: Problem = { object, state: 'failed', text: `${describeObject(object)} does not exist` };
    return { sightings, problem, isExpiring: expiry !== undefined };
  }

  const isJob = groupKindOf(live) === 'batch/Job';
  const isExpiring = isJob && hasTtl(live);
  const { state, message } = sightings[0]?.health.startsWith('r') ? { state: 'ready', message: '' } : healthOf(live);
  if (state === 'ready') return { sightings, isExpiring };
  const { sighting, fault } = hasPods(live) ? await examinePods(context, placed, live) : {};
  const isLasting = state === 'failed' || check.isOverdue;
  const why =
    fault ?? (isLasting && live.kind !== 'Pod' ? (await diagnose(context.kube, live, { logs: false })).text : '');
  // A count of Pods would go stale, as a change of the count alone causes no look.
  const isCounting = state !== 'failed' && hasPods(live) && !isJob && !live.metadata.deletionTimestamp;
  const reasons = new Set(
    [isCounting ? !why && 'its Pods are not all ready and up to date' : message, why].filter(Boolean),
  );
  return {
    sightings: sighting ? [...sightings, sighting] : sightings,
    problem: {
      object,
      state: state === 'failed' || fault ? 'failed' : isJob ? 'running' : 'progressing',
      text: `${describeObject(object)}: ${[...reasons].join('; ')}`,
    },
    isExpiring,
  };
}

/** A workload's status does not change when a Pod that was never ready starts to crash, so its Pods are followed too. */
async function examinePods(
  context: RolloutContext,
  placed: Placed,
  live: KubeObject,
): Promise<{ sighting?: Sighting; fault?: string }> {
  const { namespace, name } = live.metadata;
  const workload = `${live.kind}/${namespace}/${name}`;
  const labelSelector = formatLabelSelector((valueAt(live, ['spec', 'selector']) ?? {}) as LabelSelector);
  // One that has just been applied has no Pod of its new template yet.
  const listed = seenOf(context, placed)?.isApplied
    ? []
    : await context.kube.list({ type: pods, namespace }, { labelSelector }).catch(ignoring(403));
  if (!listed) return {};
  const own = listed.filter((pod) => workloadOf(pod) === workload);
  const faults = new Map(own.flatMap((pod) => (faultOfPod(pod) ? [[pod.metadata.name, faultOfPod(pod) ?? '']] : [])));
  const [firstName] = [...faults.keys()].sort();
  const first = own.find(({ metadata }) => metadata.name === firstName);
  return {
    sighting: {
      collection: allPods,
      id: idOf(workload),
      version: own.reduce((last, { metadata }) => Math.max(last, Number(metadata.resourceVersion)), 0),
      health: summaryOfFaults(faults),
    },
    fault: first && `Pod ${firstName}: ${troubleOf(first).text}`,
  };
}
