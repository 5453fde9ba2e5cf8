import { timestamp } from '../../util/duration.ts';
import { withFailure, withoutFailure, withRemedyOutcome } from '../failures.ts';
import { entryOf, type Observation, releaseInHand, type Situation } from '../observation.ts';
import { fullInventory } from '../plan.ts';
import { withChange, withSuperseded } from '../revisions.ts';
import { isApplying, type ReleaseState, type Rollout } from '../state.ts';
import { aborted } from '../steps.ts';
import { withNextStep } from './failures.ts';
import { presentAttempt, withWritten } from './history.ts';
import { type Change, merged, type Transitions } from './transition.ts';
import { withRollbackFault } from './orders.ts';

/** The start and the end of a rollout. */
export const rolloutTransitions = {
  'start-test': (before, { rollout }) => started(before, rollout),

  'start-uninstall'(before, { rollout }) {
    const { state } = before;
    const cleared = state.failure?.recheck ? withoutFailure(state) : state;
    return merged({ state: { ...cleared, inventory: fullInventory(before) } }, started(before, rollout));
  },

  // A longer timeout, or no wait, takes effect on the rollout that it was meant to help.
  'update-rollout'(before, { spec }) {
    const { rollout } = before.state;
    const attempt = presentAttempt(before);
    if (!rollout || !isApplying(rollout) || rollout.action === 'rollback') return { state: { attempt } };
    const { timeoutMs, wait, waitForJobs, onFailure } = spec[rollout.action];
    const policy = { ...rollout.policy, timeoutMs, wait, waitForJobs };
    return { state: { attempt, rollout: { ...rollout, policy, onFailure } } };
  },

  'catch-up'({ state, now }, { rollout, uid }) {
    const [known] = state.revisions;
    const isRestored = isApplying(rollout) && known?.uid !== undefined && known.uid !== uid;
    return {
      state: {
        rollout,
        revisions: isApplying(rollout) ? withChange(state.revisions, rollout.revision, { uid }) : state.revisions,
        unverifiedSince: isRestored ? timestamp(now) : state.unverifiedSince,
        otherWriter: isApplying(rollout) ? undefined : state.otherWriter,
      },
      observed: { contents: undefined, step: { enteredAt: now } },
    };
  },

  'abandon-rollout'({ state, now }, { reason, ended }) {
    const { rollout } = state;
    if (!rollout) return {};
    const run = ended && rollout.hookRuns[ended.position];
    const hookRuns = run
      ? { ...rollout.hookRuns, [ended.position]: { ...run, completed_at: timestamp(now), phase: ended.phase } }
      : rollout.hookRuns;
    // Its objects may be just what the next revision wants.
    const kept = isApplying(rollout) ? { ...rollout, hookRuns, added: [] } : { ...rollout, hookRuns };
    return {
      state: {
        ...withRemedyOutcome(withRollbackFault(state, reason), 'failed', reason, now),
        rollout: aborted(kept, reason, now),
      },
      observed: { step: { enteredAt: now } },
    };
  },

  'drop-rollout'(before, { reason, occurrence }) {
    const { state, observed, now } = before;
    const { draft } = observed;
    // Nothing was stored, so it is as if the rollout had never started. Any fault is still to be dealt with.
    if (draft?.before) {
      const unset = { rollout: undefined, owned: undefined, forced: undefined, print: undefined };
      return { state: { ...unset, ...draft.before }, observed: { draft: { action: draft.action } } };
    }
    if (!occurrence) return { state: withoutRollout(before, reason), observed: ended(before) };
    const failed = withFailure(state, occurrence, observed.settings, now);
    return {
      state: withNextStep({ ...failed, ...withoutRollout({ ...before, state: failed }, reason) }, observed),
      observed: { ...ended(before), fault: undefined, hasFailed: true },
    };
  },

  'mark-deployed'(before, { rollout, mark }, { written, chartNotes }) {
    const { state, observed, now } = before;
    const stored = withWritten(before, written);
    const deployed = withChange(stored.state.revisions, rollout.revision, { status: 'deployed' });
    const durationMs = now - Date.parse(rollout.startedAt);
    return {
      state: {
        ...(rollout.isRemedy ? withRemedyOutcome(state, 'succeeded', undefined, now) : state),
        rollout: undefined,
        revisions: withSuperseded(deployed, rollout.revision),
        inventory: observed.contents?.objects ?? state.inventory,
        owned: !mark.isTakeover && { firstDeployed: deployed[0]?.firstDeployed ?? '' },
        attempt: rollout.action === 'rollback' ? state.attempt : state.attempt && { ...state.attempt, durationMs },
        chartNotes,
      },
      observed: { ...stored.observed, ...ended(before) },
    };
  },

  'mark-aborted'(before, { rollout }, { written }) {
    // It may have been marked already, by a pass that did not live to say so.
    const stored = withWritten(before, written.length > 0 ? written : [entryOf(before, rollout.revision) ?? []].flat());
    const state = isApplying(rollout) ? stored.state : {};
    return { state: { ...state, rollout: undefined }, observed: { ...stored.observed, ...ended(before) } };
  },

  'mark-tested'(before, { rollout, mark }, { written }) {
    const { state, observed } = before;
    const runs = Object.entries(rollout.hookRuns).map(
      ([position, run]) => [observed.contents?.hooks[Number(position)]?.name ?? '', run] as const,
    );
    const tests = { passed: mark.testsPassed === true, message: rollout.abortReason, runs: Object.fromEntries(runs) };
    return {
      state: { rollout: undefined, revisions: withChange(state.revisions, rollout.revision, { tests }) },
      observed: { ...withWritten(before, written).observed, ...ended(before) },
    };
  },

  'mark-uninstalling'(before, { revision, mark }, { written }) {
    const stored = withWritten(before, written);
    const change = { deleted: timestamp(before.now), wasLive: mark.origin.wasLive };
    return { ...stored, state: { revisions: withChange(stored.state.revisions, revision, change) } };
  },

  'mark-uninstalled': (before, _, { written }) => withWritten(before, written),

  'finish-uninstall'(before) {
    const { state, observed, now } = before;
    const [known] = state.revisions;
    const newest = observed.history?.entries.at(-1);
    const message = `Release ${releaseInHand(before).target.name} is uninstalled`;
    const events = state.deleting ? [{ type: 'Normal', reason: 'Uninstalled', message } as const] : [];
    const last = known && {
      deleted: timestamp(now),
      ...known,
      status: 'uninstalled' as const,
      uid: newest?.uid ?? known.uid,
    };
    const next = state.failure?.action === 'uninstall' ? withoutFailure(state) : state;
    return {
      state: {
        ...(state.rollout?.isRemedy ? withRemedyOutcome(next, 'succeeded', undefined, now) : next),
        ...{ rollout: undefined, owned: undefined, otherWriter: undefined, unverifiedSince: undefined },
        revisions: last ? [last] : [],
        inventory: [],
      },
      observed: { ...ended(before), events: [...observed.events, ...events] },
    };
  },
} satisfies Partial<Transitions>;

function started({ observed, now }: Situation, rollout: Rollout): Change {
  return {
    state: { rollout: { ...rollout, expectedAt: timestamp(now) } },
    observed: {
      rolloutCount: observed.rolloutCount + 1,
      draft: undefined,
      contents: undefined,
      step: { enteredAt: now },
    },
  };
}

function ended({ now }: Situation): Partial<Observation> {
  return { contents: undefined, decoded: undefined, draft: undefined, step: { enteredAt: now } };
}

/** The state once a rollout has been left where it is, since its revision is no longer helmq's to write. */
function withoutRollout(before: Situation, reason: string): Partial<ReleaseState> {
  const { state, now } = before;
  const { rollout } = state;
  if (!rollout) return {};
  const noted = rollout.isRemedy ? withRemedyOutcome(state, 'failed', reason, now) : withRollbackFault(state, reason);
  const given = { ...noted, rollout: undefined };
  if (!isApplying(rollout) || state.revisions[0]?.uid) return given;
  const entry = entryOf(before, rollout.revision);
  if (entry?.rolloutId === rollout.id) {
    return { ...given, revisions: withChange(state.revisions, rollout.revision, { uid: entry.uid }) };
  }
  // Its revision was never stored: the worker stopped just before that, or lost the race for it.
  const revisions = state.revisions.slice(1);
  const isInstalled = revisions[0] !== undefined && revisions[0].status !== 'uninstalled';
  const owned = isInstalled || rollout.action !== 'install' ? state.owned : undefined;
  const isOrdered = rollout.isOrdered && state.rollback?.phase === 'holding';
  const rollback = isOrdered ? ({ ...state.rollback, phase: 'asked', revision: undefined } as const) : state.rollback;
  return { rollout: undefined, revisions, owned, rollback, forced: state.forced ?? rollout.forced };
}
