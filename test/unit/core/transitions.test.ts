// `apply`: what each outcome does to a release's state.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { apply } from '../../../lib/release/apply/apply.ts';
import { verdictOf } from '../../../lib/release/verdict.ts';
import type { Obj } from '../../support/cluster.ts';
import * as is from '../../support/situations.ts';

const { ago, entry, failure, history, now, revision, volume } = is;

function frozen(value: Obj): Obj {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

/** Applies commands in turn, each with its result, to a pass that throws if it is changed in place. */
function after(given: is.Given, ...steps: [command: Obj, result?: unknown][]): Obj {
  return steps.reduce((pass, [command, result]) => apply(frozen(pass), command, { result }, now), is.passWith(given));
}

const occurrence = (kind: string, cause: string, more: object = {}) => ({
  kind,
  cause,
  step: 'render',
  inputs: 'inputs',
  chart: 'chart',
  ...more,
});
const recheck = { maxMs: 900_000, isSlow: false };
const recorded = (kind: string, cause: string, more: object = {}): [Obj] => [
  {
    do: 'record-failure',
    occurrence: occurrence(kind, cause, more),
    recheck: kind === 'Permanent' ? recheck : undefined,
  },
];
const onFailure = { retries: 1, remedy: 'rollback', remedyLast: true, ignoreTestFailures: false };
const upgrade = (more: object = {}) => is.rollout('upgrade', 2, { step: 'apply', onFailure, ...more });
const upgrading = (more: object = {}) => ({
  state: { rollout: upgrade(more), revisions: [revision(2, 'pending-upgrade'), revision(1, 'deployed')] },
});
const failRollout = (kind: string, counts = 'as-attempt'): [Obj] => [
  {
    do: 'fail-rollout',
    counts,
    occurrence: occurrence(kind, 'the cause', { step: 'apply', revision: 2, action: 'upgrade' }),
  },
];
const applied = (rollout: Obj, positions: number[], refused: number[]): [Obj, Obj] => [
  { do: 'apply-objects', rollout, positions },
  { warnings: [], fellBack: false, refusals: refused.map((position) => ({ position, fault: {} })) },
];
const prepared = {
  rollout: is.rollout('install', 1),
  revision: revision(1, 'pending-install', { uid: undefined }),
  objects: [volume],
  existing: [],
  warnings: [],
};
const fresh = {
  state: { owned: undefined, revisions: [], inventory: [] },
  observed: { history: history(), draft: { action: 'install' } },
};
const start = (isTakeover: boolean): [Obj] => [{ do: 'start-rollout', prepared, wasLive: false, isTakeover }];
const hook = { event: 'pre-upgrade', index: 0, phase: 'running', since: ago(650) };

const rows: [title: string, pass: () => Obj, expected: object][] = [
  [
    'a failure that may be rechecked is final and dead-lettered at once',
    () => after({}, recorded('Permanent', 'no CRD')),
    {
      state: {
        failure: {
          final: true,
          deadLetteredAt: ago(0),
          recheck: { notBefore: ago(-1), dueAt: ago(-2) },
          next: /tries again by itself/,
        },
      },
    },
  ],
  [
    'the same cause again is no new failure, and only backs off',
    () => after({}, ...Array(7).fill(recorded('Permanent', 'no CRD'))),
    {
      state: {
        earlierFailures: [],
        failure: { count: 1, recheck: { count: 7, notBefore: ago(-30), dueAt: ago(-128) } },
      },
    },
  ],
  [
    'another cause takes its place, and shares its dead letter',
    () =>
      after(
        { state: { failure: failure({ kind: 'Permanent', recheck: { count: 1 }, deadLetteredAt: ago(9) }) } },
        recorded('Permanent', 'no right'),
      ),
    { state: { failure: { cause: 'no right', deadLetteredAt: ago(9) } } },
  ],
  [
    'an outage during a recheck does not',
    () => after({}, recorded('Permanent', 'no CRD'), recorded('Transient', 'reset')),
    { state: { failure: { cause: 'no CRD' }, earlierFailures: [{ cause: 'reset' }] } },
  ],
  [
    'the pass is next due at the recheck',
    () => after({}, recorded('Permanent', 'no CRD'), [{ do: 'end' }]),
    { observed: { ending: { dueAt: now + 2000 } } },
  ],
  [
    "a refused object gets the resource's remedy and retry",
    () => after(upgrading(), failRollout('Permanent')),
    {
      state: {
        rollout: { step: 'abort' },
        failure: { final: false, retryAt: ago(-2), remedy: { action: 'rollback', outcome: 'pending' } },
      },
    },
  ],
  [
    'when the retries are spent, the hint says what is left',
    () => after(upgrading({ onFailure: { ...onFailure, retries: 0 } }), failRollout('Unhealthy')),
    { state: { failure: { final: true, next: /no retries are left.*helmq retry/ } } },
  ],
  [
    "a remedy's failure leaves the cause as it is",
    () =>
      after(upgrading(), failRollout('Unhealthy'), [
        { ...failRollout('Permanent', 'against-remedy')[0], occurrence: occurrence('Permanent', 'later') },
      ]),
    { state: { failure: { cause: 'the cause', remedy: { outcome: 'failed', message: 'later' } } } },
  ],
  [
    'a step that meets errors is tried at least every --wait-poll-max, even as a dead letter',
    () =>
      after(
        upgrading(),
        ...Array(9).fill([
          { do: 'retry-step', occurrence: occurrence('Transient', 'a webhook is down'), isOnClock: true },
        ]),
        [{ do: 'end' }],
      ),
    {
      state: { failure: { deadLetteredAt: ago(0), next: /for up to 1m, and then fails the upgrade/ } },
      observed: { ending: { dueAt: now + 30_000 } },
    },
  ],
  [
    'an apply that gets somewhere starts its timeout again',
    () => after(upgrading(), applied(upgrade({ cursor: 3, refused: [0, 1], failingSince: ago(50) }), [0, 1], [1])),
    { state: { rollout: { cursor: 3, refused: [1], failingSince: undefined } } },
  ],
  [
    'one that gets nowhere does not',
    () => after(upgrading(), applied(upgrade({ cursor: 3, refused: [1], failingSince: ago(50) }), [1], [1])),
    { state: { rollout: { failingSince: ago(50) } } },
  ],
  [
    'time that helmq was away counts against no timeout',
    () =>
      after(upgrading({ expectedAt: ago(600), stepStartedAt: ago(650), failingSince: ago(610), hook }), [
        { do: 'begin' },
      ]),
    { state: { rollout: { stepStartedAt: ago(50), failingSince: ago(10), hook: { since: ago(50) } } } },
  ],
  [
    'a pass that is only a little late was not away',
    () => after(upgrading({ expectedAt: ago(4), stepStartedAt: ago(50) }), [{ do: 'begin' }]),
    { state: { rollout: { stepStartedAt: ago(50) } } },
  ],
  [
    'after an outage the clock stands until the next pass',
    () =>
      after(
        upgrading(),
        [{ do: 'retry-step', occurrence: occurrence('Transient', 'refused'), isOnClock: false }],
        [{ do: 'end' }],
      ),
    { state: { rollout: { failingSince: undefined, expectedAt: ago(0) } } },
  ],
  [
    'a first install makes the release its own',
    () => after(fresh, start(false)),
    { state: { owned: { firstDeployed: is.installedAt }, inventory: [volume] } },
  ],
  ["one over another's objects does not", () => after(fresh, start(true)), { state: { owned: false } }],
  [
    'until it is deployed',
    () => after(fresh, start(true), [{ do: 'mark-deployed', rollout: prepared.rollout, mark: {} }, { written: [] }]),
    { state: { owned: { firstDeployed: is.installedAt }, rollout: undefined, revisions: [{ status: 'deployed' }] } },
  ],
  [
    'a revision that could not be stored leaves no trace',
    () => after(fresh, start(false), [{ do: 'drop-rollout', reason: 'exceeded quota' }]),
    { state: { owned: undefined, rollout: undefined, revisions: [], inventory: [] } },
  ],
  [
    'a refused uninstall is an Event, and the outcome of the remedy',
    () =>
      after({ state: { failure: failure({ remedy: { action: 'uninstall', outcome: 'pending' } }) } }, [
        { do: 'leave-installed', reason: 'why' },
      ]),
    {
      state: { failure: { cause: 'the true cause', remedy: { outcome: 'failed', message: 'refused: why' } } },
      observed: { events: [{ reason: 'ReleaseLeftInstalled', message: 'Release apps/db is left installed: why' }] },
    },
  ],
  [
    'a redrive that came before a rollback was noticed does not undo it',
    () =>
      after(
        { state: { failure: failure() }, resource: { retryToken: 'redrive' } },
        [{ do: 'begin' }],
        [{ do: 'notice-writer', revision: '3' }],
      ),
    {
      state: {
        failure: undefined,
        earlierFailures: [{ cause: 'the true cause' }],
        otherWriter: { overrode: { inputs: 'inputs' } },
      },
      observed: { retry: undefined },
    },
  ],
  [
    "a stale record's remedy does not fall on a later revision",
    () =>
      after({ state: { failure: failure({ remedy: { outcome: 'pending' } }) } }, [
        { do: 'recognise', revision: revision(2, 'deployed'), isKnown: false },
      ]),
    { state: { failure: undefined, unverifiedSince: ago(0) } },
  ],
  [
    'anything but a read makes the proofs stale',
    () =>
      after(
        upgrading(),
        [{ do: 'read-claim' }, { holder: is.key }],
        [{ do: 'checkpoint' }, { written: [entry(2, 'pending-upgrade')] }],
      ),
    { observed: { fresh: { claim: undefined, history: undefined } } },
  ],
];

for (const [title, pass, expected] of rows) test(title, () => is.assertHas(pass(), expected));

test('a deletion that is stuck says what frees it', () => {
  const messageAt = (step: string, skipHooksField?: string) => {
    const given = { state: { deleting: true }, resource: { removal: { skipHooksField } } };
    return verdictOf(after(given, recorded('Unhealthy', 'it failed', { step })).state).message;
  };
  const tries = 'it failed | Hint: helmq keeps trying to uninstall: ';
  const disown = 'run helmq disown to leave the release as it is';
  assert.equal(
    messageAt('pre-hooks', 'spec.uninstall.disableHooks'),
    `${tries}set spec.uninstall.disableHooks to skip the hook, or ${disown}`,
  );
  assert.equal(messageAt('wait', 'spec.uninstall.disableHooks'), tries + disown);
  assert.equal(messageAt('pre-hooks'), tries + disown);
});

test('an install whose revision was never stored does not make the release its own', () => {
  const state = { rollout: is.rollout('install', 1), revisions: [revision(1, 'pending-install', { uid: undefined })] };
  const dropped = after({ state, observed: { history: history() } }, [{ do: 'drop-rollout', reason: 'not there' }]);
  is.assertHas(dropped.state, { rollout: undefined, revisions: [], owned: undefined });
});

test('an object that a revision takes over is not in the inventory until that revision is deployed', () => {
  const [added, taken] = [is.ref('added'), is.ref('taken')];
  const upgraded = { ...prepared, objects: [volume, added, taken], existing: [volume, taken] };
  const { state } = after({}, [{ do: 'start-rollout', prepared: upgraded, wasLive: false, isTakeover: false }]);
  assert.deepEqual(state.inventory, [volume, added]);
});

test('a resource that moves has yet to show that the new release is its own', () => {
  is.assertHas(after({}, [{ do: 'release-claim', isFinal: false }]).state, { target: undefined, owned: false });
});
