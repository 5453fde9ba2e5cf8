// The rollback that a person asks for, and the hold after it.
import type { Command } from '../commands.ts';
import { isAsLeft, isUnfinished, sinceLastUninstall } from '../history.ts';
import { entriesOf, nextRolloutId, type Situation } from '../observation.ts';
import { isHeldBack } from '../orders.ts';
import { describeOwner, otherOwner } from '../ownership.ts';
import { hasHeldInputs, isDeployedAsLeft, isUpToDate } from '../plan.ts';
import { helmPolicies } from '../policies.ts';
import { describeMissing } from '../rollback-target.ts';
import type { ReleaseSpec } from '../spec.ts';
import { takeClaim } from './claim.ts';
import { recordFailure } from './faults.ts';
import { decodeRevisions, examineHistory } from './history.ts';
import { runRollout } from './rollout.ts';
import { checkDrift } from './settle.ts';

/** Takes an order as far as the start of its rollout. It needs neither the chart's source nor a spec that can be read. */
export function rollBack(situation: Situation): Command | undefined {
  const { state, observed } = situation;
  const { spec, specFault } = observed;
  if (state.rollback?.phase !== 'asked') return undefined;
  if (!spec && !specFault) return { do: 'read-spec' };
  if (state.rollout)
    return takeClaim(situation) ?? runRollout(situation, state.rollout, 'a person asked for a rollback');
  if (specFault?.kind === 'Transient') return recordFailure(situation, specFault);
  if (!state.target) return refuse('this resource has no release');
  const owner = otherOwner(situation);
  if (owner) return refuse(`the release belongs to ${describeOwner(owner)}`);
  return takeClaim(situation) ?? examineHistory(situation) ?? startRollback(situation, state.rollback.order.to);
}

function refuse(cause: string): Command {
  return { do: 'refuse-rollback', cause };
}

function startRollback(situation: Situation, number: number): Command {
  const { state, observed } = situation;
  const { spec, specFault, resource, draft, decoded } = observed;
  const history = sinceLastUninstall(entriesOf(situation));
  const [wanted, newest] = [history.find((entry) => entry.number === number), history.at(-1)];
  if (!wanted || !newest) return refuse(describeMissing(number, history));
  const isOwnWork = isAsLeft(state.revisions[0], newest);
  if (!state.owned && !isOwnWork) return refuse('this resource did not install or adopt the release');
  if (isUnfinished(newest)) return refuse(`revision ${newest.number} is ${newest.status}`);
  if (wanted === newest && newest.status === 'deployed') return { do: 'hold-revision', revision: number };
  // Only the spec says how to tie the objects to their resource.
  if (specFault && resource.removal.ownsObjects) return refuse(specFault.cause);

  if (draft?.action !== 'rollback') return { do: 'start-draft', action: 'rollback' };
  if (draft.prepared)
    return { do: 'start-rollout', prepared: draft.prepared, wasLive: false, isTakeover: !state.owned };
  const from = isOwnWork ? state.revisions[0] : decoded?.newest;
  if (!from) return decodeRevisions(situation) ?? refuse(decoded?.unreadable?.cause ?? 'the newest revision is gone');
  const origin = state.revisions.find(({ uid }) => uid === wanted.uid) ?? wanted.mark?.origin;
  const terms = spec ?? { ...helmPolicies(resource.removal.uninstall.timeoutMs), maxHistory: 0 };
  const to = { action: 'rollback', ...origin, number } as const;
  return { do: 'prepare-rollback', spec: terms, id: nextRolloutId(situation), from, to, isOrdered: true };
}

/** Only another chart or other values end a hold. A new timeout must not bring back what was rolled back. */
export function reviewHold(situation: Situation): Command | undefined {
  const { state, observed } = situation;
  const { chart, inputs } = observed;
  const { against, order, isRecovered } = state.rollback ?? {};
  if (!isHeldBack(state) || !against || !chart) return undefined;
  if (against.content && !hasHeldInputs(situation, against)) return { do: 'end-hold' };
  if (against.content) return isRecovered && order ? { do: 'restore-order', order } : undefined;
  return { do: against.inputs === inputs ? 'note-held-chart' : 'end-hold' };
}

/** Keeps a release at the revision that it was rolled back to, and goes on repairing that revision's objects. */
export function keepHold(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const { state, observed } = situation;
  if (!isHeldBack(state)) return undefined;
  if (isUpToDate(situation) && !state.failure) return { do: 'end-hold' };
  const checking = reviewHold(situation) ?? (isDeployedAsLeft(situation) ? checkDrift(situation, spec) : undefined);
  if (observed.drift && !observed.drift.fault && state.failure?.step === 'drift') return { do: 'forget-failure' };
  const fault = observed.drift?.fault ?? (observed.chartFault?.trait === 'busy' ? undefined : observed.chartFault);
  return checking ?? (fault ? recordFailure(situation, fault) : { do: 'end' });
}
