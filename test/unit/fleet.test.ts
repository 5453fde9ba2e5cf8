import assert from 'node:assert/strict';
import { test } from 'node:test';
import { showsLiveRun } from '../../lib/hosts/lambda/other-run.ts';
import { Pulses } from '../../lib/hosts/lambda/pulses.ts';
import { Backlog } from '../../lib/hosts/process/backlog.ts';
import { Breaker } from '../../lib/hosts/reach.ts';
import { formatMessage, groupOf, parseMessage } from '../../lib/queue/messages.ts';
import { timestamp } from '../../lib/util/duration.ts';
import { Outbox } from '../../lib/watcher/outbox.ts';
import { Throttle } from '../../lib/watcher/throttle.ts';

const type = 'things.example.com';
const work = (cluster, namespace, name) => ({ type: 'work', cluster, key: { type, namespace, name } });

test('a message names its cluster within format version 1, and a fleet takes turns by cluster', () => {
  const samples = {
    '{"v":1,"type":"work","cluster":"a","key":"things.example.com/x/1"}': work('a', 'x', '1'),
    '{"v":1,"type":"init","cluster":"a"}': { type: 'init', cluster: 'a' },
    '{"v":1,"type":"outage","cluster":"a","reason":"r","time":"t","told":["1"]}': {
      type: 'outage',
      cluster: 'a',
      reason: 'r',
      time: 't',
      told: ['1'],
    },
  };
  for (const [body, message] of Object.entries(samples))
    assert.deepEqual([parseMessage(body, ''), formatMessage(message)], [message, body]);
  const groups = (isFleet) =>
    [work('a', 'x', '1'), work('a', 'y', '1'), work('b', 'x', '1')].map((each) => groupOf(each, isFleet));
  assert.deepEqual(
    [true, false].map((isFleet) => groups(isFleet).map((group, _, all) => all.indexOf(group))),
    [
      [0, 0, 2],
      [0, 1, 0],
    ],
  );
});

test('in a process, a cluster with many namespaces gets one turn, and no more than its share', () => {
  const backlog = new Backlog(Infinity, 3);
  for (const id of ['a/w/1', 'a/x/1', 'a/y/1', 'a/z/1', 'b/x/1', 'b/x/2'])
    backlog.add({ id, body: formatMessage(work(...id.split('/'))) });
  const turns = Array.from({ length: 6 }, () => backlog.next());
  assert.deepEqual(
    turns.map((turn) => turn?.message.id),
    ['a/w/1', 'b/x/1', 'a/x/1', 'b/x/2', 'a/y/1', undefined],
  );
  turns[0].end();
  assert.equal(backlog.next().message.id, 'a/z/1');
});

test("the watcher queues only a cluster's share, namespace by namespace, and nothing unanswered blocks the rest", async () => {
  const sent = [];
  const outbox = new Outbox({
    depth: async () => ({ waiting: 0 }),
    sendBatch: async (messages) => (sent.push(...messages), []),
  });
  const needs = new Map(['x/1', 'x/2', 'x/3', 'x/4', 'y/1'].map((id) => [`${type}/${id}`, { reason: 'new' }]));
  const send = async (now) => (
    await outbox.send(needs, now, true, 2),
    sent.splice(0).map(({ key }) => `${key.namespace}/${key.name}`)
  );
  assert.deepEqual([await send(1), await send(2)], [['x/1', 'y/1'], []]);
  needs.delete(`${type}/y/1`);
  assert.deepEqual([await send(3), await send(20_000)], [['x/2'], ['x/3', 'x/4']]);
  outbox.forget();
  assert.deepEqual(await send(20_001), ['x/1', 'x/2']);
});

/** Asks for ten minutes, as a worker with endless messages would. The cluster answers after `answerMs`. */
async function underLoad(t, answerMs) {
  t.mock.timers.enable({ apis: ['Date'] });
  let [waitedMs, passes] = [0, 0];
  const breaker = new Breaker(async (patienceMs) => {
    waitedMs += Math.min(answerMs, patienceMs);
    t.mock.timers.tick(Math.min(answerMs, patienceMs));
    return answerMs > patienceMs ? 'no answer' : undefined;
  });
  for (; Date.now() < 600_000; t.mock.timers.tick(100)) if (!(await breaker.fault())) passes++;
  return { share: waitedMs / Date.now(), passes };
}

test('a cluster that hangs takes a quarter of a worker', async (t) => {
  const { share, passes } = await underLoad(t, Infinity);
  assert.deepEqual([share < 0.27, passes], [true, 0]);
});

test('a cluster that is only slow is still served', async (t) => assert.ok((await underLoad(t, 8000)).passes > 4000));

test('a flood of objects is slowed to a steady rate, and a first list is not', () => {
  const throttle = new Throttle();
  assert.deepEqual(
    [
      throttle.delayMs(30_000, 0),
      throttle.delayMs(500, 0),
      throttle.delayMs(500, 1000),
      throttle.delayMs(500, 120_000),
    ],
    [0, 1000, 1000, 0],
  );
});

test('a run leaves only for one of the same revision that is alive and outlasts the next start', () => {
  const beat = (ageMs, leftMs, revision = 'r') => ({
    at: timestamp(-ageMs),
    run: { endsAt: timestamp(leftMs), revision },
  });
  const beats = [
    beat(20_000, 600_000),
    beat(50_000, 600_000),
    beat(0, 60_000),
    beat(0, 600_000, 'old'),
    { at: timestamp(0) },
    undefined,
  ];
  assert.deepEqual(
    beats.map((each) => showsLiveRun(each, { revision: 'r' }, 0)),
    [true, false, false, false, false, false],
  );
});

test("the metrics sum the clusters, and keep a silent one's failures", () => {
  const pulses = new Pulses(100_000);
  const beat = (cluster, at) => (
    pulses.add(cluster, { releases: 5, failing: 1, enqueued: 2 }, at),
    pulses.take(['a', 'b'], at)
  );
  const sums = { WatcherHeartbeats: 1, Releases: 10, FailingReleases: 2 };
  assert.deepEqual(
    [beat('a', 101_000), beat('b', 102_000), beat('a', 103_000), beat('a', 170_000)],
    [undefined, { ...sums, Enqueued: 4, SilentClusters: 0 }, undefined, { ...sums, Enqueued: 4, SilentClusters: 1 }],
  );
});
