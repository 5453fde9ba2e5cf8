import assert from 'node:assert/strict';
import { test } from 'node:test';
import { contentDigest } from '../../../lib/release/digests.ts';
import { keptId } from '../../../lib/release/packages.ts';
import { decisions, decoded, type Given, revision, spec } from '../../support/situations.ts';

test('an archive keeps the ID of the newest revision that has its files', () => {
  const known = [
    { id: 'c', version: '1.0.0', filesDigest: 'one' },
    { id: 'b', version: '1.0.0', filesDigest: 'two' },
    { id: 'a', version: '1.0.0', filesDigest: 'one' },
  ];
  assert.deepEqual(
    ['one', 'two', 'three'].map((files) => keptId(known, 'new', files)),
    ['c', 'b', 'new'],
  );
});

const digest = contentDigest({ uid: 'uid' }, spec(), 'chart');
const stored = (more: object = {}): Given => ({ state: { revisions: [revision(1, 'deployed', { digest, ...more })] } });
const drafting = (more: object = {}): Given => ({
  observed: {
    chart: { id: 'another archive', content: 'other', isResolved: true },
    decoded: decoded(revision(1, 'deployed')),
    draft: { action: 'upgrade', areDependenciesReady: true, chart: { name: 'app', version: '1.0.0' }, ...more },
  },
});
const lostRecord = { state: { attempt: undefined } };
const [compares, upgrades] = [{ do: 'render', compareWith: 1 }, { do: 'note-attempt' }];

decisions('another archive of the version that is deployed', [
  ['is compared with a revision that has no digest of its files', [stored(), drafting()], compares],
  ['is compared after a lost record too', [stored(), drafting(), lostRecord], compares],
  ['keeps it if it is the same', [stored(), drafting({ rendered: { hasSameInputs: true } })], { do: 'adopt' }],
  ['upgrades it if it is not', [stored(), drafting({ rendered: { hasSameInputs: false } })], upgrades],
  ['upgrades a revision whose files are known to differ', [stored({ package: { id: 'chart' } }), drafting()], upgrades],
  ['upgrades if the values differ too', [stored({ digest: 'of other values' }), drafting()], upgrades],
  [
    'upgrades if the patches differ too',
    [stored({ memo: { postRenderers: 'old' } }), drafting(), lostRecord],
    upgrades,
  ],
  ['upgrades if that is forced', [stored(), drafting(), { state: { forced: true } }], upgrades],
]);
