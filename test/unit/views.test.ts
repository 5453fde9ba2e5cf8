import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { parse } from 'yaml';
import { flagOf } from '../../lib/cli/options.ts';
import { structuredText } from '../../lib/cli/output.ts';
import { tableLines } from '../../lib/cli/table.ts';
import { groupByCause } from '../../lib/inspect/cause-groups.ts';
import { phaseOf, releaseDetail, releaseView } from '../../lib/inspect/release-view.ts';
import { releasesFinding, unservedFindings, workersFinding } from '../../lib/inspect/vital-signs.ts';
import { surprises } from '../../lib/sandbox/demo/examples.ts';
import { seed } from '../support/helm-oracle.ts';
import { settingsSchema } from '../../lib/settings/settings.ts';
import { madeUpRecord } from '../support/records.ts';

const unsafe = /[^\P{Cc}\n\t]|\p{Bidi_Control}/u;

test('JSON and YAML give back any text, and hold nothing that a terminal acts on', async () => {
  const pieces = fc.constantFrom(
    '\x1b',
    '\x7f',
    '\x9b',
    '\u202e',
    '\r',
    '\n',
    '\t',
    '\\',
    '"',
    ' ',
    'on',
    '1',
    ': ',
    'é',
  );
  await fc.assert(
    fc.asyncProperty(fc.string({ unit: pieces }), async (text) => {
      const [json, yaml] = [await structuredText({ text }, 'json'), await structuredText({ text }, 'yaml')];
      assert.deepEqual([JSON.parse(json), parse(`${yaml}\n`, { version: '1.1' })], [{ text }, { text }]);
      assert.doesNotMatch(json + yaml, unsafe);
    }),
    { numRuns: 500, seed, examples: [[' \n']] },
  );
});

test('a table has one line for each row, and cuts only its last column', () => {
  const columns = [
    { title: 'NAME', text: ([name]) => name },
    { title: 'EXTRA', text: () => undefined, wide: true },
    { title: 'TEXT', text: ([, text]) => text },
  ];
  const rows = [
    ['a-long-name', 'two\r\n  lines\x1b[0m'],
    ['b', 'x'.repeat(60)],
  ];
  assert.deepEqual(tableLines(rows, columns, { width: 60 }), [
    'NAME          TEXT',
    'a-long-name   two lines\\u001b[0m',
    `b             ${'x'.repeat(43)}...`,
  ]);
  assert.equal(
    tableLines(rows, columns, { width: 60, wide: true, headers: false })[1],
    `b             -   ${'x'.repeat(60)}`,
  );
});

test('dead letters share a row when their causes differ only in what is particular to each', () => {
  const down = { kind: 'Transient', step: 'source' };
  const failures = {
    'a/cache': { ...down, cause: 'chart: https://one.example/cache-1.tgz answered 503' },
    'b/queue': { ...down, cause: 'HelmRepository b/one: https://one.example/queue-2.tgz answered 503' },
    'b/other-host': { ...down, cause: 'chart: https://two.example/cache-1.tgz answered 503' },
    'a/web': { cause: 'Pod a/web-5d9f-x2k: cannot pull registry.example/app:1' },
    'b/shop': { cause: 'Pod b/shop-77c1-q9z: cannot pull registry.example/app:1' },
    'b/app': { cause: 'Pod b/app-77c1-q9z: cannot pull registry.example/app:2' },
  };
  const views = Object.entries(failures).map(([id, failure]) => releaseView(madeUpRecord(...id.split('/'), failure)));
  const groups = groupByCause([...views, releaseView(madeUpRecord('a', 'healthy'))]);
  assert.deepEqual(
    groups.map(({ releases }) => releases.map(({ name }) => name)),
    [['cache', 'queue'], ['web', 'shop'], ['other-host'], ['app']],
  );
});

test('a state follows from the failure, and from a retry that is still to be made', () => {
  const alive = { final: false, deadLetteredAt: undefined };
  const redriven = madeUpRecord('a', 'b', { cause: '' });
  redriven.metadata.annotations['helmq.dev/retry'] = 'now';
  const failures = [
    undefined,
    { cause: '' },
    { cause: '', kind: 'Blocked', ...alive },
    { cause: '', kind: 'Unhealthy', ...alive },
  ];
  const records = [...failures.map((failure) => madeUpRecord('a', 'b', failure)), redriven];
  assert.deepEqual(
    records.map((found) => phaseOf(found)),
    ['Ready', 'Failed', 'Blocked', 'Retrying', 'Retrying'],
  );
  assert.equal(releaseView(redriven).deadLetteredAt, null);
});

test('idle workers are well, and those that leave work waiting are not', () => {
  const now = Date.now();
  const idle = madeUpRecord('a', 'idle');
  const overdue = madeUpRecord('a', 'overdue', undefined, { wakeAt: now - 600_000 });
  const recent = { ...idle, record: { ...idle.record, finishedAt: new Date(now - 1000).toISOString() } };
  const cases = [
    [[idle], []],
    [[idle], [now - 5000]],
    [[overdue, recent], []],
    [[overdue], []],
    [[idle], [now - 600_000]],
  ];
  assert.deepEqual(
    cases.map(([records, unseen]) => workersFinding(records, unseen, now).status),
    ['ok', 'ok', 'warning', 'error', 'error'],
  );
});

const helmCharts = { group: 'helm.cattle.io', version: 'v1', kind: 'HelmChart', plural: 'helmcharts' };
const nginxes = { group: 'example.com', version: 'v1', kind: 'Nginx', plural: 'nginxes' };

function recordOfKind({ kind, plural, group }, ...args) {
  const found = madeUpRecord('a', 'web', ...args);
  found.metadata.namespace = 'helmq-system';
  found.record.key.type = `${plural}.${group}`;
  found.record.state.resource.kind = kind;
  return found;
}

test('a release is Unserved only if a heartbeat leaves out its kind', () => {
  const found = recordOfKind(nginxes);
  const heartbeats = [
    [undefined, 'Ready'],
    [{ kinds: [helmCharts, nginxes] }, 'Ready'],
    [{ kinds: [{ ...nginxes, version: 'v2' }] }, 'Ready'],
    [{ kinds: [{ ...nginxes, group: 'example.org' }] }, 'Unserved'],
    [{ kinds: [helmCharts] }, 'Unserved'],
  ];
  for (const [heartbeat, state] of heartbeats) {
    const view = releaseView(found, heartbeat);
    assert.deepEqual([view.state, view.ready], [state, state === 'Ready'], JSON.stringify(heartbeat));
  }
});

test('an Unserved release says what to do, has no next pass, and keeps its failure', () => {
  const found = recordOfKind(nginxes, { cause: 'the true cause' });
  found.record.dueAt = '2025-01-01T00:01:00.000Z';
  const detail = releaseDetail(found, { kinds: [helmCharts] });
  assert.deepEqual(detail, { ...releaseDetail(found), state: 'Unserved', message: detail.message, nextPassAt: null });
  assert.match(detail.message, /kind Nginx \(nginxes\.example\.com\): start helmq with a --watches file .* finalizer/);
  assert.ok(detail.message.endsWith(`kubectl delete releaserecord ${found.metadata.name} -n helmq-system`));
});

test('doctor counts the releases of each unserved kind, and does not blame the workers for them', () => {
  const now = Date.now();
  const overdue = (type) => recordOfKind(type, undefined, { wakeAt: now - 600_000 });
  const redis = { ...nginxes, kind: 'Redis', plural: 'redises' };
  const records = [recordOfKind(helmCharts), overdue(nginxes), overdue(nginxes), overdue(redis)];
  const heartbeat = { kinds: [helmCharts] };
  assert.deepEqual(
    unservedFindings(records, heartbeat).map(({ status, message }) => `${status}: ${message.split(':')[0]}`),
    [
      'warning: helmq does not serve the kind Nginx (nginxes.example.com), which has 2 releases',
      'warning: helmq does not serve the kind Redis (redises.example.com), which has 1 release',
    ],
  );
  assert.equal(releasesFinding(records, heartbeat).message, '3 Unserved, 1 Ready');
  assert.equal(workersFinding(records, [], now, heartbeat).status, 'ok');
  assert.equal(workersFinding([...records, overdue(helmCharts)], [], now, heartbeat).status, 'error');
  assert.deepEqual(unservedFindings(records, undefined), []);
});

test('the demo is surprised by a failure, by a success, by another cause and by a release that never came', () => {
  const views = [madeUpRecord('a', 'good'), madeUpRecord('a', 'bad', { cause: 'the true cause' })].map((found) =>
    releaseView(found),
  );
  const check = (name, cause) => surprises([{ resource: views[0].resource, name, cause }], views).length;
  assert.deepEqual([check('good'), check('bad', 'true cause')], [0, 0]);
  assert.deepEqual([check('bad'), check('good', 'true cause'), check('bad', 'another'), check('absent')], [1, 1, 1, 1]);
});

test('docs/cli.md has every setting, with its default', () => {
  const rows = readFileSync(new URL('../../docs/cli.md', import.meta.url), 'utf8').split('\n');
  for (const [name, schema] of Object.entries(settingsSchema.shape)) {
    const row = rows.find((line) => line.startsWith(`| \`${flagOf(name)}`));
    assert.ok(row, name);
    const fallback = RegExp.escape(String(schema.meta().fallback ?? ''));
    assert.match(row.replaceAll('`', ''), new RegExp(`(?<!\\w)${fallback}(?!\\w)`), name);
  }
});
