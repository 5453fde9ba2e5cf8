// Nothing slow holds up another release, or keeps its own from being installed.
import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { startApiProxy } from '../support/api-proxy.ts';
import { startServer } from '../support/chart-servers.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, lastingFailures, useCluster } from '../support/cluster.ts';
import { drip, endlessChart, guardedChart, startWebhook } from '../support/slow-neighbours.ts';
import { stopping } from '../support/sources.ts';

const cluster = useCluster();

const never = () => new Promise(() => {});
const three = [1, 2, 3];

test('with one worker, a release is Ready while others wait on a webhook, a download and a render', async (t) => {
  await cluster.runHelmq({ timeSlice: '5m', downloadTimeout: '5m', renderTimeout: '5m' }, { concurrency: 1 });
  const ns = await cluster.namespace();
  const webhook = await startWebhook(t, cluster, ns);
  const { promise: mended, resolve: mend } = Promise.withResolvers<void>();
  webhook.answer = () => mended;
  const dripping = await stopping(t, startServer(drip));
  const slow = [
    ...three.map((index) => helmChart(ns, `drip-${index}`, undefined, { chart: `${dripping.url}/${index}.tgz` })),
    helmChart(ns, 'endless', endlessChart),
  ];
  const guarded = three.map((index) => helmChart(ns, `guarded-${index}`, guardedChart, { set: { count: 2 } }));
  for (const resource of slow) await cluster.apply(resource);
  await eventually(() => assert.equal(dripping.requests.length, 3));
  await eventually(async () => assert.ok((await cluster.record(slow[3]))?.lock));
  for (const resource of guarded) await cluster.apply(resource);
  await eventually(() => assert.equal(webhook.reviews.length, 6));

  await cluster.ready(await cluster.apply(helmChart(ns, 'healthy', echoChart)), 1);
  assert.deepEqual(
    webhook.reviews.map(({ isOpen }) => isOpen),
    Array(6).fill(true),
  );
  for (const resource of slow) assert.ok((await cluster.record(resource)).lock, `${resource.metadata.name} has ended`);
  mend();
  for (const resource of guarded) await cluster.ready(resource, 1);
  await cluster.stopHelmq();
  for (const resource of slow) await cluster.delete(resource);
});

test("one namespace's backlog of failures does not go before another's release", async () => {
  await cluster.stopHelmq();
  const [crowded, other] = [await cluster.namespace('a-crowded'), await cluster.namespace('z-other')];
  const failing = Array.from({ length: 40 }, (_, index) =>
    helmChart(crowded, `bad-${index}`, { 'templates/a.yaml': '{{ fail "bad" }}' }),
  );
  for (const resource of failing) await cluster.apply(resource);
  const healthy = await cluster.apply(helmChart(other, 'healthy', echoChart));
  cluster.logs.length = 0;
  await cluster.runHelmq(lastingFailures, { concurrency: 1 });
  await cluster.ready(healthy, 1);
  await cluster.stopHelmq();

  const before = cluster.logs.slice(
    0,
    cluster.logs.findIndex((line) => line.includes('z-other/healthy')),
  );
  const served = before.filter((line) => line.includes('a-crowded/bad-')).length;
  assert.ok(served < failing.length / 2, `${served} of the ${failing.length} went first`);
  for (const resource of failing) await cluster.delete(resource);
});

describe('with a short time slice', { concurrency: 3 }, () => {
  before(() => cluster.runHelmq({ timeSlice: '1s' }));

  test('hung webhooks that the server ignores, until the request times out, are named too', async (t) => {
    const ns = await cluster.namespace();
    const webhook = await startWebhook(t, cluster, ns, { ignoredTwice: true });
    webhook.answer = never;
    const resource = await cluster.apply(helmChart(ns, 'app', guardedChart, { set: { count: 1 } }));
    const { cause } = await eventually(
      async () => (await cluster.record(resource)).state.failure ?? assert.fail(),
      120_000,
    );
    assert.match(cause, /may be hung: .*first\.example\.com, second\.example\.com/);
  });

  test('a slow webhook that allows everything delays an install and an uninstall, and sees each write once', async (t) => {
    const ns = await cluster.namespace();
    const webhook = await startWebhook(t, cluster, ns);
    const resource = helmChart(ns, 'app', guardedChart, { timeout: '1s', set: { count: 30, account: true } });
    const holders = { CREATE: new Set(), DELETE: new Set() };
    webhook.answer = async () => {
      const { operation, dryRun } = webhook.reviews.at(-1)!;
      if (!dryRun) holders[operation].add((await cluster.record(resource)).lock.holder);
      await sleep(2100);
    };
    const { state } = await cluster.ready(await cluster.apply(resource), 1);
    assert.deepEqual(state.earlierFailures, []);
    assert.ok(webhook.reviews.filter(({ dryRun }) => dryRun).length <= 8, 'preflight went on past its budget');

    await cluster.delete(resource);
    const count = (kind: string) => webhook.reviews.filter((each) => !each.dryRun && each.operation === kind).length;
    assert.deepEqual([count('CREATE'), count('DELETE')], [31, 31]);
    assert.deepEqual([holders.CREATE.size, holders.DELETE.size], [2, 2], 'each kind should have had a pass of its own');
  });

  test('a hung webhook is named in the cause, is asked little, and stops no later kind', async (t) => {
    const ns = await cluster.namespace();
    const webhook = await startWebhook(t, cluster, ns, { timeoutSeconds: 3 });
    webhook.answer = never;
    const service = 'apiVersion: v1\nkind: Service\nmetadata: {name: app}\nspec: {ports: [{port: 80}]}';
    const files = { ...guardedChart, 'templates/service.yaml': service };
    const resource = await cluster.apply(helmChart(ns, 'app', files, { set: { count: 30 } }));
    await eventually(async () => assert.ok(await cluster.find('Service', ns, 'app')));
    const { failure } = (await cluster.record(resource)).state;
    assert.match(failure.cause, /^ConfigMap \S+app-0: .*failed calling webhook "policy.example.com"/);
    assert.equal(new Set(webhook.reviews.map(({ name }) => name)).size, 8);

    webhook.answer = async () => {};
    await cluster.ready(resource, 1);
    assert.equal((await cluster.list('ConfigMap', ns, 'guarded')).length, 30);
  });
});

test('a lock holds although each write of the record takes most of its lease', async (t) => {
  const isRecord = ({ isWrite, path }) => isWrite && path.includes('releaserecords');
  const hold = async (call) => void (isRecord(call) && (await sleep(800)));
  const proxy = await startApiProxy(cluster.kube.connection, undefined, hold);
  t.after(() => cluster.stopHelmq().finally(() => proxy.stop()));
  await cluster.runHelmq({ lockLease: '1s' }, { connection: proxy.connection });
  const { state } = await cluster.ready(await cluster.apply(helmChart(await cluster.namespace(), 'app', echoChart)), 1);
  assert.deepEqual(state.earlierFailures, []);
});
