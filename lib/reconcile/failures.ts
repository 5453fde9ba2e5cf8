import type { Failure, Remedy, Step } from '../failures/failure.ts';
import { hintFor } from '../failures/hint.ts';
import { asReleaseError } from '../kube/api-failure.ts';
import { timestamp } from '../util/duration.ts';
import type { FailurePolicy } from '../release/spec.ts';
import type { ReleaseState } from '../release/state.ts';
import { shortened } from '../util/text.ts';
import type { Settings } from '../settings/settings.ts';
import type { Secrets } from '../values/secrets.ts';

/** A failure as it happened, before it is weighed against those before it. */
export type Occurrence = Pick<
  Failure,
  'kind' | 'step' | 'action' | 'cause' | 'object' | 'revision' | 'inputs' | 'chart'
>;

type Timing = Pick<Settings, 'retryDelay' | 'slowRetry' | 'transientAttempts'>;

const failuresKept = 8;
const maxCauseLength = 4000;

/** An error as people will see it: placed at its step, masked and bounded. */
export function describeError(
  error: unknown,
  running: Step,
  secrets: Secrets,
): Pick<Failure, 'kind' | 'step' | 'cause' | 'object'> {
  const { kind, message, step = running, object } = asReleaseError(error);
  const cause = shortened(secrets.mask(message), maxCauseLength);
  return { kind, step, cause, object: object?.name ? { ...object, name: secrets.mask(object.name) } : undefined };
}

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

/** Gives the release fresh retries. The cause stays until an attempt has another outcome. */
export function withFreshRetries(state: ReleaseState): ReleaseState {
  const failure = state.failure && { ...state.failure, final: false, retryAt: undefined, deadLetteredAt: undefined };
  return { ...state, failure, failedAttempts: { install: 0, upgrade: 0 }, setbacks: 0 };
}

/** Records a failure that stored no revision, or left one to be resumed. */
export function withFailure(state: ReleaseState, occurrence: Occurrence, timing: Timing, now: number): ReleaseState {
  const present = state.failure;
  // A deletion is tried until it works, whatever stopped it.
  const retried = isObstacle(occurrence) || state.deleting === true;
  const setbacks = retried ? state.setbacks + 1 : 0;
  if (present && stands(state, present, now) && present.cause !== occurrence.cause) {
    const aside = { ...occurrence, count: 1, firstAt: timestamp(now), lastAt: timestamp(now), final: false };
    const failure = setbacks >= timing.transientAttempts ? deadLettered(present, now) : present;
    return { ...state, failure, setbacks, earlierFailures: remember(aside, state.earlierFailures) };
  }
  const next = replaced({ ...state, setbacks }, occurrence, now);
  const failure = { ...next.failure, final: !retried };
  // The count runs on through a redrive, which starts the setbacks afresh.
  const attempts = Math.min(failure.count, setbacks);
  const isDead = occurrence.kind === 'Transient' ? attempts >= timing.transientAttempts : occurrence.kind !== 'Blocked';
  return { ...next, failure: isDead ? deadLettered(failure, now) : failure };
}

/** Records a failed install, upgrade or test, and decides on its remedy and its retry. */
export function withFailedAttempt(
  state: ReleaseState,
  occurrence: Occurrence,
  { counter, policy }: { counter: 'install' | 'upgrade'; policy: FailurePolicy },
  timing: Timing,
  now: number,
): ReleaseState {
  const failed = state.failedAttempts[counter] + 1;
  const final = occurrence.kind !== 'Unhealthy' || (policy.retries >= 0 && failed > policy.retries);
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

/** While a failure is final, is being cleaned up after or awaits its retry, nothing else takes its place. */
function stands({ rollout }: ReleaseState, failure: Failure, now: number): boolean {
  const cleaningUp = rollout?.step === 'abort' || failure.remedy?.outcome === 'pending';
  return !isObstacle(failure) && (failure.final || cleaningUp || Date.parse(failure.retryAt ?? '') > now);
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

/** A run of obstacles at one step takes one place, so that it cannot push a true cause out of the history. */
function remember(failure: Failure, earlier: Failure[]): Failure[] {
  const [last, ...rest] = earlier;
  const repeats = last && isObstacle(last) && last.kind === failure.kind && last.step === failure.step;
  return [failure, ...(repeats ? rest : earlier)].slice(0, failuresKept);
}
