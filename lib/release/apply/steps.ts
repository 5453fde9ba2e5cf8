import { timestamp } from '../../util/duration.ts';
import type { Sent } from '../commands.ts';
import type { Situation, StepFacts } from '../observation.ts';
import { type HookProgress, type HookRun, isApplying, type ReleaseState, type Rollout } from '../state.ts';
import { appliedClientSide, atStep } from '../steps.ts';
import { withWritten } from './history.ts';
import type { Change, Transitions } from './transition.ts';

const maxWarnings = 10;

/** Progress within a rollout. */
export const stepTransitions = {
  'go-to-step': ({ state: { rollout }, observed, now }, { step }) => ({
    state: { rollout: rollout && atStep(rollout, step, now) },
    // Applying needs every kind to be served, which a hook may just have seen to.
    observed: { step: { enteredAt: now }, contents: step === 'apply' ? undefined : observed.contents },
  }),

  'read-contents': (_before, _, contents) => ({ observed: { contents } }),

  checkpoint: (before, _, { written }) => ({ observed: { history: withWritten(before, written).observed?.history } }),

  'apply-objects'(before, { rollout, positions }, result) {
    const { sent = [], refusals = [] } = before.observed.step;
    const { cursor = 0, refused = [] } = rollout;
    const stillRefused = result.refusals.map(({ position }) => position);
    const hasProgress = positions.some((position) => position >= cursor || !stillRefused.includes(position));
    const next = {
      ...rollout,
      cursor: Math.max(cursor, ...positions.map((position) => position + 1)),
      refused: [...refused.filter((position) => !positions.includes(position)), ...stillRefused].sort((a, b) => a - b),
      // The timeout never ends an apply that is getting somewhere.
      failingSince: hasProgress ? undefined : rollout.failingSince,
    };
    const faults = result.refusals.map(({ fault }) => fault);
    return {
      state: afterSending(before.state, next, result),
      observed: {
        step: { ...before.observed.step, sent: [...sent, ...stillRefused], refusals: [...refusals, ...faults] },
      },
    };
  },

  'check-ready': (before, _, awaiting) => answered(before, { ...awaiting, isDone: !awaiting.waitingFor }),

  'check-gone': (before, _, { waitingFor }) => answered(before, { waitingFor, isDone: !waitingFor }),

  'go-to-hook'({ state: { rollout }, now }, { event, index, phase, position }) {
    if (!rollout) return {};
    const hook: HookProgress = { event, index, phase, since: timestamp(now) };
    const run: HookRun = { started_at: hook.since, phase: 'Running' };
    const hookRuns = position === undefined ? rollout.hookRuns : { ...rollout.hookRuns, [position]: run };
    return {
      state: { rollout: { ...rollout, hook, hookRuns, failingSince: undefined } },
      observed: { step: { enteredAt: now } },
    };
  },

  'find-hook-objects': (before, _, { found }) => seen(before, { hookObject: { found, wasDeleted: false } }),

  'create-hook'({ state }, { rollout }, result) {
    const hook = rollout.hook && ({ ...rollout.hook, phase: 'running', uids: result.uids } as const);
    return { state: afterSending(state, { ...rollout, hook, failingSince: undefined }, result) };
  },

  'check-hook'(before, { rollout, position }, awaiting) {
    if (awaiting.waitingFor) return answered(before, awaiting);
    return {
      ...seen(before, { isDone: true }),
      state: { rollout: withHookEnded(rollout, position, 'Succeeded', before.now) },
    };
  },

  'check-abandoned-hook': (before, _, abandonedHook) => answered(before, { abandonedHook }),

  delete(before, { deletion }, { found, isCutShort }): Change {
    if (deletion.of === 'hooks') return answered(before, { hookObject: { found, wasDeleted: true } });
    if (!('revisions' in deletion)) return seen(before, { isDone: !isCutShort });
    const { history } = before.observed;
    const entries = history?.entries.filter((entry) => !deletion.revisions.includes(entry)) ?? [];
    return { observed: { history: history && { ...history, entries } } };
  },
} satisfies Partial<Transitions>;

export function withHookEnded(rollout: Rollout, position: number, phase: HookRun['phase'], now: number): Rollout {
  const run = {
    started_at: rollout.hookRuns[position]?.started_at ?? timestamp(now),
    completed_at: timestamp(now),
    phase,
  };
  return { ...rollout, hookRuns: { ...rollout.hookRuns, [position]: run } };
}

export function withWarnings(warnings: string[], more: string[]): string[] {
  return more.length === 0 ? warnings : [...new Set([...warnings, ...more])].slice(0, maxWarnings);
}

function afterSending(state: ReleaseState, rollout: Rollout, { warnings, fellBack }: Sent): Partial<ReleaseState> {
  return {
    rollout: fellBack && isApplying(rollout) ? appliedClientSide(rollout) : rollout,
    warnings: withWarnings(state.warnings, warnings),
  };
}

function seen({ observed }: Situation, facts: Partial<StepFacts>): Change {
  return { observed: { step: { ...observed.step, ...facts } } };
}

/** The step has had an answer and no error, so any run of errors is over. */
function answered(before: Situation, facts: Partial<StepFacts>): Change {
  const { rollout } = before.state;
  const state = rollout?.failingSince ? { rollout: { ...rollout, failingSince: undefined } } : undefined;
  return { ...seen(before, facts), state };
}
