import type { RolloutStep } from '../failures/failure.ts';
import { timestamp } from '../util/duration.ts';
import type { ReleaseSpec } from './spec.ts';
import type { ApplyRollout, HookProgress, Rollout } from './state.ts';

const applySteps: RolloutStep[] = ['pre-hooks', 'apply', 'prune', 'wait', 'post-hooks', 'finish'];

const stepsOf: Record<Rollout['action'], RolloutStep[]> = {
  install: applySteps,
  upgrade: applySteps,
  rollback: applySteps,
  uninstall: ['pre-hooks', 'delete', 'wait', 'post-hooks', 'finish'],
  test: ['test', 'finish'],
};

const hookPhases: HookProgress['phase'][] = ['clearing', 'creating', 'running', 'tidying'];

type Progress = Pick<Rollout, 'id' | 'step' | 'startedAt' | 'stepStartedAt' | 'hookRuns'>;

export function newProgress(id: string, action: Rollout['action'], now: number): Progress {
  const startedAt = timestamp(now);
  return { id, step: stepsOf[action][0] ?? 'finish', startedAt, stepStartedAt: startedAt, hookRuns: {} };
}

export interface Placement {
  id: string;
  revision: number;
  baseline?: number;
  /** The revision before was applied client-side, which the method `auto` carries on. */
  followsClientSide: boolean;
}

/** As much of a spec as a rollout carries. */
export type RolloutTerms = Pick<ReleaseSpec, ApplyRollout['action'] | 'maxHistory' | 'ownership'>;

export function newApplyRollout(
  spec: RolloutTerms,
  action: ApplyRollout['action'],
  { id, revision, baseline, followsClientSide }: Placement,
  now: number,
): ApplyRollout {
  const { timeoutMs, hooks, wait, waitForJobs, legacyWait, customChecks } = spec[action];
  const { forceConflicts, forceReplace, strictFields, cleanupOnFail } = spec[action];
  const waiting = {
    timeoutMs,
    wait,
    waitForJobs,
    ...(legacyWait && { legacyWait }),
    ...(customChecks && { customChecks }),
  };
  const method = spec[action].method === 'auto' && followsClientSide ? 'client' : spec[action].method;
  return {
    ...newProgress(id, action, now),
    action,
    revision,
    baseline,
    policy: { ...waiting, hooks, method, forceConflicts, forceReplace, strictFields, cleanupOnFail },
    onFailure: action === 'rollback' ? undefined : spec[action].onFailure,
    maxHistory: spec.maxHistory,
    ownership: spec.ownership,
    clientSide: method === 'client',
    added: [],
  };
}

/** As `--server-side=false` would, this covers every object that is still to be applied, and later revisions too. */
export function appliedClientSide(rollout: ApplyRollout): ApplyRollout {
  const { policy } = rollout;
  // Server-side apply replaces nothing, so neither does what stands in for it.
  const fallback = policy.method === 'auto' ? ({ ...policy, method: 'client', forceReplace: false } as const) : policy;
  return { ...rollout, clientSide: true, policy: fallback };
}

export function stepAfter({ action, step }: Rollout): RolloutStep {
  return stepsOf[action][stepsOf[action].indexOf(step) + 1] ?? 'finish';
}

/** The rollout at the start of a step. */
export function atStep<R extends Rollout>(rollout: R, step: RolloutStep, now: number): R {
  const fresh = { cursor: undefined, refused: undefined, hook: undefined, failingSince: undefined };
  return { ...rollout, ...fresh, step, stepStartedAt: timestamp(now) };
}

/** The rollout on its way to a failed revision. It keeps its place among the hooks, for their clean-up. */
export function aborted<R extends Rollout>(rollout: R, reason: string, now: number): R {
  return { ...atStep(rollout, 'abort', now), hook: rollout.hook, abortReason: reason };
}

/** Positive if `a` has got further than `b`, and zero if both are at the same step, hook and phase. */
export function compareProgress(a: Rollout, b: Rollout): number {
  const stepIndex = ({ action, step }: Rollout): number => (step === 'abort' ? 99 : stepsOf[action].indexOf(step));
  const hookIndex = ({ hook }: Rollout): number => (hook ? hook.index * 4 + hookPhases.indexOf(hook.phase) : -1);
  return stepIndex(a) - stepIndex(b) || hookIndex(a) - hookIndex(b);
}

/** When the timeout ends for something that began at `since`, in epoch milliseconds. */
export function deadlineOf({ policy }: Rollout, since: string): number {
  return Date.parse(since) + policy.timeoutMs;
}

/** The rollout with time that nobody was looking taken off its timeouts. */
export function withoutTimeAway(rollout: Rollout, awayMs: number): Rollout {
  const later = (time: string): string => timestamp(Date.parse(time) + awayMs);
  const { stepStartedAt, failingSince, hook } = rollout;
  return {
    ...rollout,
    stepStartedAt: later(stepStartedAt),
    failingSince: failingSince && later(failingSince),
    hook: hook && { ...hook, since: later(hook.since) },
  };
}
