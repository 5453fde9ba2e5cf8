import assert from 'node:assert/strict';
import { test } from 'node:test';
import { type Occurrence, withFailedAttempt, withFailure, withRemedyOutcome } from '../../lib/release/failures.ts';
import { nextDueAt, shouldAlert } from '../../lib/release/schedule.ts';
import { emptyState, type ReleaseState } from '../../lib/release/state.ts';
import { verdictOf } from '../../lib/release/verdict.ts';
import { parseSettings } from '../../lib/settings/settings.ts';

const settings = parseSettings({});
const now = Date.parse('2030-01-01T00:00:00Z');
const minute = 60_000;

const occurrence = (kind: Occurrence['kind'], cause = 'the cause'): Occurrence => ({
  kind,
  cause,
  step: 'apply',
  inputs: 'a',
});
const fail = (state: ReleaseState, ...args: Parameters<typeof occurrence>) =>
  withFailure(state, occurrence(...args), settings, now);
const dueIn = (state: ReleaseState, more: object = {}) => {
  const dueAt = nextDueAt({ state, ...more }, settings, now, 0);
  return dueAt && dueAt - now;
};
const attempt = (state: ReleaseState, retries: number) => {
  const policy = { retries, remedy: 'uninstall', remedyLast: false, ignoreTestFailures: false } as const;
  return withFailedAttempt(
    state,
    occurrence('Unhealthy', 'the hook failed'),
    { counter: 'install', policy },
    settings,
    now,
  );
};

const sweep = 12 * 60 * minute;

test('a settled release is due only for the sweep, whatever its interval and its source', () => {
  assert.equal(dueIn(emptyState()), sweep);
  assert.equal(dueIn(emptyState(), { spec: { intervalMs: minute, chart: { pollMs: minute } } }), sweep);
});

test('polled drift goes by the interval, which has a floor, and with none there is no pass at all', () => {
  const polled = (intervalMs?: number) => dueIn(emptyState(), { spec: { intervalMs, isDriftPolled: true, chart: {} } });
  assert.deepEqual([polled(1000), polled(10 * minute), polled()], [30_000, 10 * minute, undefined]);
});

test('a wait is polled less often as it lasts, and never past its deadline', () => {
  const waiting = (ageMs: number, leftMs = 60 * minute) =>
    dueIn(emptyState(), { waiting: { since: new Date(now - ageMs).toISOString(), deadline: now + leftMs } });
  assert.deepEqual(
    [waiting(0), waiting(20_000), waiting(10 * minute), waiting(10 * minute, 700)],
    [1000, 5000, 30_000, 700],
  );
});

test('a permanent failure is dead-lettered at once and left alone', () => {
  const state = fail(emptyState(), 'Permanent');
  assert.ok(state.failure?.deadLetteredAt);
  assert.deepEqual([state.failure.final, dueIn(state), shouldAlert(state, settings, now)], [true, sweep, true]);
});

test('a transient failure backs off, is dead-lettered at the fifth, and is then retried slowly', () => {
  let state = emptyState();
  const seen = Array.from({ length: 6 }, () => {
    state = fail(state, 'Transient');
    return [dueIn(state), shouldAlert(state, settings, now)];
  });
  const expected = [2000, 4000, 8000, 16_000].map((ms) => [ms, false]);
  assert.deepEqual(seen, [...expected, [15 * minute, true], [15 * minute, true]]);
});

test('a blocked release is never dead-lettered, and alerts only when it lasts', () => {
  const state = Array.from({ length: 20 }).reduce((each: ReleaseState) => fail(each, 'Blocked'), emptyState());
  assert.equal(state.failure?.deadLetteredAt, undefined);
  assert.deepEqual(
    [14, 15].map((minutes) => shouldAlert(state, settings, now + minutes * minute)),
    [false, true],
  );
});

test('retries are counted, with a remedy between them, and then dead-lettered once', () => {
  const first = attempt(emptyState(), 1);
  const second = attempt(first, 1);
  const outline = ({ failure }: ReleaseState) => [
    failure?.final,
    failure?.remedy?.action,
    Boolean(failure?.deadLetteredAt),
  ];
  assert.deepEqual(outline(first), [false, 'uninstall', false]);
  assert.deepEqual(outline(second), [true, undefined, true]);
});

test('nothing that goes wrong in a clean-up takes the place of the cause', () => {
  const disturbed = fail(attempt(emptyState(), 3), 'Transient', 'connection reset');
  const state = withRemedyOutcome(disturbed, 'failed', 'release: not found', now);
  assert.equal(verdictOf(state).message, 'the hook failed | Remedy: uninstall failed (release: not found)');
  assert.deepEqual(
    state.earlierFailures.map(({ cause }) => cause),
    ['connection reset'],
  );
});

test('a run of obstacles cannot push a cause out of the history', () => {
  let state = attempt(emptyState(), 3);
  state = fail({ ...state, failure: undefined, earlierFailures: [state.failure!] }, 'Transient');
  for (let turn = 0; turn < 30; turn++) state = fail(state, 'Transient', `attempt ${turn}`);
  assert.deepEqual(
    state.earlierFailures.map(({ cause }) => cause),
    ['attempt 28', 'the hook failed'],
  );
});
