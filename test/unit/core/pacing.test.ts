// When a pass gives up its worker, and when changed values are left to settle.
import { contentDigest } from '../../../lib/release/digests.ts';
import { parseSettings } from '../../../lib/settings/settings.ts';
import * as is from '../../support/situations.ts';

const { ago, entry, history, now, ref, revision, spec } = is;

const objects = [ref('a'), ref('b'), ref('web', 'Deployment')];
const upgrading = (more: object = {}) => ({
  state: {
    revisions: [revision(2, 'pending-upgrade'), revision(1, 'deployed')],
    rollout: is.rollout('upgrade', 2, { step: 'apply', ...more }),
  },
  observed: {
    history: history(entry(1, 'deployed'), entry(2, 'pending-upgrade', { rolloutId: 'rollout' })),
    contents: is.contents({ objects }),
  },
});
const late = { observed: { sliceEndsAt: now, hasWritten: true } };
const refused = (kind: string) => ({
  observed: { step: { enteredAt: now, sent: [0], refusals: [{ kind, step: 'apply', cause: 'the cause' }] } },
});
const toTheBack = { do: 'end', lookAgainAt: now };
const failing = { do: 'fail', fault: { cause: 'the cause' } };

is.decisions('the time slice', [
  ['a pass that has used it up goes to the back of the queue', [upgrading({ cursor: 2 }), late], toTheBack],
  ['one that has not goes on', [upgrading(), late, { observed: { sliceEndsAt: now + 1 } }], { do: 'apply-objects' }],
  [
    'so does one that has done nothing yet',
    [upgrading(), late, { observed: { hasWritten: false } }],
    { do: 'apply-objects' },
  ],
  ['pruning waits for the next pass too', [upgrading({ step: 'prune' }), late], toTheBack],
  ['what is quick does not', [upgrading({ step: 'finish' }), late], { do: 'mark-deployed' }],
  [
    'an object that hung is shown meanwhile',
    [upgrading({ cursor: 2, refused: [0] }), late, refused('Transient')],
    failing,
  ],
  [
    'a denial waits for the later objects',
    [upgrading({ cursor: 2, refused: [0] }), late, refused('Permanent')],
    toTheBack,
  ],
  ['and is the verdict after them', [upgrading({ cursor: 3, refused: [0, 1] }), late, refused('Permanent')], failing],
  [
    'objects that were never sent go before those that were refused',
    [upgrading({ cursor: 2, refused: [0] })],
    { positions: [2] },
  ],
]);

const valuesOf = (text: string) => spec({ values: [{ type: 'text', origin: 'Secret', text }] });
const changed = {
  state: {
    chart: { id: 'chart', inputs: 'inputs' },
    revisions: [revision(1, 'deployed', { digest: contentDigest({ uid: 'uid' }, valuesOf('old'), 'chart') })],
  },
  observed: { wasReady: true, spec: valuesOf('new'), inputs: 'new', chart: undefined },
};
const since = (first: number, last: number, inputs = 'new') => ({
  observed: { delayed: { inputs, firstAt: ago(first), lastAt: ago(last) } },
});
const until = (seconds: number) => ({ do: 'end', lookAgainAt: now + seconds * 1000, delayed: { inputs: 'new' } });
const goesOn = { do: 'resolve-chart' };

is.decisions('values that change outside the resource', [
  ['settle for 5 s', [changed], until(5)],
  ['which another pass does not prolong', [changed, since(3, 3)], until(2)],
  ['and are then rolled out', [changed, since(5, 5)], goesOn],
  ['a further change starts the delay again', [changed, since(3, 3, 'other')], until(5)],
  ['but not for ever', [changed, since(19, 1, 'other')], until(1)],
  ['a delay of zero is none', [changed, { observed: { settings: parseSettings({ valuesDelay: '0s' }) } }], goesOn],
  ['a release that was edited, or is not Ready, does not wait', [changed, { observed: { wasReady: false } }], goesOn],
  ['nor does one that a person has asked for', [changed, { observed: { retry: { token: 'now' } } }], goesOn],
  ['nor one whose source alone has changed', [changed, { observed: { spec: valuesOf('old') } }], goesOn],
]);
