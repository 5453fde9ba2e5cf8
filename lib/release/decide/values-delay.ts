import { timestamp } from '../../util/duration.ts';
import type { Command } from '../commands.ts';
import { contentDigest } from '../digests.ts';
import type { Situation } from '../observation.ts';
import type { ReleaseSpec } from '../spec.ts';

// Each further change starts the delay again, but values that never stop changing must still be rolled out.
const maxDelays = 4;

/**
 * Keeps a Ready release as it is for a moment after its values have changed outside the resource. The same commit may
 * be about to change the resource too, and the old chart should not be rolled out with the new values.
 */
export function delayForValues(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const { state, observed, now } = situation;
  const { inputs = '', settings, wasReady, delayed } = observed;
  if (!wasReady || observed.retry || state.forced || state.failure || !hasOtherValues(situation, spec))
    return undefined;
  const firstAt = delayed?.firstAt ?? timestamp(now);
  const lastAt = delayed?.inputs === inputs ? delayed.lastAt : timestamp(now);
  const { valuesDelay } = settings;
  const endsAt = Math.min(Date.parse(lastAt) + valuesDelay, Date.parse(firstAt) + maxDelays * valuesDelay);
  return now < endsAt ? { do: 'end', lookAgainAt: endsAt, delayed: { inputs, firstAt, lastAt } } : undefined;
}

/** With the chart that is deployed, so that a new chart alone is not delayed. */
function hasOtherValues({ state, observed }: Situation, spec: ReleaseSpec): boolean {
  const { chart, revisions } = state;
  const [revision] = revisions;
  if (!chart || !revision?.digest || chart.inputs === observed.inputs) return false;
  return revision.digest !== contentDigest({ uid: revision.digestUid ?? observed.resource.uid }, spec, chart.id);
}
