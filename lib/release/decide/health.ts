import type { Command } from '../commands.ts';
import { baselineRevision } from '../history.ts';
import type { Situation } from '../observation.ts';

// By these steps all of a revision's objects have been sent.
const afterApply = ['wait', 'post-hooks', 'test'];

/** The last thing that a pass does is to look at the release's objects, whether or not it is Ready. */
export function checkHealth(situation: Situation): Command | undefined {
  const { state, observed, now } = situation;
  if (observed.isHealthChecked || observed.interruption || observed.isClockStopped) return undefined;
  const revision = liveRevision(situation);
  if (revision === undefined) return undefined;
  const isOverdue = now >= Date.parse(state.health?.overdueAt ?? '');
  return { do: 'check-health', revision, isOverdue };
}

/** The revision whose objects should exist, if this resource has a release. */
function liveRevision({ state, observed }: Situation): number | undefined {
  const { rollout, failure, deleting, owned } = state;
  const { resource, history } = observed;
  if (resource.presence !== 'present' || !resource.isManaged || resource.isDisowned || deleting) return undefined;
  if (rollout)
    return rollout.action !== 'uninstall' && afterApply.includes(rollout.step) ? rollout.revision : undefined;
  if (!owned) return undefined;
  // Without Helm's history, which may hold another writer's revision, the last look knows best.
  if (!history?.isWhole)
    return state.health?.revision ?? state.revisions.find(({ status }) => status === 'deployed')?.number;
  const newest = history.entries.at(-1);
  const wasApplied = failure && afterApply.includes(failure.step) && newest?.number === failure.revision;
  if (wasApplied && newest?.status === 'failed') return newest.number;
  const baseline = baselineRevision(history.entries);
  return baseline?.status === 'deployed' ? baseline.number : undefined;
}
