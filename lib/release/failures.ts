import type { Failure, Fault, Recheck, Remedy } from '../failures/failure.ts';
import { hintFor } from '../failures/hint.ts';
import type { Settings } from '../settings/settings.ts';
import { timestamp } from '../util/duration.ts';
import type { FailurePolicy } from './spec.ts';
import type { ReleaseState } from './state.ts';

/** A failure as it happened, before it is compared with those before it. */
export type Occurrence = Omit<Fault, 'trait'> & Pick<Failure, 'action' | 'revision' | 'inputs' | 'chart'>;

/** How a failure that changed nothing is tried again. */
export interface RecheckPolicy {
  /** The longest pause. */
  maxMs: number;
  /** Always take the longest pause, whatever happens in the cluster. */
  isSlow: boolean;
}

type Timing = Pick<Settings, 'retryDelay' | 'slowRetry' | 'transientAttempts'>;

const failuresKept = 8;
// However busy the cluster is, its events cause no more than one recheck of a lasting failure in this time.
const maxRecheckGapMs = 30_000;

/** Something is in the way, which says nothing against the release's inputs. */
export function isObstacle({ kind }: Pick<Failure, 'kind'>): boolean {
  return kind === 'Transient' || kind === 'Blocked';
}

export function backoffMs(failuresInARow: number, { retryDelay, slowRetry }: Timing): number {
  return Math.min(retryDelay * 2 ** (failuresInARow - 1), slowRetry);
}

/** Moves the present failure to the history: the release has succeeded, or its inputs have changed. */
export function withoutFailure(state: ReleaseState): ReleaseState {
  const earlierFailures = state.failure ? remember(state.failure, state.earlierFailures) : state.earlierFailures;
  return { ...state, failure: undefined, earlierFailures, setbacks: 0 };
}

/** The same, and the resource's retries count from zero again. */
export function withCleanSlate(state: ReleaseState): ReleaseState {
  return { ...withoutFailure(state), failedAttempts: { install: 0, upgrade: 0 } };
}

/** Gives the release fresh retries. The cause stays until an attempt has another outcome. */
export function withFreshRetries(state: ReleaseState): ReleaseState {
  const fresh = { final: false, retryAt: undefined, recheck: undefined, deadLetteredAt: undefined };
  const failure = state.failure && { ...state.failure, ...fresh };
  return { ...state, failure, failedAttempts: { install: 0, upgrade: 0 }, setbacks: 0 };
}

/** Records a failure that stored no revision, or left one to be resumed. */
export function withFailure(
  state: ReleaseState,
  occurrence: Occurrence,
  timing: Timing,
  now: number,
  recheckPolicy?: RecheckPolicy,
): ReleaseState {
  const present = state.failure;
  const recheck = recheckPolicy && nextRecheck(present?.recheck, recheckPolicy, timing, now);
  // A recheck that meets the same cause is no news: not another failure, dead letter or notice.
  if (recheck && present?.recheck && present.cause === occurrence.cause) {
    return { ...state, failure: { ...present, recheck }, setbacks: 0 };
  }
  if (present && present.cause !== occurrence.cause && outranks(state, present, occurrence, now)) {
    const setbacks = state.setbacks + 1;
    const aside = { ...occurrence, count: 1, firstAt: timestamp(now), lastAt: timestamp(now), final: false };
    const failure = setbacks >= timing.transientAttempts ? deadLettered(present, now) : present;
    return { ...state, failure, setbacks, earlierFailures: remember(aside, state.earlierFailures) };
  }
  // An uninstall is tried until it works, whatever stopped it.
  const isRetried = isObstacle(occurrence) || state.deleting === true || occurrence.action === 'uninstall';
  const setbacks = isRetried ? state.setbacks + 1 : 0;
  const next = replaced({ ...state, setbacks }, occurrence, now);
  const failure = { ...next.failure, final: !isRetried, recheck };
  // The count runs on through a redrive, which starts the setbacks afresh.
  const attempts = Math.min(failure.count, setbacks);
  const isDead = occurrence.kind === 'Transient' ? attempts >= timing.transientAttempts : occurrence.kind !== 'Blocked';
  return { ...next, failure: isDead ? deadLettered(failure, now) : failure };
}

/** Records a failed install, upgrade or test, with the remedy and the retry that the resource's policy gives it. */
export function withFailedAttempt(
  state: ReleaseState,
  occurrence: Occurrence,
  { counter, policy }: { counter: 'install' | 'upgrade'; policy: FailurePolicy },
  timing: Timing,
  now: number,
): ReleaseState {
  const failed = state.failedAttempts[counter] + 1;
  const final = occurrence.kind === 'Crash' || (policy.retries >= 0 && failed > policy.retries);
  const remedy: Remedy | undefined =
    policy.remedy !== 'none' && (!final || policy.remedyLast)
      ? { action: policy.remedy, outcome: 'pending', at: timestamp(now) }
      : undefined;
  const retryAt = final ? undefined : timestamp(now + (policy.retryDelayMs ?? backoffMs(failed, timing)));
  const next = replaced(
    { ...state, setbacks: 0, failedAttempts: { ...state.failedAttempts, [counter]: failed } },
    occurrence,
    now,
  );
  const failure = { ...next.failure, final, remedy, retryAt };
  return {
    ...next,
    failure: final || failed >= (policy.deadLetterAfter ?? Infinity) ? deadLettered(failure, now) : failure,
  };
}

/** Records how the remedy went, beside the cause. */
export function withRemedyOutcome(
  state: ReleaseState,
  outcome: Remedy['outcome'],
  message: string | undefined,
  now: number,
): ReleaseState {
  const { failure } = state;
  if (failure?.remedy?.outcome !== 'pending') return state;
  return { ...state, failure: { ...failure, remedy: { ...failure.remedy, outcome, message, at: timestamp(now) } } };
}

function nextRecheck(
  last: Recheck | undefined,
  { maxMs, isSlow }: RecheckPolicy,
  timing: Timing,
  now: number,
): Recheck {
  const count = (last?.count ?? 0) + 1;
  const pauseMs = isSlow ? maxMs : Math.min(backoffMs(count, timing), maxMs);
  const gapMs = isSlow ? pauseMs : Math.min(1000 * 2 ** (count - 1), maxRecheckGapMs, pauseMs);
  return { count, notBefore: timestamp(now + gapMs), dueAt: timestamp(now + pauseMs) };
}

/** Whether the present failure stays the one that is shown, so that the new one only goes into the history. */
function outranks({ rollout }: ReleaseState, present: Failure, next: Occurrence, now: number): boolean {
  if (isObstacle(present)) return false;
  // Whatever else a recheck meets shows that the old cause has cleared, unless it kept the recheck from getting there.
  if (present.recheck)
    return next.kind === 'Transient' || (next.step === 'dependencies' && present.chart !== undefined);
  const isCleaningUp = rollout?.step === 'abort' || present.remedy?.outcome === 'pending';
  return present.final || isCleaningUp || Date.parse(present.retryAt ?? '') > now;
}

/** A failure of the same kind for the same inputs counts on from the one before, and shares its dead letter. */
function replaced(state: ReleaseState, occurrence: Occurrence, now: number): ReleaseState & { failure: Failure } {
  const present = state.failure;
  const repeated = present?.kind === occurrence.kind && present.inputs === occurrence.inputs ? present : undefined;
  const failure = {
    ...occurrence,
    hint: hintFor(occurrence.cause),
    count: (repeated?.count ?? 0) + 1,
    firstAt: repeated?.firstAt ?? timestamp(now),
    lastAt: timestamp(now),
    final: false,
    deadLetteredAt: repeated?.deadLetteredAt,
  };
  const isWorthKeeping = present && (!repeated || present.remedy || present.cause !== occurrence.cause);
  return {
    ...state,
    failure,
    earlierFailures: isWorthKeeping ? remember(present, state.earlierFailures) : state.earlierFailures,
  };
}

function deadLettered(failure: Failure, now: number): Failure {
  return { ...failure, deadLetteredAt: failure.deadLetteredAt ?? timestamp(now) };
}

/** A run of obstacles or rechecks at one step takes one place, so that it cannot push a true cause out of the history. */
function remember(failure: Failure, earlier: Failure[]): Failure[] {
  const [last, ...rest] = earlier;
  const isOfRun = last && (isObstacle(last) || (last.inputs === failure.inputs && last.revision === undefined));
  const repeats = isOfRun && last.kind === failure.kind && last.step === failure.step;
  return [failure, ...(repeats ? rest : earlier)].slice(0, failuresKept);
}
