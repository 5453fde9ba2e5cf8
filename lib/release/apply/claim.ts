import { withCleanSlate, withRemedyOutcome } from '../failures.ts';
import { type Observation, releaseInHand, type ResourceEvent, type Situation } from '../observation.ts';
import { releaseName } from '../spec.ts';
import type { Change, Transitions } from './transition.ts';
import { withoutHold } from './orders.ts';

/** Taking hold of a release, and letting go of it. */
export const claimTransitions = {
  'read-claim': ({ observed }, _, claim) => ({ observed: { claim, fresh: { ...observed.fresh, claim: true } } }),

  'take-claim'(before, _, claim) {
    const observed = { claim, fresh: { ...before.observed.fresh, claim: true } };
    return claim.holder === before.observed.resource.key ? { state: releaseInHand(before), observed } : { observed };
  },

  'find-rivals': (_before, _, rivals) => ({ observed: { rivals } }),

  'check-destination': (_before, _, destination) => ({ observed: { destination } }),

  'find-twin': (_before, _, twin) => ({ observed: { twin } }),

  'release-claim': ({ state, observed }, { isFinal }) => ({
    state: {
      // A failure was about the release that is let go.
      ...(isFinal ? state : withCleanSlate(state)),
      rollback: withoutHold(state).rollback,
      // A resource that moves brings its finalizer along, which says nothing about the release that it moves to.
      owned: isFinal ? undefined : false,
      ...{ target: undefined, actor: undefined, otherWriter: undefined, unverifiedSince: undefined },
      ...{ revisions: [], inventory: [], attempt: undefined, rollout: undefined, inSync: false },
    },
    observed: {
      ...{ claim: undefined, rivals: undefined, twin: undefined },
      ...{ history: undefined, decoded: undefined, contents: undefined },
      exit: isFinal ? { ...observed.exit, isReleased: true } : {},
    },
  }),

  'set-finalizers'({ now }, { keep }, { isGone }): Change {
    // The resource was deleted during the pass, and the next one deals with that.
    if (isGone && keep === 'own')
      return { observed: { interruption: { by: 'shutdown', step: 'claim' }, lookAgainAt: now } };
    return { observed: { finalizers: keep } };
  },

  'leave-installed'(before, { reason }) {
    const message = `Release ${releaseName(releaseInHand(before).target)} is left installed: ${reason}`;
    return {
      state: withRemedyOutcome(before.state, 'failed', `refused: ${reason}`, before.now),
      observed: exiting(before, { isLeft: true }, { type: 'Warning', reason: 'ReleaseLeftInstalled', message }),
    };
  },

  'hand-over': (before) => ({ observed: exiting(before, { isHandedOver: true }) }),

  'skip-hand-over'(before, { cause }) {
    const message = `The release's fields were not given to the manager helm: ${cause}`;
    const event = { type: 'Warning', reason: 'HandOverIncomplete', message } as const;
    return { observed: { ...exiting(before, { isHandedOver: true }, event), fault: undefined } };
  },

  'clean-up-peer': (before) => ({ observed: exiting(before, { isPeerCleanedUp: true }) }),
} satisfies Partial<Transitions>;

function exiting({ observed }: Situation, done: Observation['exit'], ...events: ResourceEvent[]): Partial<Observation> {
  return { exit: { ...observed.exit, ...done }, events: [...observed.events, ...events] };
}
