import { contentDigest } from '../digests.ts';
import { isObstacle, withFreshRetries, withoutFailure, withRemedyOutcome } from '../failures.ts';
import type { Observation, ResourceEvent, Situation } from '../observation.ts';
import { describePause, isHeldBack, type Pause, type Rollback } from '../orders.ts';
import type { ReleaseState, Revision } from '../state.ts';
import type { Change, Transitions } from './transition.ts';

/** Pauses, and rollbacks that people ask for. */
export const orderTransitions = {
  'read-pause': ({ now }, _, pause) => ({ state: { paused: pause && { pause } }, observed: { pauseReadAt: now } }),

  'hold-revision': (before, { revision }) => ({ state: withHold(before, revision) }),

  'refuse-rollback'({ state: { rollback }, observed }, { cause }) {
    const message = `Cannot roll back to revision ${rollback?.order.to}: ${cause}`;
    const events = [...observed.events, { type: 'Warning', reason: 'RollbackRefused', message } as const];
    // An earlier rollback's hold stands.
    const phase = rollback?.against ? 'holding' : 'over';
    return {
      state: { rollback: rollback && { ...rollback, phase, fault: cause } },
      observed: { fault: undefined, draft: undefined, events },
    };
  },

  'restore-order': ({ state: { rollback } }) => ({
    state: { rollback: rollback && { ...rollback, isRecovered: undefined } },
  }),

  'note-held-chart'({ state: { rollback }, observed: { inputs = '', chart, resource } }) {
    return {
      state: { rollback: rollback && { ...rollback, against: { inputs, content: chart?.content, uid: resource.uid } } },
    };
  },

  'end-hold': ({ state }) => ({ state: withoutHold(state) }),
} satisfies Partial<Transitions>;

/** Takes in the orders that stand at the start of a pass. */
export function withOrders(before: ReleaseState, { orders = {}, resource }: Observation): ReleaseState {
  const { pause, rollback: order } = orders;
  const last = before.rollback;
  const against = last?.phase === 'over' ? undefined : last?.against;
  const state: ReleaseState = {
    ...before,
    paused: pause && { pause, waiting: before.paused?.waiting },
    rollback: order && order.at !== last?.order.at ? { order, phase: 'asked', against } : last,
  };
  const isServed = resource.isManaged && !resource.isDisowned && !resource.isDeleting;
  if ((order ?? last?.isRecovered) && isServed) return state;
  if (state.rollback?.phase !== 'asked') return withoutHold(state);
  const fault = isServed ? 'helmq resume withdrew the order' : 'helmq is letting go of the release';
  return { ...state, rollback: { ...state.rollback, phase: 'over', fault } };
}

/** The release is free to follow its inputs again, and to try what had failed. */
export function withoutHold(state: ReleaseState): ReleaseState {
  return isHeldBack(state) ? { ...withFreshRetries(state), rollback: { ...state.rollback!, phase: 'over' } } : state;
}

/** From here on helmq starts nothing by itself. The cause that led to the rollback stays on the release. */
export function withHold({ state: before, observed, now }: Situation, revision: number): ReleaseState {
  const { resource, spec, inputs = '' } = observed;
  const cleared = before.failure && isObstacle(before.failure) ? withoutFailure(before) : before;
  const { failure, rollback, chart, ...state } = withRemedyOutcome(
    cleared,
    'failed',
    'a person rolled back first',
    now,
  );
  const content = spec && chart?.inputs === inputs ? contentDigest(resource, spec, chart.id) : undefined;
  return {
    ...{ ...state, chart, otherWriter: undefined, forced: undefined, retried: undefined },
    failure: failure && { ...failure, final: true, retryAt: undefined, recheck: undefined, next: undefined },
    rollback: rollback && {
      order: rollback.order,
      phase: 'holding',
      revision,
      against: { inputs, content, uid: resource.uid },
    },
  };
}

/** The hold that a revision shows, for a record that has never heard of its order. */
export function recoveredHold(
  { rollback, deleting }: ReleaseState,
  { hold, number, status }: Revision,
): Rollback | undefined {
  if (!hold || deleting || rollback?.order.at === hold.order.at || rollback?.phase === 'asked') return rollback;
  const fault = status === 'failed' ? `revision ${number} failed` : undefined;
  return { ...hold, phase: 'holding', revision: number, fault, isRecovered: true };
}

/** Notes why a person's rollback has failed, if that is what is under way. The first cause stays. */
export function withRollbackFault(state: ReleaseState, cause: string): ReleaseState {
  const { rollout, rollback } = state;
  const isOrdered = rollout?.action === 'rollback' && rollout.isOrdered && rollout.revision === rollback?.revision;
  return isOrdered ? { ...state, rollback: { ...rollback, fault: rollback.fault ?? cause } } : state;
}

/** At the end of a pass, notes what waits behind the pause, with an Event if that is new. */
export function withWaiting({ state, observed }: Situation, heldBack: string | undefined): Change {
  const { paused } = state;
  if (!paused) return {};
  const waiting = heldBack ?? lesserWait(state, observed);
  const events = waiting && waiting !== paused.waiting ? [waitEvent(paused.pause, waiting)] : [];
  return { state: { paused: { ...paused, waiting } }, observed: { events: [...observed.events, ...events] } };
}

function lesserWait(
  { failure, drift, rollout }: ReleaseState,
  { spec, drift: findings }: Observation,
): string | undefined {
  if (failure && !rollout && (failure.retryAt ?? failure.recheck)) return 'another attempt';
  return spec?.drift?.repair && findings?.drifted.length ? `a repair: ${drift?.changes[0]}` : undefined;
}

function waitEvent(pause: Pause, waiting: string): ResourceEvent {
  return { type: 'Normal', reason: 'WaitingForResume', message: describePause(pause, waiting) };
}
