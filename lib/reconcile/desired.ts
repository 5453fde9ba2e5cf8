import { asReleaseError } from '../kube/api-failure.ts';
import type { ResolvedChart } from '../release/chart.ts';
import { digestOf } from '../util/json.ts';
import type { ReleaseSpec } from '../release/spec.ts';
import { inputsDigest } from '../release/digests.ts';
import { isObstacle, withoutFailure } from './failures.ts';
import type { Pass } from './pass.ts';

/** Reads what the resource asks for. A failure that was about other inputs no longer stands. */
export async function readSpec(pass: Pass): Promise<ReleaseSpec> {
  const { dialect, resource, state } = pass;
  await pass.enter('spec');
  try {
    const spec = await dialect.readSpec(resource, pass.inputs);
    pass.secrets.addValues(spec.values);
    pass.spec = spec;
    state.notes = spec.notes;
    nowTrying(pass, inputsDigest(resource, spec));
    return spec;
  } catch (error) {
    const { kind, message } = asReleaseError(error);
    if (kind !== 'Transient') nowTrying(pass, digestOf([resource.metadata.generation, message]));
    throw error;
  }
}

function nowTrying(pass: Pass, inputs: string): void {
  const { failure } = pass.state;
  pass.trying = { inputs };
  // One that came before the inputs could be read is about any of them.
  if (failure && failure.inputs !== inputs && !(failure.kind === 'Transient' && failure.step === 'spec'))
    startAfresh(pass);
}

export function startAfresh(pass: Pass): void {
  pass.update({ ...withoutFailure(pass.state), failedAttempts: { install: 0, upgrade: 0 } });
}

/** Asks the source which chart the spec means now. */
export async function resolveChart(pass: Pass, spec: ReleaseSpec, refreshToken?: string): Promise<ResolvedChart> {
  const { state, signal, kube } = pass;
  await pass.enter('source');
  const tokens = [spec.chart.refreshToken, refreshToken].filter(Boolean);
  const source = { ...spec.chart, refreshToken: tokens.join(' ') || undefined };
  const resolved = await pass.services.sources.resolve(source, { signal, kube });
  const { id, version, revision, nextPollAt } = resolved;
  state.chart = {
    id,
    version,
    revision,
    nextPollAt,
    // The answer may be one that another release got earlier.
    lookedAt: nextPollAt === undefined ? Date.now() : nextPollAt - (spec.chart.pollMs ?? 0),
    inputs: pass.trying.inputs ?? '',
    refreshToken: spec.chart.refreshToken,
  };
  return resolved;
}

/** Whether what the record says of the chart will do, so that a pass that changes nothing costs the source nothing. */
export function knowsChart({ state: { chart }, trying }: Pass, spec: ReleaseSpec, now: number): boolean {
  const isCurrent = chart?.inputs === trying.inputs && chart?.refreshToken === spec.chart.refreshToken;
  return chart !== undefined && isCurrent && (chart.nextPollAt ?? Infinity) > now;
}

/** A verdict was on one chart. Another from the same source is another input. */
export function nowTryingChart(pass: Pass, id: string): void {
  const { failure } = pass.state;
  pass.trying.chart = id;
  const wasBeforeChart = failure?.chart === undefined && failure?.step !== 'source';
  if (failure && !isObstacle(failure) && failure.chart !== id && !wasBeforeChart) startAfresh(pass);
}
