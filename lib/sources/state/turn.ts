import type { Settings } from '../../settings/settings.ts';
import { type Answer, isNewToken, slowDownloader, type SourceState, withOutage, withToken } from './state.ts';

export interface FetchRequest {
  /** Which outage stands in its way. */
  part: string;
  /** What it downloads. Several charts may be made from one thing. */
  thing: string;
  token?: string;
  /** Set for a look whose answer is shared. */
  poll?: { question: string; everyMs: number };
}

/** `write` must be stored first, by compare-and-swap; whoever loses decides again. */
export type Turn = { write?: SourceState } & (
  | { action: 'ask' | 'wait' }
  | { action: 'fail'; cause: string }
  | { action: 'reuse'; answer: Answer; nextPollAt: number }
);

/** Decides whether this worker goes to the server. */
export function takeTurn(
  state: SourceState,
  { part, thing, token, poll }: FetchRequest,
  settings: Settings,
  now: number,
): Turn {
  const forced = isNewToken(state, token);
  const answer = poll && !forced ? state.answers[poll.question] : undefined;
  if (poll && answer && now < answer.at + poll.everyMs) {
    return { action: 'reuse', answer, nextPollAt: answer.at + poll.everyMs };
  }

  const outage = state.outages[part];
  if (outage && now < outage.nextProbeAt && (outage.probing || !forced)) {
    // The probe under way serves a new token too.
    return { action: 'fail', cause: outage.cause, write: forced && !poll ? withToken(state, token) : undefined };
  }
  if (slowDownloader(state, thing, now)) {
    if (!poll || !answer) return outage ? { action: 'fail', cause: outage.cause } : { action: 'wait' };
    return { action: 'reuse', answer, nextPollAt: now + Math.min(poll.everyMs, settings.firstByteTimeout) };
  }
  if (outage) {
    // If this worker dies, the next may probe once a download would have timed out.
    const claim = { cause: outage.cause, probing: true, nextProbeAt: now + settings.downloadTimeout };
    return { action: 'ask', write: withOutage(state, part, claim, now) };
  }

  if (!poll || !answer) return { action: 'ask' };
  const pollingFor = now - (state.pollingSince ?? 0);
  if (pollingFor >= settings.downloadTimeout) return { action: 'ask', write: { ...state, pollingSince: now } };
  const wait = Math.min(poll.everyMs, Math.max(pollingFor, settings.retryDelay / 2));
  return { action: 'reuse', answer, nextPollAt: now + wait };
}

/** Probes take a fifth of one worker at most, and a source that fails quickly is soon tried again. */
export function pauseAfter(attemptMs: number, settings: Settings): number {
  return Math.max(4 * attemptMs, settings.retryDelay / 2);
}
