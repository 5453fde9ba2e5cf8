import { sameJson } from '../../util/json.ts';
import type { Pin } from '../remote.ts';

export interface Answer {
  pin: Pin;
  at: number;
}

export interface Outage {
  cause: string;
  /** Nobody tries again before this, unless a person asks. */
  nextProbeAt: number;
  probing?: boolean;
}

/** The lease of the one worker that is on a slow download. */
export interface SlowDownload {
  worker: string;
  until: number;
}

/** What all workers know of one source. Times are in epoch milliseconds. */
export interface SourceState {
  /** By the digest of the question. */
  answers: Record<string, Answer>;
  /** Under `look`, and apart for each chart's download, so that one bad archive does not stop the other charts. */
  outages: Record<string, Outage>;
  /** Digests of the refresh tokens that were served, newest last. */
  tokens: string[];
  /** Set while one worker renews an answer. */
  pollingSince?: number;
  /** By what is downloaded: `look`, or one archive, artifact or commit. */
  slow?: Record<string, SlowDownload>;
}

export const emptyState: SourceState = { answers: {}, outages: {}, tokens: [] };

export const keptFor = 7 * 24 * 3600_000;

// These keep a state well within the 1 MiB of a ConfigMap.
const maxAnswers = 500;
const maxOutages = 100;
const maxTokens = 2000;
const maxCause = 1000;

function newest<T>(
  items: Record<string, T>,
  timeOf: (item: T) => number,
  count: number,
  now: number,
): Record<string, T> {
  const recent = Object.entries(items).filter(([, item]) => now - timeOf(item) < keptFor);
  return Object.fromEntries(recent.sort(([, a], [, b]) => timeOf(b) - timeOf(a)).slice(0, count));
}

export function isNewToken(state: SourceState, token: string | undefined): token is string {
  return token !== undefined && !state.tokens.includes(token);
}

export function withToken(state: SourceState, token: string | undefined): SourceState {
  return isNewToken(state, token) ? { ...state, tokens: [...state.tokens, token].slice(-maxTokens) } : state;
}

export function withOutage(state: SourceState, part: string, outage: Outage, now: number): SourceState {
  const outages = { ...state.outages, [part]: { ...outage, cause: outage.cause.slice(0, maxCause) } };
  return { ...state, outages: newest(outages, ({ nextProbeAt }) => nextProbeAt, maxOutages, now) };
}

export function withoutOutage(state: SourceState, part: string): SourceState {
  if (!state.outages[part]) return state;
  return { ...state, outages: Object.fromEntries(Object.entries(state.outages).filter(([name]) => name !== part)) };
}

export function slowDownloader({ slow }: SourceState, thing: string, now: number): string | undefined {
  const lease = slow?.[thing];
  return lease && now < lease.until ? lease.worker : undefined;
}

export function withSlowDownload(state: SourceState, thing: string, lease: SlowDownload, now: number): SourceState {
  const running = Object.entries(state.slow ?? {}).filter(([, { until }]) => now < until);
  return { ...state, slow: { ...Object.fromEntries(running), [thing]: lease } };
}

export function withoutSlowDownload(state: SourceState, thing: string, worker: string): SourceState {
  if (state.slow?.[thing]?.worker !== worker) return state;
  return { ...state, slow: Object.fromEntries(Object.entries(state.slow).filter(([name]) => name !== thing)) };
}

export function withAnswer(state: SourceState, question: string, answer: Answer): SourceState {
  const { at, pin } = answer;
  const known = state.answers[question];
  if (known && (known.at > at || sameJson(known, answer))) return state;
  const confirmed = Object.entries(state.answers).map(([key, other]): [string, Answer] => [
    key,
    pin.snapshot && other.pin.snapshot === pin.snapshot ? { ...other, at: Math.max(at, other.at) } : other,
  ]);
  const answers = { ...Object.fromEntries(confirmed), [question]: answer };
  return { ...state, answers: newest(answers, (kept) => kept.at, maxAnswers, at) };
}
