import type { Settings } from '../settings/settings.ts';
import { backoffMs } from './failures.ts';
import type { Waiting } from './observation.ts';
import type { ReleaseSpec } from './spec.ts';
import type { ReleaseState } from './state.ts';
import { deadlineOf } from './steps.ts';

export interface PassOutcome {
  state: ReleaseState;
  spec?: Pick<ReleaseSpec, 'intervalMs' | 'chart' | 'isDriftPolled'>;
  waiting?: Waiting;
  /** The watcher will see the end of the wait, so looks are only a safety net. */
  isFollowed?: boolean;
  /** A time by which the pass knows it must look again. */
  lookAgainAt?: number;
}

// An event wakes a Blocked release, so its own looks are only a safety net and start far apart.
const blockedHeadStart = 5;
// A resource that names no interval is polled at this many times the shortest.
const intervalsWithoutOne = 10;

/** When the release next needs a pass if nothing changes: the earliest of its wait, retry, alert and sweep. */
export function nextDueAt(
  { state, spec, waiting, isFollowed, lookAgainAt }: PassOutcome,
  settings: Settings,
  now: number,
  random: number,
): number | undefined {
  const { failure, rollout } = state;
  // Jitter keeps releases that were made together from staying in step.
  const after = (ms: number): number => now + ms * (1 + random / 10);
  const future = (time?: number): number | undefined => (time !== undefined && time > now ? time : undefined);
  const periodic = (ms?: number): number | undefined =>
    ms === undefined ? undefined : after(Math.max(ms, settings.minInterval));
  const times = [lookAgainAt];

  if (waiting)
    times.push(
      isFollowed ? Math.min(now + settings.waitPollMax, waiting.deadline) : nextLookAt(waiting, settings, now),
    );
  if (state.setbacks > 0) times.push(after(pauseAfterSetback(state, settings)));
  if (rollout?.failingSince) times.push(future(deadlineOf(rollout, rollout.failingSince)));
  if (failure?.kind === 'Blocked' && !state.alerted)
    times.push(future(Date.parse(failure.firstAt) + settings.blockedAlertAfter));
  const { pause, waiting: heldBack } = state.paused ?? {};
  if (pause?.until) times.push(Date.parse(pause.until));
  if (!state.hold) {
    const retryAt = failure?.retryAt ?? failure?.recheck?.dueAt;
    // A retry that is overdue is under way or has just met an obstacle, and those have their own times.
    if (retryAt !== undefined && !waiting && !heldBack && state.setbacks === 0) times.push(Date.parse(retryAt));
    if (failure ?? spec?.isDriftPolled) times.push(periodic(spec?.intervalMs));
    if (!spec?.isDriftPolled) times.push(periodic(settings.sweep));
    // Unless the release is failing, it shares its source's poll, which needs no pass.
    const pollAt = future(state.chart?.nextPollAt);
    const pollMs = failure && spec?.chart.pollMs;
    if (pollMs !== undefined) times.push(periodic(pollAt === undefined ? pollMs : pollAt - now));
  }
  const earliest = Math.min(...times.filter((time) => time !== undefined));
  return Number.isFinite(earliest) ? Math.round(earliest) : undefined;
}

/** How soon to look at the objects again if the watcher cannot follow them. */
export function objectPollMs({ spec, waiting }: PassOutcome, settings: Settings, now: number): number {
  if (waiting) return Math.max(1, nextLookAt(waiting, settings, now) - now);
  return Math.max(spec?.intervalMs ?? intervalsWithoutOne * settings.minInterval, settings.minInterval);
}

/** The longer something has taken, the less a late look costs. */
export function nextLookAt({ since, deadline }: Omit<Waiting, 'for'>, settings: Settings, now: number): number {
  const pause = (now - Date.parse(since)) / 4;
  return Math.min(now + Math.min(Math.max(pause, settings.waitPollMin), settings.waitPollMax), deadline);
}

function pauseAfterSetback({ failure, rollout, setbacks }: ReleaseState, settings: Settings): number {
  // A rollout has its timeout, and until then it is tried often.
  if (rollout) return Math.min(backoffMs(setbacks, settings), Math.max(settings.waitPollMax, settings.retryDelay));
  if (failure?.kind === 'Transient' && failure.deadLetteredAt) return settings.slowRetry;
  return backoffMs(setbacks + (failure?.kind === 'Blocked' ? blockedHeadStart : 0), settings);
}

/** A person hears of a verdict at once, and of an obstacle only when it lasts. */
export function shouldAlert({ failure }: ReleaseState, { blockedAlertAfter }: Settings, now: number): boolean {
  if (failure?.kind === 'Blocked') return now >= Date.parse(failure.firstAt) + blockedAlertAfter;
  return failure !== undefined && (failure.kind !== 'Transient' || failure.deadLetteredAt !== undefined);
}
