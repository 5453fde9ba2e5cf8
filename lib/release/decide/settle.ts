import { timestamp } from '../../util/duration.ts';
import type { Command } from '../commands.ts';
import { contentDigest } from '../digests.ts';
import { nextRolloutId, type Situation } from '../observation.ts';
import { isUpToDate } from '../plan.ts';
import { nextLookAt } from '../schedule.ts';
import type { FailurePolicy, ReleaseSpec } from '../spec.ts';
import type { Revision } from '../state.ts';
import { newProgress } from '../steps.ts';
import { recordFailure } from './faults.ts';

function policyFor(spec: ReleaseSpec, { action }: Revision): FailurePolicy {
  return spec[action === 'install' ? 'install' : 'upgrade'].onFailure;
}

/** Starts the tests of a deployed revision that has had none. */
export function test(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const [revision] = situation.state.revisions;
  if (!spec.test || !revision || revision.tests) return undefined;
  const progress = newProgress(nextRolloutId(situation), 'test', situation.now);
  const onFailure = policyFor(spec, revision);
  return {
    do: 'start-test',
    rollout: { ...progress, action: 'test', revision: revision.number, policy: spec.test, onFailure },
  };
}

/** Ends the pass over a release that is up to date. Undefined if its tests failed, so that it needs another attempt. */
export function settle(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const { state, observed } = situation;
  const [revision] = state.revisions;
  if (!revision) return undefined;
  if (spec.test && !revision.tests?.passed && !policyFor(spec, revision).ignoreTestFailures) return undefined;
  if (observed.isSettled) return { do: 'end' };
  const checking = checkDrift(situation, spec);
  if (checking) return checking;
  if (observed.drift?.fault) return recordFailure(situation, observed.drift.fault);
  return verifyObjects(situation, spec, revision) ?? { do: 'settle' };
}

export function checkDrift({ state, observed }: Situation, spec: ReleaseSpec): Command | undefined {
  const [revision] = state.revisions;
  if (!spec.drift || observed.drift || !revision) return undefined;
  // A person who asks for a pass wants the repair now.
  const repairs = observed.retry ? undefined : state.drift?.repairs;
  const policy = state.paused ? { ...spec.drift, repair: false } : spec.drift;
  return { do: 'check-drift', spec, policy, revision: revision.number, repairs };
}

/** A repair needs only the stored revision, so a source that is down does not stop it. */
export function checkDriftWithoutSource(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const { state, observed } = situation;
  if (!state.chart || state.chart.inputs !== observed.inputs || state.unverifiedSince) return undefined;
  const { id } = state.chart;
  const chart = { id, content: contentDigest(observed.resource, spec, id), isResolved: false };
  return isUpToDate({ state, observed: { ...observed, chart } }) ? checkDrift(situation, spec) : undefined;
}

/**
 * A revision that was adopted or restored is Ready only once its objects exist. A restore may still be bringing them,
 * a volume's claim above all, so helmq creates the missing ones only after the timeout or when a person asks.
 */
function verifyObjects(situation: Situation, spec: ReleaseSpec, { number: revision }: Revision): Command | undefined {
  const { state, observed, now } = situation;
  const { missing, retry, settings } = observed;
  const since = state.unverifiedSince;
  if (since === undefined) return undefined;
  const deadline = Date.parse(since) + spec.upgrade.timeoutMs;
  if (!missing) return { do: 'find-missing', spec, revision, create: retry !== undefined || now >= deadline };

  const [first, ...others] = missing;
  if (!first) return undefined;
  const what = others.length > 0 ? `${first.text} and ${others.length} more do` : `${first.text} does`;
  const advice = `helmq creates what is still missing at ${timestamp(deadline)}, or at once on helmq retry`;
  const cause = `revision ${revision} is deployed, but its ${what} not exist. ${advice}`;
  const lookAgainAt = nextLookAt({ since, deadline }, settings, now);
  return recordFailure(situation, { kind: 'Blocked', step: 'drift', cause, object: first.object }, lookAgainAt);
}
