import assert from 'node:assert/strict';
import { test } from 'node:test';
import { k3sDialect } from '../../lib/dialects/k3s/dialect.ts';
import { crds, secrets } from '../../lib/kube/types.ts';
import type { Queue } from '../../lib/queue/queue.ts';
import { annotations, fingerprintOf, type Published } from '../../lib/records/published.ts';
import { releaseRecords } from '../../lib/records/record.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { Ledger } from '../../lib/watcher/ledger.ts';
import { Outbox } from '../../lib/watcher/outbox.ts';
import type { Obj } from '../support/cluster.ts';

const dialect = k3sDialect(parseSettings({}));
const keyOf = (name: string) => `helmcharts.helm.cattle.io/apps/${name}`;
const key = keyOf('web');
const resource = {
  namespace: 'apps',
  name: 'web',
  uid: 'u',
  generation: 1,
  annotations: { 'helmcharts.cattle.io/managed-by': 'helmq' },
};

function ledgerWith(published?: Partial<Published>) {
  const ledger = new Ledger([dialect], 'helmq-system');
  ledger.put(dialect.type, resource);
  const text = JSON.stringify({ key, seen: fingerprintOf(resource, true), objects: { collections: {} }, ...published });
  if (published) ledger.put(releaseRecords, { name: 'record', annotations: { [annotations.published]: text } });
  for (const type of [dialect.type, crds, releaseRecords]) ledger.advance(type, '100');
  return ledger;
}
const needs = (ledger: Ledger, now = 0) => [...ledger.needs(now, new Map()).keys()];

test("a new, changed or vanished resource needs a pass, and helmq's own writes need none", () => {
  assert.deepEqual(needs(ledgerWith()), [key]);
  const ledger = ledgerWith({});
  ledger.put(dialect.type, { ...resource, resourceVersion: '101', finalizers: [dialect.finalizer] });
  assert.deepEqual(needs(ledger), []);
  ledger.put(dialect.type, { ...resource, generation: 2 });
  assert.deepEqual(needs(ledger), [key]);

  const relisted = ledgerWith({});
  relisted.retain(dialect.type, new Set());
  assert.deepEqual(needs(relisted), [key]);
});

test('a locked release is left to its worker until the lease ends', () => {
  const ledger = ledgerWith({ locked: true, wakeAt: 500, seen: 'older' });
  assert.deepEqual([needs(ledger, 499), needs(ledger, 500), ledger.nextWakeAt(0)], [[], [key], 500]);
});

test('a reference wakes its release when it appears, changes or goes, but not for a view that lags', () => {
  const wakes = (seen: string | null, current: string | undefined, asOf: string) => {
    const ledger = ledgerWith({ references: { 'secrets/apps/values': seen } });
    if (current) ledger.put(secrets, { namespace: 'apps', name: 'values', resourceVersion: current });
    ledger.advance(secrets, asOf);
    return needs(ledger).length > 0;
  };
  assert.deepEqual([wakes(null, '5', '9'), wakes('5', '6', '9'), wakes('5', undefined, '9')], [true, true, true]);
  assert.deepEqual(
    [wakes(null, undefined, '9'), wakes('5', '5', '9'), wakes('5', undefined, '4'), wakes('5', '3', '4')],
    [false, false, false, false],
  );
});

function outboxOn(state: { waiting: number; refuse?: string }) {
  const sent: string[] = [];
  const queue = {
    depth: async () => state,
    async sendBatch(messages: Obj[]) {
      assert.ok(messages.length <= 10);
      sent.push(...messages.map((message) => message.key.name).filter((name) => name !== state.refuse));
      return messages.filter((message) => message.key.name === state.refuse);
    },
  };
  const outbox = new Outbox(queue as unknown as Queue);
  return async (now: number, reasons: Record<string, string>) => {
    await outbox.send(new Map(Object.entries(reasons).map(([name, reason]) => [keyOf(name), { reason }])), now);
    return sent.splice(0);
  };
}

test('a need is sent once, and again when its reason changes or the queue has lost it', async () => {
  const queue = { waiting: 7 };
  const send = outboxOn(queue);
  assert.deepEqual(await send(0, { a: '1', b: '1' }), ['a', 'b']);
  assert.deepEqual(await send(1000, { a: '2', b: '1' }), ['a']);
  assert.deepEqual(await send(60_000, { a: '2', b: '1' }), []);
  queue.waiting = 0;
  assert.deepEqual(await send(70_000, { b: '1' }), ['b']);
});

test('what SQS refuses of a batch is sent with the next', async () => {
  const queue: Obj = { waiting: 0, refuse: 'app-12' };
  const send = outboxOn(queue);
  const all = Object.fromEntries(Array.from({ length: 25 }, (_, index) => [`app-${index}`, '1']));
  assert.equal((await send(0, all)).length, 24);
  queue.refuse = undefined;
  assert.deepEqual(await send(1, all), ['app-12']);
});
