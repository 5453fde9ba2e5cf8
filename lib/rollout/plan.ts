import { randomUUID } from 'node:crypto';
import type { RolloutStep } from '../failures/failure.ts';
import { timestamp } from '../util/duration.ts';
import type { ReleaseSpec, TestPolicy } from '../release/spec.ts';
import type { Revision, Rollout, TestRollout } from '../release/state.ts';

const applySteps: RolloutStep[] = ['pre-hooks', 'apply', 'prune', 'wait', 'post-hooks', 'finish'];

const stepsOf: Record<Rollout['action'], RolloutStep[]> = {
  install: applySteps,
  upgrade: applySteps,
  rollback: applySteps,
  uninstall: ['pre-hooks', 'delete', 'wait', 'post-hooks', 'finish'],
  test: ['test', 'finish'],
};

type Progress = Pick<Rollout, 'id' | 'step' | 'startedAt' | 'stepStartedAt' | 'hookRuns'>;

export function newProgress(action: Rollout['action'], now: number): Progress {
  const startedAt = timestamp(now);
  return { id: randomUUID(), step: stepsOf[action][0] ?? 'finish', startedAt, stepStartedAt: startedAt, hookRuns: {} };
}

export function newTestRollout(spec: ReleaseSpec, policy: TestPolicy, tested: Revision, now: number): TestRollout {
  const { onFailure } = spec[tested.action === 'install' ? 'install' : 'upgrade'];
  return { ...newProgress('test', now), action: 'test', revision: tested.number, policy, onFailure };
}

/** The rollout at its next step, or `undefined` when it is over. */
export function afterStep(rollout: Rollout, now: number): Rollout | undefined {
  const steps = stepsOf[rollout.action];
  const step = rollout.step === 'abort' ? undefined : steps[steps.indexOf(rollout.step) + 1];
  return step && { ...rollout, step, stepStartedAt: timestamp(now), cursor: undefined, hook: undefined };
}

/** The rollout on its way to a failed revision. It keeps its place among the hooks, for their clean-up. */
export function aborted(rollout: Rollout, reason: string, now: number): Rollout {
  return { ...rollout, step: 'abort', stepStartedAt: timestamp(now), abortReason: reason };
}

/** The `helm.sh/hook` event that the rollout's present step runs. */
export function hookEvent({ action, step }: Pick<Rollout, 'action' | 'step'>): string {
  if (action === 'test') return 'test';
  return `${step === 'pre-hooks' ? 'pre' : 'post'}-${action === 'uninstall' ? 'delete' : action}`;
}
