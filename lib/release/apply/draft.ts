import { timestamp } from '../../util/duration.ts';
import { withoutFailure } from '../failures.ts';
import { withNewRevision, withoutPastSpell } from '../health.ts';
import { uniqueRefs, withoutRefs } from '../object.ts';
import type { Draft, Situation } from '../observation.ts';
import { presentPackage } from '../packages.ts';
import { fullInventory } from '../plan.ts';
import { withChange, withNewest } from '../revisions.ts';
import { withBaseline, withWritten } from './history.ts';
import type { Change, Transitions } from './transition.ts';
import { withHold } from './orders.ts';
import { presentPrint, rollbackTrigger, triggersOf } from '../triggers.ts';

/** The making of a next revision, up to the moment that it is stored. */
export const draftTransitions = {
  'start-draft': (_, { action }) => ({ observed: { draft: { action } } }),

  'check-dependencies': (before) => drafted(before, { areDependenciesReady: true }),

  'load-chart': (before, _, chart) => drafted(before, { chart }),

  'note-attempt'(before, { action, chartVersion }) {
    const { resource, inputs = '', chart, spec } = before.observed;
    const source = { chart: chart?.id ?? '', chartVersion, sourceRevision: before.state.chart?.revision };
    const attempt = { action, generation: resource.generation, inputs, ...source, memo: spec?.memo };
    // A render from before this only served to compare, and may have failed.
    return { ...drafted(before, { isAttemptNoted: true, rendered: undefined }), state: { attempt, drift: undefined } };
  },

  'show-progress': (before) => drafted(before, { isProgressShown: true }),

  // A render from before the CRDs went in has other `.Capabilities`.
  'install-crds': (before, _, crdRefusals) => drafted(before, { crdRefusals, rendered: undefined }),

  render: (before, _, rendered) => drafted(before, { rendered }),

  preflight: (before, _, prepared) => drafted(before, { prepared }),

  'prepare-rollback': (before, { to }, prepared) => drafted(before, { prepared, rollbackTo: to.number }),

  'start-rollout'(before, { prepared, wasLive, isTakeover }) {
    const { state, observed, now } = before;
    const { rollout, objects, existing, warnings } = prepared;
    const made = {
      digest: observed.chart?.content,
      package: presentPackage(before),
      sourceRevision: state.chart?.revision,
      memo: observed.spec?.memo,
    };
    const isRollback = rollout.action === 'rollback';
    const order = rollout.isOrdered ? state.rollback?.order : undefined;
    const held = order && withHold(before, rollout.revision);
    const { chartVersion } = prepared.revision;
    const revision = {
      ...prepared.revision,
      ...(!isRollback && made),
      triggers: isRollback
        ? [rollbackTrigger(observed.draft?.rollbackTo ?? 0, state.revisions[0], order)]
        : triggersOf(before, chartVersion),
      hold: order && { order, against: held?.rollback?.against },
      wasLive: wasLive || undefined,
    };
    const times = { startedAt: timestamp(now), stepStartedAt: timestamp(now), expectedAt: timestamp(now) };
    return {
      state: {
        ...held,
        ...(!isRollback && { print: presentPrint(before, chartVersion), retried: undefined }),
        rollout: { ...rollout, ...times, forced: order ? undefined : state.forced },
        revisions: withNewest(withBaseline(before), revision),
        // An object that is taken over joins only when the revision is deployed, so no remedy can delete it.
        inventory: uniqueRefs([...fullInventory(before), ...withoutRefs(objects, existing)]),
        owned: !isTakeover && { firstDeployed: revision.firstDeployed },
        warnings,
        forced: undefined,
      },
      observed: { ...drafted(before, { before: state }).observed, rolloutCount: observed.rolloutCount + 1 },
    };
  },

  'store-revision'(before, { rollout }, { written }) {
    const { state, observed, now } = before;
    const { history } = withWritten(before, written).observed ?? {};
    return {
      state: {
        // The cause that kept the revision from being stored has cleared.
        ...(state.failure?.recheck ? withoutFailure(state) : state),
        revisions: withChange(state.revisions, rollout.revision, { uid: written[0]?.uid }),
        otherWriter: undefined,
        unverifiedSince: undefined,
        health: withNewRevision(
          withoutPastSpell(state.health, observed.settings, now),
          rollout.revision,
          rollout.policy.timeoutMs,
          now,
        ),
      },
      observed: {
        history: history && { ...history, readAt: now },
        ...{ draft: undefined, decoded: undefined, contents: undefined, step: { enteredAt: now } },
        inputChanges: rollout.action === 'rollback' ? observed.inputChanges : undefined,
      },
    };
  },
} satisfies Partial<Transitions>;

function drafted({ observed: { draft } }: Situation, change: Partial<Draft>): Change {
  return { observed: { draft: draft && { ...draft, ...change } } };
}
