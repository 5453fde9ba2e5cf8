import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { untilServed } from '../../lib/kube/served.ts';
import { deploymentTemplate, echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { configMap, useReleases } from '../support/flux.ts';
import { operand, scratchFolder, writeWatches } from '../support/operators.ts';
import { crdOf } from '../support/widgets.ts';

const chart = { ...echoChart, 'templates/app.yaml': deploymentTemplate };
const watches = writeWatches(scratchFolder(), { App: { chart } });
const cluster = useCluster({ watches, unhealthyAlertAfter: '3s' });
const scene = useReleases(cluster);

const crash = /^Deployment \S+\/app: .*Pod app-\S+: container main: CrashLoopBackOff.*exit code 1/;

/** Waits for the condition, and for the pass that wrote it. */
async function isHealthy(resource: Obj, status: string, message = /./) {
  await eventually(async () => {
    const condition = await cluster.condition(resource, 'Healthy');
    assert.equal(condition?.status, status, condition?.message);
    assert.match(condition.message, message);
  });
  await cluster.settled(resource, () => true);
}

const setImage = async (ns: string, image: string) =>
  cluster.kube.patch(await cluster.addressOf(await cluster.find('apps/v1/Deployment', ns, 'app')), 'json', [
    { op: 'replace', path: '/spec/template/spec/containers/0/image', value: image },
  ]);

describe('health', { concurrency: 4 }, () => {
  const kinds = {
    HelmChart: async (values: object) => helmChart(await cluster.namespace(), 'app', chart, { values }),
    HelmRelease: async (values: object) => (await scene(chart)).release({ values, install: { disableWait: true } }),
    'operator-sdk resource': async (values: object) => operand('App', await cluster.namespace(), 'app', values),
  };
  for (const [kind, make] of Object.entries(kinds)) {
    test(`${kind}: one whose Pod starts to crash is Ready and unhealthy, and nothing is changed for that`, async () => {
      const resource = await cluster.apply(await make({ image: 'sim-slow-2-sim-crash' }));
      await isHealthy(resource, 'False', crash);
      const { namespace } = resource.metadata;
      assert.equal((await cluster.condition(resource)).status, 'True');
      assert.deepEqual(await cluster.history(namespace, 'app'), ['1:deployed']);
      assert.equal((await cluster.find('apps/v1/Deployment', namespace, 'app')).metadata.generation, 1);
    });
  }

  test('a crash shows while a rollout still waits, and after it has failed', async () => {
    const { apply } = await scene(chart);
    const release = await apply({ values: { image: 'sim-crash' } });
    await isHealthy(release, 'False', crash);
    assert.equal((await cluster.condition(release)).status, 'Unknown');
    await cluster.failed(await apply({ values: { image: 'sim-crash' }, timeout: '1s' }), /was not ready within 1s/);
    await isHealthy(release, 'False', crash);
  });

  test('ill health is notified when it lasts, and so is its end', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(helmChart(ns, 'app', chart));
    await isHealthy(resource, 'True');
    const notices = () => cluster.notices.filter(({ key }) => key.namespace === ns);
    await setImage(ns, 'sim-crash');
    await eventually(() => notices().length > 0);
    assert.match(notices()[0].message, crash);
    await setImage(ns, 'app');
    await isHealthy(resource, 'True');
    await eventually(() =>
      assert.deepEqual(
        notices().map(({ event }) => event),
        ['unhealthy', 'healthy'],
      ),
    );
    const events = (await cluster.list('Event', ns)).filter(({ reason }) => reason === 'Unhealthy');
    assert.equal(events.length, 1);
  });

  test('a missing object is unhealthy until anyone makes it again, also after a failed upgrade', async () => {
    const ns = await cluster.namespace();
    const files = { ...echoChart, 'templates/b.yaml': '{{ if .Values.broken }}{{ fail "no" }}{{ end }}' };
    const resource = await cluster.apply(helmChart(ns, 'app', files));
    await isHealthy(resource, 'True');
    await cluster.patch(resource, { spec: { set: { broken: 'yes' } } });
    await cluster.failed(resource, /no/, 'Permanent');
    await cluster.delete(configMap(ns, 'app', {}));
    await isHealthy(resource, 'False', /^ConfigMap \S+\/app does not exist$/);
    await cluster.apply(configMap(ns, 'app', {}));
    await isHealthy(resource, 'True');
  });

  test('a Pod that never gets ready is Progressing, and unhealthy after the timeout', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(helmChart(ns, 'app', chart, { set: { image: 'sim-hang' } }));
    await isHealthy(resource, 'Unknown', /its Pods are not all ready/);
    await cluster.patch(resource, { spec: { timeout: '2s', set: { image: 'sim-hang-2' } } });
    await isHealthy(resource, 'False', /running but not ready.*still so after 2s/);
  });

  test('a custom resource is judged by its conditions, and a secret in them is masked', async () => {
    await untilServed(cluster.kube, [await cluster.apply(crdOf('health.example.com'))]);
    const ns = await cluster.namespace();
    await cluster.apply(secret(ns, 'values', { a: 'password: MARKER-93kd7q' }));
    const widget = { apiVersion: 'health.example.com/v1', kind: 'Widget', metadata: { namespace: ns, name: 'app' } };
    const files = { 'templates/a.yaml': JSON.stringify(widget) };
    const resource = await cluster.apply(
      helmChart(ns, 'app', files, { valuesSecrets: [{ name: 'values', keys: ['a'] }] }),
    );
    await isHealthy(resource, 'True');
    const conditions = [{ type: 'Ready', status: 'False', reason: 'Refused', message: 'bad login MARKER-93kd7q' }];
    await cluster.patch(widget, { status: { conditions } });
    await isHealthy(resource, 'False', /^Widget \S+: Refused: bad login \*\*\*$/);
    await cluster.delete(crdOf('health.example.com'));
    await isHealthy(resource, 'False', /^Widget \S+ does not exist/);
  });

  test('list, status, explain and wait tell of it', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(helmChart(ns, 'app', chart, { set: { image: 'sim-crash' } }));
    await isHealthy(resource, 'False', crash);
    const helmq = (...args: string[]) => cluster.helmq(...args, '-n', ns);
    assert.match((await helmq('list')).stdout, /^app +HelmChart +Ready +1 +\w+ +Unhealthy +Deployment /m);
    const [{ ready, health }] = JSON.parse((await helmq('list', '-o', 'json')).stdout).items;
    assert.deepEqual([ready, health.status, health.objects[0].kind], [true, 'Unhealthy', 'Deployment']);
    assert.match(health.message, crash);
    assert.match((await helmq('status', 'app')).stdout, /^Health: +Unhealthy[^]*CrashLoopBackOff/m);
    assert.match(
      (await helmq('explain', 'app')).stdout,
      /is ready, but unhealthy[^]*CrashLoopBackOff[^]*kubectl logs app-/,
    );
    assert.match(JSON.parse((await helmq('explain', 'app', '-o', 'json')).stdout).health.hint, /kubectl logs/);

    assert.equal((await helmq('wait', 'app')).code, 0);
    const late = await helmq('wait', 'app', '--healthy', '--timeout', '1s');
    assert.deepEqual(
      [late.code, /is not healthy after 1s: Unhealthy: .*CrashLoopBackOff/.test(late.stderr)],
      [2, true],
      late.stderr,
    );
    await cluster.patch(resource, { spec: { set: { image: 'sim-slow-3' } } });
    const mended = await helmq('wait', 'app', '--healthy');
    assert.equal(mended.code, 0, mended.stderr);
    const { status } = await cluster.find('apps/v1/Deployment', ns, 'app');
    assert.deepEqual([status.replicas, status.readyReplicas], [1, 1]);
  });

  test('a resource that is handed back loses the condition', async () => {
    const { apply } = await scene(echoChart);
    const release = await apply();
    await isHealthy(release, 'True');
    await cluster.patch(release, { metadata: { labels: { 'helmq.dev/managed': 'false' } } });
    await eventually(async () => !(await cluster.record(release)));
    assert.deepEqual(
      [await cluster.condition(release, 'Healthy'), (await cluster.condition(release)).status],
      [undefined, 'True'],
    );
  });
});
