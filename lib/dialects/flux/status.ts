import { conditionsOf, withTransitionTimes } from '../../release/conditions.ts';
import { formatDuration } from '../../util/duration.ts';
import type { JsonObject } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import type { ReleaseState, Requests } from '../../release/state.ts';
import { conditionsFor } from './conditions.ts';
import { installedStatus, memoOf, ociDigestOf } from './history.ts';
import { requestAnnotations } from './kinds.ts';
import { statusOf } from './stored-status.ts';

export function status(resource: KubeObject, state: ReleaseState, now: number): JsonObject {
  const before = statusOf(resource);
  const { attempt, failedAttempts, failure } = state;
  const generation = state.resource?.generation;
  const conditions = conditionsFor(state).map((condition) => ({ ...condition, observedGeneration: generation }));
  const isOver = conditions.every(({ type }) => type !== 'Reconciling');
  // Of a release that came suspended, helmq knows no more than Flux has said.
  const isUntouched = state.hold === 'suspended' && !state.target && !failure && before.history !== undefined;
  const asked = state.hold ? {} : tokensOf(resource);
  return {
    observedGeneration: isOver ? generation : (before.observedGeneration ?? -1),
    conditions: isUntouched ? conditionsOf(resource) : withTransitionTimes(conditions, resource, now),
    helmChart: before.helmChart,
    ...installedStatus(resource, state),
    // A failure that is counted on every look would be written on every look, and wake the releases that depend on it.
    failures: failedAttempts.install + failedAttempts.upgrade || (failure ? 1 : undefined),
    installFailures: failedAttempts.install || undefined,
    upgradeFailures: failedAttempts.upgrade || undefined,
    lastAttemptedGeneration: attempt?.generation,
    lastAttemptedRevision: attempt?.chartVersion ?? before.lastAttemptedRevision,
    lastAttemptedRevisionDigest: attempt && ociDigestOf(attempt),
    lastAttemptedConfigDigest: memoOf(attempt).config,
    lastAttemptedReleaseAction: attempt?.action,
    lastAttemptedReleaseActionDuration: attempt?.durationMs ? formatDuration(attempt.durationMs) : undefined,
    lastHandledReconcileAt: asked.reconcile ?? before.lastHandledReconcileAt,
    lastHandledForceAt: asked.force ?? before.lastHandledForceAt,
    lastHandledResetAt: asked.reset ?? before.lastHandledResetAt,
  };
}

function tokensOf({ metadata: { annotations = {} } }: KubeObject): Requests {
  const { reconcile, force, reset } = requestAnnotations;
  return { reconcile: annotations[reconcile], force: annotations[force], reset: annotations[reset] };
}

/** The tokens that neither Flux nor helmq has answered. A force or a reset counts only as part of a request. */
export function requests(resource: KubeObject): Requests {
  const { reconcile, force, reset } = tokensOf(resource);
  const { lastHandledReconcileAt, lastHandledForceAt, lastHandledResetAt } = statusOf(resource);
  if (reconcile === lastHandledReconcileAt) return {};
  return {
    reconcile,
    force: force === reconcile && force !== lastHandledForceAt ? force : undefined,
    reset: reset === reconcile && reset !== lastHandledResetAt ? reset : undefined,
  };
}
