import { nextRepairAt, withDriftFindings } from '../drift.ts';
import { type HealthFindings, withFindings, withoutPastSpell } from '../health.ts';
import type { ResourceEvent, Situation } from '../observation.ts';
import { helmTimeoutMs } from '../policies.ts';
import type { Change, Transitions } from './transition.ts';

/** What a look at a release's live objects showed. */
export const objectTransitions = {
  'check-drift'({ state, observed, now }, { policy, repairs }, findings) {
    const last = state.drift && { ...state.drift, repairs };
    const drift = withDriftFindings(last, findings, policy.repair, observed.settings, now);
    const repaired = findings.drifted.flatMap(({ outcome, text }) => (outcome === 'repaired' ? text : []));
    const news = {
      DriftCorrected: repaired.slice(0, 20),
      DriftDetected: policy.repair || drift.changes.join() === last?.changes.join() ? [] : drift.changes,
      DriftContested: drift.contested?.filter((text) => !last?.contested?.includes(text)) ?? [],
    };
    const events = Object.entries(news).flatMap(([reason, texts]): ResourceEvent[] =>
      texts.length > 0 ? [{ type: 'Warning', reason, message: texts.join('; ') }] : [],
    );
    const lookAgainAt = nextRepairAt(drift, findings) ?? observed.lookAgainAt;
    return { state: { drift }, observed: { drift: findings, lookAgainAt, events: [...observed.events, ...events] } };
  },

  'check-health': (before, { revision }, findings) => withHealth(before, revision, findings),
} satisfies Partial<Transitions>;

export function withHealth(
  { state, observed, now }: Situation,
  revision: number,
  findings: HealthFindings | { fault: string },
): Change {
  const { spec, settings, events } = observed;
  const last = withoutPastSpell(state.health, settings, now);
  const timeoutMs = spec?.upgrade.timeoutMs ?? last?.timeoutMs ?? helmTimeoutMs;
  const health = { ...withFindings(last, findings, timeoutMs, now), revision };
  const { status, message, illSince } = health;
  // One Event for a spell of ill health, however often its Pods restart.
  const isNews = status === 'Unhealthy' && illSince !== last?.illSince;
  const news: ResourceEvent[] = isNews ? [{ type: 'Warning', reason: status, message }] : [];
  return { state: { health }, observed: { isHealthChecked: true, events: [...events, ...news] } };
}
