import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withFailure, withFreshRetries } from '../../lib/release/failures.ts';
import { emptyState } from '../../lib/release/state.ts';

// While one release probes a repository that is back, the others of a redrive still meet its old outage.
test('a redriven release has all its transient attempts again', () => {
  const timing = { transientAttempts: 3, retryDelay: 1, slowRetry: 1 };
  const outage = { kind: 'Transient', step: 'source', cause: 'the repository answered 503', inputs: 'same' } as const;
  let state = emptyState();
  const isDeadAfterEach = () =>
    [1, 2, 3, 4].map(() => (state = withFailure(state, outage, timing, 0)).failure.deadLetteredAt !== undefined);
  assert.deepEqual(isDeadAfterEach(), [false, false, true, true]);
  state = withFreshRetries(state);
  assert.deepEqual(isDeadAfterEach(), [false, false, true, true]);
  assert.equal(state.failure.count, 8);
});
