// What wakes a release, and above all what does not.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { readPoll } from '../../lib/records/polls.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { annotated, deploymentTemplate, echoChart, helmChart, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { configMap, echoed, useReleases } from '../support/flux.ts';
import { operand, scratchFolder, sdk, writeFiles, writeWatches } from '../support/operators.ts';

const chart = { ...echoChart, 'templates/app.yaml': deploymentTemplate };
const folder = scratchFolder();
const watches = writeWatches(folder, {
  App: { chart: echoChart, reconcilePeriod: '1s', overrideValues: { stage: '$TEST_STAGE' } },
});
// So that only an event can end a wait in time.
const options = { watches, waitPollMin: '1h', waitPollMax: '1h' };
const cluster = useCluster(options);
const scene = useReleases(cluster);

const repaired = { driftDetection: { mode: 'enabled' } };
const healthy = (resource: Obj) =>
  cluster.settled(resource, ({ verdict, state }) => verdict.status === 'True' && state.health.status === 'Healthy');

/** Waits until the source of a release has been polled that many more times. */
async function afterPolls(resource: Obj, count: number) {
  const { source } = (await cluster.published(resource)).poll;
  const times = new Set();
  await eventually(
    async () => times.add((await readPoll(cluster.kube, cluster.records.namespace, source))?.dueAt).size > count,
  );
}

describe('a settled release', { concurrency: 4 }, () => {
  test('has no pass for its own writes, its interval, a status or a poll, until the source has news', async () => {
    const {
      ns,
      repository,
      publish,
      chart: ofVersion,
      apply,
    } = await scene({ ...chart, 'templates/app.yaml': `${deploymentTemplate}  replicas: 0\n` });
    await cluster.patch(repository, { spec: { interval: '1s' } });
    const spec = (version: string) => ({ ...repaired, ...ofVersion(version), interval: '1s' });
    const releases = [await apply(spec('^1.0.0')), await apply(spec('>=1.0.0'), 'other')];
    await Promise.all(releases.map(healthy));
    // The first release to report on the source wakes the other.
    await afterPolls(releases[0], 3);
    const lastPasses = () => Promise.all(releases.map(async (release) => (await healthy(release)).finishedAt));
    const before = await lastPasses();
    const address = await cluster.addressOf(await cluster.find('apps/v1/Deployment', ns, 'app'));
    await cluster.kube.patch({ ...address, subresource: 'status' }, 'merge', { status: { collisionCount: 1 } });
    await afterPolls(releases[0], 3);
    assert.deepEqual(await lastPasses(), before);

    publish('1.1.0');
    for (const release of releases)
      assert.equal((await cluster.ready(release, 2)).state.revisions[0].chartVersion, '1.1.0');
  });

  test('is not woken by an edit where drift is not checked', async () => {
    const ns = await cluster.namespace();
    const [plain, witness] = [
      helmChart(ns, 'app', echoChart),
      annotated(helmChart(ns, 'witness', echoChart), { drift: 'repair' }),
    ];
    const [{ finishedAt }] = await Promise.all(
      [plain, witness].map(async (each) => healthy(await cluster.apply(each))),
    );
    for (const name of ['app', 'witness'])
      await cluster.patch(configMap(ns, name, {}), { data: { values: '"edited"' } });
    await eventually(async () => assert.deepEqual(await echoed(cluster, ns, 'witness'), {}));
    assert.deepEqual([(await healthy(plain)).finishedAt, await echoed(cluster, ns)], [finishedAt, 'edited']);
  });

  test('has a few passes for an object that never stops changing', async () => {
    const { ns, apply } = await scene(echoChart);
    const release = await apply(repaired);
    await healthy(release);
    const passes = new Set();
    const startedAt = Date.now();
    for (let beat = 0; beat < 80; beat++) {
      await cluster.patch(configMap(ns, 'app', {}), { metadata: { annotations: { beat: String(beat) } } });
      passes.add((await cluster.record(release)).finishedAt);
      await sleep(100);
    }
    // The install's, three prompt ones, and one for each half minute that a slow machine took.
    const most = 4 + Math.floor((Date.now() - startedAt) / 30_000);
    assert.ok(passes.size > 1 && passes.size <= most, `${passes.size} passes`);
  });

  test('with a reconcile-period of 0s shows its health, and is not repaired', async () => {
    const ns = await cluster.namespace();
    const annotations = { [`${sdk}/reconcile-period`]: '0s' };
    const resource = await cluster.apply(operand('App', ns, 'app', {}, { annotations }));
    await healthy(resource);
    await cluster.delete(configMap(ns, 'app', {}));
    const { dueAt } = await cluster.settled(resource, ({ state }) => state.health.status === 'Unhealthy');
    assert.deepEqual([dueAt, await cluster.find('ConfigMap', ns, 'app')], [undefined, undefined]);
    await cluster.delete(resource);
  });
});

test('a wait for a hook, and one for readiness, end when the object changes', async () => {
  const { apply } = await scene({ ...chart, 'templates/hook.yaml': jobHook('hook', 'pre-install', 'sim-slow-2') });
  await cluster.ready(await apply({ values: { image: 'sim-slow-2' }, timeout: '2h' }), 1);
});

test("a poll finds a changed chart folder, and overrides that changed with helmq's restart", async () => {
  const ns = await cluster.namespace();
  const resource = await cluster.apply(operand('App', ns, 'app', {}));
  const { finishedAt } = await healthy(resource);
  await afterPolls(resource, 3);
  assert.equal((await healthy(resource)).finishedAt, finishedAt);
  writeFiles(folder, { 'helm-charts/App/values.yaml': 'fresh: true' });
  await cluster.ready(resource, 2);
  process.env.TEST_STAGE = 'next';
  await cluster.runHelmq(options);
  await cluster.ready(resource, 3);
  assert.deepEqual(await echoed(cluster, ns), { fresh: true, stage: 'next' });
});

test('a kind that may not be watched is polled, and doctor says so', async (t) => {
  const isForbidden = ({ path }: Obj) => path === '/apis/apps/v1/deployments';
  const proxy = await startApiProxy(cluster.kube.connection, (call) => (isForbidden(call) ? 403 : undefined));
  t.after(() => cluster.stopHelmq().then(proxy.stop));
  await cluster.runHelmq({ watches }, { connection: proxy.connection });
  const { ns, apply } = await scene(chart);
  await healthy(await apply({ ...repaired, interval: '1s', values: { image: 'sim-slow-2' } }));
  const deployment = await cluster.find('apps/v1/Deployment', ns, 'app');
  await cluster.kube.delete(await cluster.addressOf(deployment));
  await eventually(async () => assert.notEqual((await cluster.get(deployment)).metadata.uid, deployment.metadata.uid));
  await eventually(async () => {
    const { code, stdout } = await cluster.helmq('doctor');
    assert.match(stdout, /^watcher +warning +cannot watch deployments.apps, so releases that have any are polled/m);
    assert.equal(code, 0);
  });
});
