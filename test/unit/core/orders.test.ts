import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { rollbackTarget } from '../../../lib/release/rollback-target.ts';
import {
  decisions,
  entry,
  failure,
  history,
  now,
  passWith,
  revision,
  rollout,
  spec,
} from '../../support/situations.ts';

const order = { by: 'ada', at: '2030-01-01T11:00:00Z' };
const paused = { state: { paused: { pause: { ...order, scope: 'release' } } } };
const changed = { observed: { chart: { id: 'chart', content: 'other', isResolved: true } } };
const drafted = (more: object = {}) => ({
  observed: {
    decoded: { objects: [] },
    draft: { action: 'upgrade', areDependenciesReady: true, chart: { name: 'app', version: '1.0.0' }, ...more },
  },
});
const rendered = drafted({ isAttemptNoted: true, isProgressShown: true, rendered: {} });
const repairing = { observed: { spec: spec({ drift: { repair: true, ignore: [] } }) } };
const holding = (against: object) => ({
  state: { rollback: { order: { ...order, to: 1 }, phase: 'holding', revision: 1, against } },
});

decisions('a pause', [
  ['holds back an upgrade', [paused, changed, drafted()], { do: 'end', heldBack: /^an upgrade/ }],
  [
    'holds back an uninstall',
    [paused, { resource: { isDeleting: true }, observed: { decoded: { objects: [] } } }],
    { do: 'end', heldBack: 'an uninstall' },
  ],
  ['only looks for drift', [paused, repairing], { do: 'check-drift', policy: { repair: false } }],
  [
    'is looked for again after a slow render',
    [changed, rendered, { observed: { pauseReadAt: now - 60_000 } }],
    { do: 'read-pause' },
  ],
  ['is not after a quick one', [changed, rendered, { observed: { pauseReadAt: now - 100 } }], { do: 'preflight' }],
  [
    'is looked for again before a late repair',
    [repairing, { observed: { pauseReadAt: now - 60_000 } }],
    { do: 'read-pause' },
  ],
]);

decisions('the hold after a rollback', [
  [
    'outlasts an edit that changes no value',
    [changed, holding({ inputs: 'earlier', content: 'other' })],
    { do: 'end' },
  ],
  ['ends with other values', [changed, holding({ inputs: 'inputs', content: 'bad' })], { do: 'end-hold' }],
  ['learns the chart that was unknown', [changed, holding({ inputs: 'inputs' })], { do: 'note-held-chart' }],
  [
    'goes on repairing',
    [changed, repairing, holding({ inputs: 'inputs', content: 'other' })],
    { do: 'check-drift', policy: { repair: true } },
  ],
]);

describe('the revision that a rollback goes to', () => {
  const targetOf = (statuses: string[], state: object = {}, asked?: number) =>
    rollbackTarget(
      passWith({ state }).state,
      history(...statuses.map((status, index) => entry(index + 1, status))).entries,
      asked,
    );
  const three = ['superseded', 'superseded', 'deployed'];
  const outage = { kind: 'Transient', step: 'source' };
  const rows: [string, string[], object, number][] = [
    ['the one before the present', three, {}, 2],
    ['not one that failed', ['superseded', 'failed', 'deployed'], {}, 1],
    ['the deployed one, after a failed revision', ['superseded', 'deployed', 'failed', 'failed'], {}, 2],
    [
      'the deployed one, during a rollout',
      ['superseded', 'deployed', 'pending-upgrade'],
      { rollout: rollout('upgrade', 3) },
      2,
    ],
    [
      'the present, after an attempt that stored none',
      three,
      { failure: failure({ kind: 'Permanent', step: 'render' }) },
      3,
    ],
    ['the present, while new inputs cannot be fetched', three, { failure: failure({ ...outage, inputs: 'new' }) }, 3],
    ['the one before, if only a poll has failed', three, { failure: failure(outage) }, 2],
    [
      'the one before, if the tests failed',
      three,
      { failure: failure({ action: 'test' }), revisions: [revision(3, 'deployed', { tests: { passed: false } })] },
      2,
    ],
    ['the same again, while it holds', three, holding({}).state, 1],
  ];
  for (const [title, statuses, state, expected] of rows)
    test(title, () => assert.equal(targetOf(statuses, state), expected));

  test('none from before an uninstall, and none that was never deployed', () => {
    assert.throws(
      () => targetOf(['superseded', 'uninstalled', 'deployed']),
      /no earlier revision was deployed: there is only 3/,
    );
    assert.throws(() => targetOf(['uninstalled', 'deployed'], {}, 1), /revision 1 is not in the history/);
    assert.throws(() => targetOf(['failed']), /no revision was deployed/);
  });
});
