import type { Dialect } from '../dialects/dialect.ts';
import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Heartbeat } from '../records/heartbeat.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { shortName } from '../release/key.ts';
import { describeObject, refOf } from '../release/object.ts';
import { faultOf } from '../rollout/fault.ts';
import type { Explanation, Findings } from './explanation.ts';
import { healthHint } from './health-hint.ts';
import { Inspection, type Inspector } from './inspection.ts';
import { healthView } from './release-view.ts';
import { liveSubject } from './subjects.ts';
import { timelineOf } from './timeline.ts';
import { trace, untraced } from './trace/trace.ts';
import { isUnserved, unservedMessage } from './unserved.ts';
import { pauseView, rollbackView } from './order-views.ts';

type Cluster = Inspector & { kube: KubeClient; dialects: Dialect[] };

/** Says why a release is as it is. It writes nothing, and what it cannot read only makes it say less. */
export async function explainRelease(
  cluster: Cluster,
  found: ReleaseRecord,
  heartbeat: Heartbeat | undefined,
): Promise<Explanation> {
  const { key, state, verdict } = found.record;
  const unserved = isUnserved(found, heartbeat) ? unservedMessage(found) : undefined;
  const { kind, step, action, object, cause = unserved ?? verdict.message } = state.failure ?? {};
  const release = `${state.resource?.kind ?? key.type} ${shortName(key)}`;
  const findings = await findingsFor(cluster, found);
  return {
    release,
    ready: unserved && !state.failure ? 'Unknown' : verdict.status,
    cause,
    health: (unserved ? null : healthView(state)) ?? undefined,
    kind,
    step,
    action,
    object,
    ...findings,
    next: state.failure && (unserved ?? (rollbackView(state) ?? pauseView(found))?.message ?? state.failure.next),
    timeline: timelineOf(state),
  };
}

async function findingsFor(cluster: Cluster, found: ReleaseRecord): Promise<Findings> {
  const { failure, resource } = found.record.state;
  if (!failure) return { values: [], limits: [], hint: healthHint(found.record.state) };
  let subject;
  try {
    subject = await liveSubject(cluster.kube, cluster.dialects, found);
  } catch (error) {
    return untraced(failure.cause, `cannot trace the cause: ${messageOf(error)}`);
  }
  if (subject.resource.metadata.generation !== resource?.generation) {
    return untraced(failure.cause, 'the resource has changed since, and helmq has not acted on that yet');
  }
  return trace(new Inspection(cluster, subject), failure);
}

/** Explains an error of an inspection as it would be explained once it were on the release's record. */
export async function explainError(inspection: Inspection, error: unknown): Promise<Explanation> {
  inspection.signal.throwIfAborted();
  const { action, subject } = inspection;
  const { trait, ...fault } = faultOf(error, inspection.step, inspection.secrets);
  const findings = await trace(inspection, fault);
  return {
    release: describeObject(refOf(subject.resource)),
    ready: 'False',
    ...fault,
    action,
    ...findings,
    timeline: [],
  };
}
