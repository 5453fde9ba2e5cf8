// What `decide` does about each failure, and what it makes of revisions that the record does not know.
import * as is from '../../support/situations.ts';

const { ago, entry, failure, history, mark, now, ref, revision, spec, volume } = is;

const met = (kind: string, step: string, more: object = {}, command = 'apply-objects') => ({
  observed: { fault: { fault: { kind, step, cause: 'the cause', ...more }, command: { do: command } } },
});
const withSpec = (more: object) => ({ observed: { spec: spec(more) } });
const rechecked = (maxMs: number, isSlow = false) => ({ do: 'record-failure', recheck: { maxMs, isSlow } });
const final = { do: 'record-failure', recheck: undefined };
const minute = 60_000;
const edited = { observed: { inputs: 'new', chart: { id: 'chart', content: 'new', isResolved: true } } };

is.decisions('a failure that changed nothing', [
  ['a render is tried again, up to --slow-retry', [met('Permanent', 'render')], rechecked(15 * minute)],
  ['so is preflight', [met('Permanent', 'preflight')], rechecked(15 * minute)],
  ['and a missing right', [met('Permanent', 'history')], rechecked(15 * minute)],
  [
    'and a version that a repository lacks',
    [met('Permanent', 'source'), { observed: { chart: undefined } }],
    rechecked(15 * minute),
  ],
  ['the interval caps the pause', [met('Permanent', 'render'), withSpec({ intervalMs: minute })], rechecked(minute)],
  [
    'and so does retryInterval',
    [met('Permanent', 'render'), withSpec({ install: { onFailure: { retryDelayMs: 5000 } } })],
    rechecked(5000),
  ],
  [
    'a runaway render is tried only slowly',
    [met('Permanent', 'render', { trait: 'costly' })],
    rechecked(15 * minute, true),
  ],
  ['a bad spec is not', [met('Permanent', 'spec')], final],
  ['nor are values that are not YAML', [met('Permanent', 'values')], final],
  [
    'nor is a broken inline chart',
    [met('Permanent', 'source'), withSpec({ chart: { origin: { type: 'inline' } } })],
    final,
  ],
  [
    'an event brings the next try forward',
    [edited, { state: { failure: failure({ inputs: 'new', recheck: { notBefore: ago(1), dueAt: ago(-600) } }) } }],
    { do: 'start-draft' },
  ],
  [
    'but no further than its gap',
    [edited, { state: { failure: failure({ inputs: 'new', recheck: { notBefore: ago(-9), dueAt: ago(-600) } }) } }],
    { do: 'end', lookAgainAt: now + 9000 },
  ],
  [
    'one that an earlier helmq called final stays so',
    [edited, { state: { failure: failure({ kind: 'Permanent', inputs: 'new' }) } }],
    { do: 'end' },
  ],
]);

const objects = [ref('a'), ref('b'), ref('web', 'Deployment')];
const upgrading = (more: object = {}, stored: object = {}) => ({
  state: {
    revisions: [revision(2, 'pending-upgrade'), revision(1, 'deployed')],
    rollout: is.rollout('upgrade', 2, { step: 'apply', ...more }),
  },
  observed: {
    history: history(entry(1, 'deployed'), entry(2, 'pending-upgrade', { rolloutId: 'rollout', ...stored })),
    contents: is.contents({ objects }),
  },
});
const refusal = (kind: string) => ({ kind, step: 'apply', cause: kind });

is.decisions('a step of a rollout', [
  [
    'an error is retried within the timeout',
    [upgrading({ failingSince: ago(59) }), met('Transient', 'apply')],
    { do: 'retry-step', isOnClock: true },
  ],
  [
    'and fails the revision after it, with its cause',
    [upgrading({ failingSince: ago(60) }), met('Transient', 'apply')],
    {
      do: 'fail-rollout',
      counts: 'as-attempt',
      occurrence: { kind: 'Unhealthy', cause: 'the cause (still so after 1m)', revision: 2 },
    },
  ],
  [
    'so does a kind that never comes',
    [upgrading({ failingSince: ago(60) }), met('Blocked', 'apply')],
    { do: 'fail-rollout' },
  ],
  [
    'a first error fails nothing, however long the step has run',
    [upgrading({ stepStartedAt: ago(900) }), met('Transient', 'apply')],
    { do: 'retry-step' },
  ],
  [
    'an outage fails nothing',
    [upgrading({ failingSince: ago(900) }), met('Transient', 'apply', { trait: 'outage' })],
    { do: 'retry-step', isOnClock: false },
  ],
  [
    "nor does trouble with helmq's own objects",
    [upgrading({ failingSince: ago(900) }), met('Permanent', 'claim')],
    { do: 'retry-step' },
  ],
  [
    "a refusal follows the resource's own retries",
    [upgrading(), met('Permanent', 'apply')],
    { do: 'fail-rollout', counts: 'as-attempt' },
  ],
  [
    "a remedy's failure goes beside the cause",
    [upgrading({ isRemedy: true }), { state: { failure: failure() } }, met('Permanent', 'apply')],
    { do: 'fail-rollout', counts: 'against-remedy' },
  ],
  [
    'a clean-up that fails is passed over',
    [upgrading({ step: 'abort' }), met('Permanent', 'abort', {}, 'delete')],
    { do: 'skip-clean-up' },
  ],
  ['apply sends one kind at a time', [upgrading()], { do: 'apply-objects', positions: [0, 1] }],
  [
    'and goes on past a refused object',
    [
      upgrading({ cursor: 2, refused: [0] }),
      { observed: { step: { enteredAt: now, sent: [0], refusals: [refusal('Transient')] } } },
    ],
    { do: 'apply-objects', positions: [2] },
  ],
  [
    'and then fails, with a final refusal before a passing one',
    [
      upgrading({ cursor: 3, refused: [0, 1] }),
      { observed: { step: { enteredAt: now, sent: [0, 1], refusals: [refusal('Transient'), refusal('Permanent')] } } },
    ],
    { do: 'fail', fault: { cause: 'Permanent' } },
  ],
  [
    'the next pass sends only what was refused',
    [upgrading({ cursor: 3, refused: [1] })],
    { do: 'apply-objects', positions: [1] },
  ],
  ['changed inputs abandon it', [upgrading(), edited], { do: 'abandon-rollout' }],
  ...['Transient', 'Blocked', 'Permanent'].flatMap((kind): is.Row[] => [
    [
      `a ${kind} error in reading the spec does not`,
      [upgrading(), { observed: { spec: undefined, chart: undefined, specFault: refusal(kind) } }],
      { do: 'apply-objects' },
    ],
    [
      `nor does a ${kind} error of the source`,
      [upgrading(), { observed: { chart: undefined, chartFault: refusal(kind) } }],
      { do: 'apply-objects' },
    ],
  ]),
  [
    'nor does a shutdown',
    [upgrading(), { observed: { interruption: { by: 'shutdown', step: 'source' } } }],
    { do: 'end', lookAgainAt: now },
  ],
  [
    'a failure is not put down to a broken spec, even if the record of its inputs is lost',
    [upgrading(), met('Unhealthy', 'wait'), { state: { attempt: undefined }, observed: { specFault: {} } }],
    { do: 'fail-rollout', occurrence: { inputs: 'unknown' } },
  ],
]);

const storing = (maxHistory: number, ...entries: object[]) => ({
  state: {
    revisions: [revision(4, 'pending-upgrade', { uid: undefined })],
    rollout: is.rollout('upgrade', 4, { maxHistory }),
  },
  observed: { history: history(...entries), draft: { action: 'upgrade', before: {} } },
});
const three = [entry(1, 'deployed'), entry(2, 'failed'), entry(3, 'failed')];
const trims = (...numbers: number[]) => ({
  do: 'delete',
  deletion: { of: 'old-revisions', revisions: numbers.map((number) => ({ number })) },
});

is.decisions('history is trimmed before a revision is stored', [
  ['to make room for one', [storing(3, ...three)], trims(2)],
  ['but the deployed revision stays', [storing(1, ...three)], trims(2, 3)],
  ['not if there is room', [storing(4, ...three)], { do: 'store-revision' }],
  ['and never with no limit', [storing(0, ...three)], { do: 'store-revision' }],
]);

const noRecord = { state: { revisions: [], inventory: [], attempt: undefined } };
const found = (stored: object, described: object) => ({
  observed: { history: history(stored), decoded: is.decoded(described) },
});
const hook = { event: 'pre-upgrade', index: 0, phase: 'running', since: ago(5) };
const checkpoint = is.rollout('upgrade', 2, { step: 'pre-hooks', hook });
const unverified = (seconds: number, missing?: object[]) => ({
  state: { unverifiedSince: ago(seconds) },
  observed: { missing },
});

is.decisions('helmq knows its own work', [
  [
    'by the mark, when the record is lost',
    [noRecord, found(entry(1, 'deployed', { mark: mark() }), revision(1, 'deployed'))],
    { do: 'recognise', revision: { digest: 'content', digestUid: undefined }, rollout: undefined },
  ],
  [
    'with the UID that its digest was made with, after a restore',
    [noRecord, found(entry(1, 'deployed', { mark: mark({ uid: 'before' }) }), revision(1, 'deployed'))],
    { do: 'recognise', revision: { digestUid: 'before' } },
  ],
  [
    'by content, when only its Secret has a new UID',
    [found(entry(1, 'deployed', { uid: 'restored' }), revision(1, 'deployed'))],
    { do: 'recognise', isKnown: true, revision: { uid: 'restored', digest: 'content' } },
  ],
  [
    'in the middle of a hook',
    [noRecord, found(entry(2, 'pending-upgrade', { mark: mark(), checkpoint }), revision(2, 'pending-upgrade'))],
    { do: 'recognise', rollout: { id: 'rollout', hook: { phase: 'running' } } },
  ],
  [
    'a stale record catches up with the Secret',
    [upgrading({ step: 'pre-hooks' }, { checkpoint })],
    { do: 'catch-up', rollout: { hook: { phase: 'running' } } },
  ],
  [
    'and with a revision that was deployed since',
    [upgrading({ step: 'pre-hooks' }, { status: 'deployed' })],
    { do: 'catch-up', rollout: { step: 'finish' } },
  ],
  [
    'its own revision is never left pending',
    [upgrading(), { state: { rollout: undefined, failure: failure() } }],
    { do: 'set-status', revision: 2, status: 'failed' },
  ],
  [
    'a recognised revision is Ready only once its objects are found',
    [unverified(0)],
    { do: 'find-missing', create: false },
  ],
  [
    'and is Blocked while one is missing',
    [unverified(0, [{ object: volume, text: 'PersistentVolumeClaim apps/data' }])],
    { do: 'record-failure', occurrence: { kind: 'Blocked', cause: /PersistentVolumeClaim apps\/data does not exist/ } },
  ],
  ['which is created after the timeout', [unverified(60)], { do: 'find-missing', create: true }],
  [
    'or when a person asks',
    [unverified(0), { observed: { retry: { token: 'now' } } }],
    { do: 'find-missing', create: true },
  ],
]);

const rolledBack = {
  state: { revisions: [revision(2, 'failed'), revision(1, 'deployed', { digest: 'before' })] },
  observed: {
    history: history(entry(1, 'superseded'), entry(2, 'failed'), entry(3, 'deployed')),
    decoded: is.decoded(revision(3, 'deployed'), { description: 'Rollback to 1' }),
  },
};
const noticed = (overrode?: object) => ({
  state: { otherWriter: { revision: '3/secret-3', noticedAt: ago(5), overrode } },
});
const yields = {
  do: 'record-failure',
  occurrence: { kind: 'Blocked', cause: /^someone else wrote revision 3 \(Rollback to 1\)/ },
};

is.decisions("a person's helm rollback", [
  [
    'is noticed although the release has failed for good',
    [rolledBack, { state: { failure: failure() } }],
    { do: 'notice-writer' },
  ],
  ['stands while the inputs do', [rolledBack, noticed({ inputs: 'inputs', chart: 'chart' })], yields],
  [
    'even while the source is down',
    [rolledBack, noticed({ inputs: 'inputs' }), { observed: { chart: undefined, chartFault: refusal('Transient') } }],
    yields,
  ],
  ['gives way to new inputs', [rolledBack, noticed({ inputs: 'before' })], { do: 'overrule-writer' }],
  [
    'and to a retry',
    [rolledBack, noticed({ inputs: 'inputs' }), { observed: { retry: { token: 'now' } } }],
    { do: 'overrule-writer' },
  ],
  [
    'for good, although their first attempt is Blocked',
    [rolledBack, noticed(), { state: { failure: failure({ kind: 'Blocked', final: false }) } }],
    { do: 'start-draft' },
  ],
]);
