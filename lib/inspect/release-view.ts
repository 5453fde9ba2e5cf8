// The shapes of `-o json`. They are a promise to scripts: add fields, and never rename or remove one.
import { type Action, type Failure, type FailureKind, fullHint, type Remedy, type Step } from '../failures/failure.ts';
import type { Heartbeat } from '../records/heartbeat.ts';
import { pendingRetry } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { isDeadLetter } from '../records/store.ts';
import { type HealthStatus, shownHealth } from '../release/health.ts';
import type { ObjectRef } from '../release/object.ts';
import type { ReleaseState, Revision, RevisionStatus } from '../release/state.ts';
import { isUnserved, unservedMessage } from './unserved.ts';
import { isHeldBack, type Pause } from '../release/orders.ts';
import {
  type PauseView,
  pauseView,
  type RollbackView,
  rollbackView,
  type TriggerView,
  triggerView,
} from './order-views.ts';

/** Those that most need a person come first. */
export const phases = [
  'Failed',
  'Unserved',
  'Blocked',
  'Retrying',
  'RolledBack',
  'Paused',
  'Progressing',
  'Uninstalling',
  'Ready',
  'Suspended',
  'Disowned',
] as const;

export type Phase = (typeof phases)[number];

export interface FailureView {
  kind: FailureKind;
  step: Step;
  action: Action | null;
  cause: string;
  hint: string | null;
  object: { apiVersion: string; kind: string; namespace: string | null; name: string } | null;
  revision: number | null;
  remedy: { action: Remedy['action']; outcome: Remedy['outcome']; message: string | null } | null;
  count: number;
  firstAt: string;
  lastAt: string;
}

export interface HealthView {
  status: HealthStatus;
  message: string;
  since: string;
  /** The first few objects that are not healthy, the worst first. */
  objects: (NonNullable<FailureView['object']> & { message: string })[];
}

export interface ReleaseView {
  /** The resource's `plural.group`. */
  resource: string;
  kind: string | null;
  namespace: string | null;
  name: string;
  state: Phase;
  ready: boolean;
  message: string;
  /** Null while no revision is installed. */
  health: HealthView | null;
  /** The generation of the resource that all this describes. */
  observedGeneration: number | null;
  helmRelease: { name: string; namespace: string; storageNamespace: string } | null;
  /** The newest revision, and its chart. */
  revision: number | null;
  chart: ChartView | null;
  failure: FailureView | null;
  /** The pause that is in force. A release that has failed or is rolling out shows that as its state. */
  pause: PauseView | null;
  /** Null unless the release holds after `helmq rollback`. */
  rollback: RollbackView | null;
  /** Null unless it is in `helmq dlq list`. */
  deadLetteredAt: string | null;
  createdAt: string | null;
  /** The newest revision or failure. */
  changedAt: string | null;
}

export interface ChartView {
  name: string;
  version: string;
  appVersion: string | null;
}

export interface RevisionView {
  revision: number;
  status: RevisionStatus;
  action: Revision['action'];
  chart: ChartView;
  at: string;
  /** Why it was made. Empty where that was not recorded. */
  triggers: TriggerView[];
}

export interface ReleaseDetail extends ReleaseView {
  rollout: { action: Action; step: Step; startedAt: string; waitingFor: string | null } | null;
  lastPassAt: string | null;
  nextPassAt: string | null;
  /** Newest first, as are the earlier failures. */
  revisions: RevisionView[];
  earlierFailures: FailureView[];
  objects: NonNullable<FailureView['object']>[];
  /** How objects differ from the release, where that is checked and is not repaired. */
  drift: string[];
  warnings: string[];
  notes: string[];
}

/**
 * The heartbeat says which kinds are served. Without it, no release is Unserved. Without the `pauses` of namespaces and
 * of the cluster, such a pause shows only once a pass has met it.
 */
export function phaseOf(found: ReleaseRecord, heartbeat?: Heartbeat, pauses?: Pause[]): Phase {
  if (isUnserved(found, heartbeat)) return 'Unserved';
  const { state, verdict } = found.record;
  const { failure, hold, rollout } = state;
  if (hold) return hold === 'disowned' ? 'Disowned' : 'Suspended';
  if (isHeldBack(state)) return rollout ? 'Progressing' : state.rollback?.fault ? 'Failed' : 'RolledBack';
  if (failure?.kind === 'Blocked') return 'Blocked';
  if ((failure?.final || failure?.deadLetteredAt) && !pendingRetry(found.metadata)) return 'Failed';
  if (!rollout && pauseView(found, pauses)) return 'Paused';
  if (failure) return 'Retrying';
  if (verdict.status === 'True') return 'Ready';
  return state.deleting ? 'Uninstalling' : 'Progressing';
}

export function releaseView(found: ReleaseRecord, heartbeat?: Heartbeat, pauses?: Pause[]): ReleaseView {
  const { key, state, verdict } = found.record;
  const { target, failure } = state;
  const [revision] = state.revisions;
  const phase = phaseOf(found, heartbeat, pauses);
  const createdAt = found.metadata.creationTimestamp;
  return {
    resource: key.type,
    kind: state.resource?.kind ?? null,
    namespace: key.namespace || null,
    name: key.name,
    state: phase,
    ready: phase !== 'Unserved' && verdict.status === 'True',
    message: phase === 'Unserved' ? unservedMessage(found) : verdict.message,
    health: phase === 'Unserved' ? null : healthView(state),
    observedGeneration: state.resource?.generation ?? null,
    helmRelease: target
      ? { name: target.name, namespace: target.namespace, storageNamespace: target.storageNamespace }
      : null,
    revision: revision?.number ?? null,
    chart: revision ? chartView(revision) : null,
    failure: failure ? failureView(failure) : null,
    pause: pauseView(found, pauses),
    rollback: rollbackView(state),
    deadLetteredAt: (isDeadLetter(found) && failure?.deadLetteredAt) || null,
    createdAt: createdAt ?? null,
    changedAt: failure?.lastAt ?? revision?.lastDeployed ?? createdAt ?? null,
  };
}

export function releaseDetail(found: ReleaseRecord, heartbeat?: Heartbeat, pauses?: Pause[]): ReleaseDetail {
  const { state, finishedAt, dueAt } = found.record;
  const { rollout } = state;
  return {
    ...releaseView(found, heartbeat, pauses),
    rollout: rollout
      ? {
          action: rollout.action,
          step: rollout.step,
          startedAt: rollout.startedAt,
          waitingFor: state.waitingFor ?? null,
        }
      : null,
    lastPassAt: finishedAt ?? null,
    nextPassAt: isUnserved(found, heartbeat) ? null : (dueAt ?? null),
    revisions: state.revisions.map(revisionView),
    earlierFailures: state.earlierFailures.map(failureView),
    objects: state.inventory.map(objectView),
    drift: state.drift && !state.drift.repaired ? (state.drift.contested ?? state.drift.changes) : [],
    warnings: state.warnings,
    notes: state.notes,
  };
}

export function healthView(state: ReleaseState): HealthView | null {
  const health = shownHealth(state);
  if (!health) return null;
  const { status, message, since, problems } = health;
  return {
    status,
    message,
    since,
    objects: problems.map(({ object, text }) => ({ ...objectView(object), message: text })),
  };
}

export function healthReasons({ message, objects }: HealthView): string[] {
  return objects.length > 0 ? objects.map((object) => object.message) : [message];
}

/** For a list. A release that is Ready has little to say, unless it is not healthy or is paused. */
export function headlineOf({ ready, health, message, pause }: ReleaseView): string {
  if (!ready) return message;
  return health && health.status !== 'Healthy' ? health.message : (pause?.message ?? message);
}

export function revisionView(revision: Revision): RevisionView {
  const { number, status, action, lastDeployed, triggers = [] } = revision;
  return {
    revision: number,
    status,
    action,
    chart: chartView(revision),
    at: lastDeployed,
    triggers: triggers.map(triggerView),
  };
}

function chartView({ chartName, chartVersion, appVersion }: Revision): ChartView {
  return { name: chartName, version: chartVersion, appVersion: appVersion || null };
}

function objectView({ apiVersion, kind, namespace, name }: ObjectRef): NonNullable<FailureView['object']> {
  return { apiVersion, kind, namespace: namespace ?? null, name };
}

function failureView(failure: Failure): FailureView {
  const { kind, step, action, cause, object, revision, remedy, count, firstAt, lastAt } = failure;
  return {
    kind,
    step,
    action: action ?? null,
    cause,
    hint: fullHint(failure) ?? null,
    object: object ? objectView(object) : null,
    revision: revision ?? null,
    remedy: remedy ? { action: remedy.action, outcome: remedy.outcome, message: remedy.message ?? null } : null,
    count,
    firstAt,
    lastAt,
  };
}

/** `HelmChart apps/web` */
export function titleOf({ kind, resource, namespace, name }: ReleaseView): string {
  return `${kind ?? resource} ${namespace ? `${namespace}/` : ''}${name}`;
}
