import type { Failure } from '../../failures/failure.ts';
import type { Command } from '../commands.ts';
import { isObstacle } from '../failures.ts';
import type { Observation, Situation } from '../observation.ts';
import type { ReleaseSpec } from '../spec.ts';

/** Whether the inputs have changed since a failure, which then no longer stands. */
export function isAboutOtherInputs(failure: Failure, { inputs, chart, specFault }: Observation): boolean {
  if (inputs !== undefined && failure.inputs !== inputs) {
    // It came before the inputs could be read, so it is about any of them.
    if (failure.kind === 'Transient' && failure.step === 'spec') return false;
    // A Secret that is missing for a while must not cost a failed revision its cause, its remedy or its count of retries.
    return !(specFault?.kind === 'Blocked' && failure.revision !== undefined && !isObstacle(failure));
  }
  // A new chart from the same source counts as changed inputs too.
  const cameBeforeChart = failure.chart === undefined && failure.step !== 'source';
  return chart !== undefined && !isObstacle(failure) && !cameBeforeChart && failure.chart !== chart.id;
}

/** Finds which chart the spec means. The record's answer is used while it is current, which costs the source nothing. */
export function findChart({ state, observed, now }: Situation, spec: ReleaseSpec): Command | undefined {
  if (observed.chart) return undefined;
  const known = state.chart?.inputs === observed.inputs ? state.chart : undefined;
  // A source that is down is no reason to stop a rollout that already has its chart.
  if (observed.chartFault) return known && state.rollout ? { do: 'reuse-chart' } : undefined;
  const isCurrent = known && known.refreshToken === spec.chart.refreshToken && (known.nextPollAt ?? Infinity) > now;
  if (isCurrent && !observed.retry) return { do: 'reuse-chart' };
  return { do: 'resolve-chart', spec, retryToken: observed.retry?.token };
}
