import assert from 'node:assert/strict';
import { test } from 'node:test';
import { otherWriterOf } from '../../lib/kube/field-managers.ts';
import { overlay, withChoiceRestored, withKeysRestored } from '../../lib/kube/repair-body.ts';
import { nextRepairAt, withDriftFindings } from '../../lib/release/drift.ts';
import type { Obj } from '../support/cluster.ts';

const overlays: [string, Obj, Obj, Obj?][] = [
  ['additions stay', { a: [{ name: 'x' }] }, { a: [{ name: 'y' }, { name: 'x', id: 7 }], b: 1 }],
  ['a null sets nothing', { a: null }, { a: 1 }],
  ['an edited item is put back', ['a', 'b'], ['a', 'c', 'd'], ['a', 'b', 'd']],
  ['so is the order', ['a', 'b'], ['b', 'x', 'a'], ['a', 'x', 'b']],
  ["a removed item takes no other's place", [{ name: 'a' }], [{ name: 'b' }], [{ name: 'b' }, { name: 'a' }]],
  ['a renamed item is known by the rest', [{ name: 'a', n: 1 }], [{ name: 'b', n: 1 }], [{ name: 'a', n: 1 }]],
  ["another's finalizer stays", { finalizers: ['a'] }, { finalizers: ['b'] }, { finalizers: ['b', 'a'] }],
];
for (const [title, wanted, live, expected = live] of overlays) {
  test(`in a custom resource ${title}`, () => assert.deepEqual(overlay(live, wanted), expected));
}

test("a list item's edited key is put back, and an added item is not taken for it", () => {
  const schema = { fields: new Map([['ports', { mergeKey: 'port' }]]) };
  const restored = (wanted: Obj[], live: Obj[]) => withKeysRestored(schema, { ports: live }, { ports: wanted }).ports;
  assert.deepEqual(restored([{ port: 80 }], [{ port: 81, nodePort: 1 }]), [{ port: 80, nodePort: 1 }]);
  assert.deepEqual(restored([{ port: 80 }], [{ port: 80, protocol: 'UDP' }]), [{ port: 80, protocol: 'TCP' }]);
  const added = [{ name: 'metrics', port: 9090 }];
  assert.deepEqual(restored([{ name: 'http', port: 80 }], added), added);
  const dns = ['UDP', 'TCP'].map((protocol) => ({ name: protocol, port: 53, protocol }));
  assert.deepEqual(restored(dns, dns.toReversed()), dns.toReversed());
});

test('only the map around a refused field is reset, and never a whole spec', () => {
  const pod = (...env: Obj[]) => ({ spec: { env } });
  const [live, wanted] = [pod({ name: 'X' }, { name: 'A', valueFrom: {} }), pod({ name: 'A', value: '1' })];
  assert.deepEqual(
    withChoiceRestored(live, wanted, 'spec.env[1].valueFrom'),
    pod({ name: 'X' }, { name: 'A', value: '1' }),
  );
  assert.equal(withChoiceRestored(live, wanted, 'spec.selector'), live);
});

test('the writer of a difference is its owner, and failing that the last to write', () => {
  const entries = [
    { manager: 'helm', time: '4', fieldsV1: { 'f:spec': { 'f:image': {} } } },
    { manager: 'status-writer', time: '5', subresource: 'status' },
    { manager: 'scaler', time: '1', subresource: 'scale', fieldsV1: { 'f:spec': { 'f:replicas': {} } } },
    { manager: 'labeller', time: '2', fieldsV1: { 'f:metadata': {} } },
  ];
  assert.deepEqual(
    ['replicas', 'image'].map((field) => otherWriterOf(entries, [['spec', field]])),
    ['scaler', 'labeller'],
  );
});

test('the pause after undone repairs doubles up to the slow retry, and is forgotten once a repair holds', () => {
  const findings = (outcome: Obj) => ({ drifted: [{ identity: 'a', text: 'a differs', outcome }] });
  const step = (last: Obj, outcome: string, now: number) =>
    withDriftFindings(last, findings(outcome), true, { slowRetry: 100_000 }, now);
  let drift: Obj;
  const pauses = Array.from({ length: 6 }, () => nextRepairAt((drift = step(drift, 'repaired', 1)), findings('held')));
  assert.deepEqual(pauses, [1, 1, 30_001, 60_001, 100_001, 100_001]);
  assert.match(step(drift, 'held', 0).contested![0], /another writer has undone 6 repairs/);
  assert.equal(step(drift, 'repaired', 500_000).repairs!.a.count, 1);
});
