import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { annotated, deploymentTemplate, echoChart, helmChart } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { configMap, echoed } from '../support/flux.ts';

const cluster = useCluster();
const chart = { ...echoChart, 'templates/app.yaml': deploymentTemplate };

async function scene() {
  const ns = await cluster.namespace();
  const apply = (annotations: Record<string, string>, spec: object = {}, name = 'app') =>
    cluster.apply(annotated(helmChart(ns, name, chart, spec), annotations));
  return { ns, apply };
}

describe("a HelmChart's annotations", { concurrency: 4 }, () => {
  test('drift is reported, then repaired, and neither annotation makes a revision', async () => {
    const { ns, apply } = await scene();
    const resource = await apply({});
    await cluster.ready(resource, 1);
    await cluster.patch(configMap(ns, 'app', {}), { data: { values: '"edited"' } });
    await apply({ drift: 'warn' });
    await eventually(async () =>
      assert.match((await cluster.condition(resource, 'Drifted')).message, /ConfigMap .* differs/),
    );
    await cluster.settled(resource, () => true);
    assert.match((await cluster.helmq('status', 'app', '-n', ns)).stdout, /^Drift: +ConfigMap .* differs/m);
    assert.equal(await echoed(cluster, ns), 'edited');
    await apply({ drift: 'repair' });
    await eventually(async () => assert.deepEqual(await echoed(cluster, ns), {}));
    await cluster.kube.delete(await cluster.addressOf(configMap(ns, 'app', {})));
    await eventually(() => echoed(cluster, ns));
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
  });

  test('wait makes it Ready only once its objects are', async () => {
    const { ns, apply } = await scene();
    await cluster.ready(await apply({ wait: 'true' }, { set: { image: 'sim-slow-2' } }), 1);
    assert.equal((await cluster.find('apps/v1/Deployment', ns, 'app')).status.readyReplicas, 1);
  });

  test('rollback waits, goes back after a failed upgrade, keeps the cause and stays there', async () => {
    const { ns, apply } = await scene();
    await cluster.ready(await apply({ rollback: 'true' }), 1);
    const resource = await apply({ rollback: 'true' }, { set: { image: 'sim-crash' }, timeout: '10s' });
    const { state } = await cluster.settled(resource, ({ state }) => state.failure?.remedy?.outcome === 'succeeded');
    assert.match(state.failure.cause, /was not ready within 10s.*CrashLoopBackOff/);
    assert.equal(state.failure.final, true);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:failed', '3:deployed']);
    assert.deepEqual(await echoed(cluster, ns), {});
    await cluster.settled(resource, ({ state }) => state.health.status === 'Healthy');
  });

  test('depends-on holds an install back, names a cycle, and has the dependant deleted first', async () => {
    const { ns, apply } = await scene();
    const web = await apply({ 'depends-on': ` db,\n${ns}/db ` }, {}, 'web');
    await cluster.failed(web, /^annotation helmq.dev\/depends-on: dependency '.*\/db' does not exist/, 'Blocked');
    const db = await apply({ 'depends-on': 'web' }, {}, 'db');
    await cluster.failed(db, /wait for each other: .*db -> .*web -> .*db/, 'Blocked');
    assert.deepEqual(await cluster.history(ns, 'web'), []);
    await apply({}, {}, 'db');
    await cluster.ready(web, 1);

    const deployment = await cluster.find('apps/v1/Deployment', ns, 'web');
    await cluster.patch(deployment, { metadata: { finalizers: ['example.com/hold'] } });
    for (const resource of [web, db]) await cluster.kube.delete(await cluster.addressOf(resource));
    await cluster.settled(db, ({ state }) => /HelmChart .*web, which depends on it/.test(state.waitingFor));
    await cluster.patch(deployment, { metadata: { finalizers: null } });
    await eventually(async () => !(await cluster.get(db)));
  });

  test('a bad value fails that release by name until it is mended, and an unknown name is noted', async () => {
    const { ns, apply } = await scene();
    const resource = await apply({ drift: 'yes', wait: 'soon', rollback: '1', 'depends-on': 'a/b/c' });
    const { cause } = await cluster.failed(
      resource,
      /^annotation helmq.dev\/drift: must be warn, repair or off/,
      'Permanent',
    );
    assert.deepEqual(cause.match(/(?<=helmq.dev\/)[a-z-]+/g), ['drift', 'wait', 'rollback', 'depends-on']);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    const { verdict } = await cluster.ready(await apply({ dirft: 'repair' }), 1);
    assert.match(verdict.message, /no such annotation: helmq.dev\/dirft/);
  });
});
