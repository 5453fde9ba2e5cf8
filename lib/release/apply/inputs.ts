import { contentDigest } from '../digests.ts';
import type { Observation, Situation } from '../observation.ts';
import type { Transitions } from './transition.ts';

/** What the resource asks for, and which chart that means. */
export const inputTransitions = {
  'read-spec': ({ state: { rollout, target } }, _, { spec, inputs, print, changes }) => ({
    state: {
      notes: spec.notes,
      actor: target && spec.actor,
      rollout: rollout?.action === 'uninstall' ? { ...rollout, policy: spec.uninstall } : rollout,
    },
    observed: { spec, inputs, print, inputChanges: changes },
  }),

  'resolve-chart'(before, { spec }, { id, version, revision, nextPollAt }) {
    const { observed, now } = before;
    // The answer may be one that another release got earlier.
    const lookedAt = nextPollAt === undefined ? now : nextPollAt - (spec.chart.pollMs ?? 0);
    const { refreshToken } = spec.chart;
    return {
      state: { chart: { id, version, revision, nextPollAt, lookedAt, inputs: observed.inputs ?? '', refreshToken } },
      observed: { chart: chartFacts(before, id, true) },
    };
  },

  'reuse-chart': (before) => ({
    observed: { chart: chartFacts(before, before.state.chart?.id ?? '', false), chartFault: undefined },
  }),

  'check-dismantling': (_before, _, isDismantling) => ({ observed: { isDismantling } }),

  'find-dependants': (_before, _, dependants) => ({ observed: { dependants } }),
} satisfies Partial<Transitions>;

function chartFacts(
  { observed: { resource, spec } }: Situation,
  id: string,
  isResolved: boolean,
): Observation['chart'] {
  return spec && { id, content: contentDigest(resource, spec, id), isResolved };
}
