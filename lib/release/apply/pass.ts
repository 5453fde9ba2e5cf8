import { timestamp } from '../../util/duration.ts';
import { withCleanSlate, withFreshRetries, withoutFailure } from '../failures.ts';
import type { Observation, Situation } from '../observation.ts';
import { pollOf } from '../polls.ts';
import { nextDueAt, objectPollMs } from '../schedule.ts';
import type { ReleaseState, Requests, Rollout } from '../state.ts';
import { withoutTimeAway } from '../steps.ts';
import type { Change, Transitions } from './transition.ts';
import { withOrders, withWaiting } from './orders.ts';

// A queue and a cold start make a pass a little late in the ordinary way.
const lateMs = 5000;

/** The start and the end of a pass, its record, and the people who are told. */
export const passTransitions = {
  begin(before) {
    const { resource, settings } = before.observed;
    const { now } = before;
    const started = {
      hasBegun: true,
      sliceEndsAt: now + settings.timeSlice,
      pauseReadAt: now,
      step: { enteredAt: now },
    };
    // Nobody is left to wait for a hook's outcome, and the namespace may have gone with the resource.
    const isGone = resource.presence !== 'present' || (resource.isDeleting && resource.finalizer === 'none');
    if (isGone) return { observed: { ...started, isDismantling: true } };

    const { uid, kind, generation, isSuspended } = resource;
    const isEdited = before.state.resource?.generation !== generation && !isSuspended;
    const state: ReleaseState = {
      ...withOrders(isEdited ? withCleanSlate(before.state) : before.state, before.observed),
      resource: { uid, kind, generation },
      hold: isSuspended ? 'suspended' : undefined,
      rollout: resumed(before),
    };
    if (!resource.isManaged || resource.isDisowned || isSuspended) return { state, observed: started };
    const asked = withRequests(state, before.observed);
    const next = resource.isDeleting ? withDeletion(asked.state, before) : asked.state;
    const { inSync, failure, delayed } = before.state;
    const last = { wasReady: inSync && !failure && !isEdited, delayed };
    return { state: { ...next, inSync: false }, observed: { ...started, ...last, retry: asked.retry } };
  },

  end({ state: before, observed, now }, { waiting, lookAgainAt, isOver = false, isDisowned, delayed, heldBack }) {
    let state = observed.hasFailed || observed.interruption ? before : withoutObstacle(before);
    if (isDisowned) state = { ...withoutFailure(state), hold: 'disowned', alerted: undefined };
    state = { ...state, delayed, inSync: state.inSync || delayed !== undefined };
    const pausing = withWaiting({ state, observed, now }, heldBack);
    state = { ...state, ...pausing.state };
    const soonest = Math.min(lookAgainAt ?? Infinity, observed.lookAgainAt ?? Infinity);
    const { spec, settings, chart, step, isHealthChecked } = observed;
    const poll = spec && chart && !state.hold && !state.failure ? pollOf(spec, state.chart, settings, now) : undefined;
    const outcome = { state, spec, waiting, isFollowed: step.isFollowed, lookAgainAt: soonest };
    const dueAt = nextDueAt(outcome, settings, now, observed.jitter);
    const pollMs = objectPollMs(outcome, settings, now);
    const isInstalled = isHealthChecked ?? state.rollout ?? observed.interruption ?? observed.isClockStopped;
    // After an outage the clock stops at once, and otherwise it runs until the next pass is due.
    const expectedAt = timestamp(observed.isClockStopped ? now : (dueAt ?? now));
    return {
      state: {
        ...state,
        waitingFor: waiting?.for,
        rollout: state.rollout && { ...state.rollout, expectedAt },
        health: isInstalled ? state.health : undefined,
      },
      observed: { ...pausing.observed, ending: { isOver, dueAt, pollMs, poll, unsent: [] } },
    };
  },

  'end-look': ({ observed: { dueAt } }) => ({
    observed: { ending: { isOver: false, dueAt: dueAt === undefined ? undefined : Date.parse(dueAt), unsent: [] } },
  }),

  save: ({ state, observed }, { step }) => ({ observed: { saved: state, savedStep: step ?? observed.savedStep } }),

  'summarise-revisions': ({ state }, _, summaries) => ({
    state: {
      revisions: state.revisions.map((revision) =>
        summaries[revision.number] ? { ...revision, observed: summaries[revision.number] } : revision,
      ),
    },
    observed: { hasNewRevisions: false },
  }),

  pause: ({ observed, now }) => ({ observed: { quickLooks: observed.quickLooks + 1, step: { enteredAt: now } } }),

  'send-dead-letter': ({ state }) => ({ state: { deadLetterSent: state.failure?.deadLetteredAt } }),

  notify({ state: { health } }, { event }): Change {
    if (event === 'failing' || event === 'recovered') return { state: { alerted: event === 'failing' || undefined } };
    const spell = event === 'unhealthy' ? { alerted: true } : { alerted: undefined, illSince: undefined };
    return { state: { health: health && { ...health, ...spell } } };
  },
} satisfies Partial<Transitions>;

/** Time in which helmq or the API server was away counts against no timeout. */
function resumed({ state: { rollout }, observed, now }: Situation): Rollout | undefined {
  if (!rollout) return undefined;
  const awayMs = now - Date.parse(rollout.expectedAt ?? observed.dueAt ?? rollout.stepStartedAt);
  return { ...(awayMs > lateMs ? withoutTimeAway(rollout, awayMs) : rollout), expectedAt: timestamp(now) };
}

/** Acts on each new token once. */
function withRequests(
  before: ReleaseState,
  { resource, orders }: Observation,
): { state: ReleaseState; retry: Observation['retry'] } {
  const { failure, handled } = before;
  const fresh = (name: keyof Requests): string | undefined =>
    resource.requests[name] === handled[name] ? undefined : resource.requests[name];
  const [reconcile, force, reset] = [fresh('reconcile'), fresh('force'), fresh('reset')];
  const token = resource.retryToken ?? reconcile;
  if (!token && !force && !reset) return { state: before, retry: undefined };
  // A fault that stored nothing has used no retries, so a plain request is enough to try it again.
  const isFresh = resource.retryToken || reset || force || failure?.revision === undefined;
  const isHeld = before.rollback !== undefined && before.rollback.phase !== 'over';
  const state = {
    ...(isFresh && !isHeld ? withFreshRetries(before) : before),
    forced: force || orders?.retry?.force ? true : before.forced,
    retried: orders?.retry ?? before.retried,
    handled: {
      reconcile: reconcile ?? handled.reconcile,
      force: force ?? handled.force,
      reset: reset ?? handled.reset,
    },
  };
  return {
    state,
    retry: token ? { token, isAboutFailure: failure !== undefined && failure.kind !== 'Blocked' } : undefined,
  };
}

function withDeletion(state: ReleaseState, { observed, now }: Situation): ReleaseState {
  const { rollout, deleting, deletingSince } = state;
  return {
    ...(deleting ? state : withoutFailure(state)),
    deleting: true,
    deletingSince: deletingSince ?? timestamp(now),
    // Changing the policy is how a person gets past a hook that will not end.
    rollout: rollout?.action === 'uninstall' ? { ...rollout, policy: observed.resource.removal.uninstall } : rollout,
  };
}

/** A pass that met no obstacle shows that the last one has gone. */
function withoutObstacle(state: ReleaseState): ReleaseState {
  const { failure, hold, rollout } = state;
  // This one's time ran out before it got to the objects that were refused.
  if (failure && rollout?.refused?.length) return state;
  // A suspended release has not looked for what blocked it.
  if (failure?.kind === 'Transient' || (failure?.kind === 'Blocked' && !hold)) return withoutFailure(state);
  // The pause between failed uninstalls goes on growing while the next one is under way.
  const isUninstalling = state.deleting || (failure?.action === 'uninstall' && rollout !== undefined);
  return isUninstalling ? state : { ...state, setbacks: 0 };
}
