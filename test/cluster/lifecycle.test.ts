import assert from 'node:assert/strict';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { packChart } from '../support/chart-servers.ts';
import { echoChart, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';

const cluster = useCluster();

const valuesOf = async (namespace: string, name: string) =>
  JSON.parse((await cluster.find('ConfigMap', namespace, name)).data.values);

const withClusterRole = {
  ...echoChart,
  'templates/role.yaml':
    'apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: {{ .Release.Namespace }}\n',
};

describe('the life of a release', { concurrency: 3 }, () => {
  test('installs, upgrades and uninstalls, with a status and an Event for each verdict', async () => {
    const ns = await cluster.namespace();
    const chart = await cluster.apply(helmChart(ns, 'app', echoChart, { set: { step: 1 } }));
    await cluster.ready(chart, 1);
    await cluster.apply(helmChart(ns, 'app', echoChart, { set: { step: 2 } }));
    await cluster.ready(chart, 2);

    assert.deepEqual(await valuesOf(ns, 'app'), { step: 2 });
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);
    const { status, observedGeneration, message } = await cluster.condition(chart);
    assert.deepEqual([status, observedGeneration, message], ['True', 2, 'Revision 2 of app 0.1.0 is deployed']);
    assert.equal((await cluster.condition(chart, 'Failed')).status, 'False');

    await cluster.delete(chart);
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    await eventually(async () => assert.equal(await cluster.record(chart), undefined));
    const reasons = (await cluster.list('Event', ns)).map(({ reason }) => reason).sort();
    assert.deepEqual(reasons, ['Deployed', 'Deployed', 'Uninstalled']);
  });

  test("Helm's own commands work on it, and helmq does not fight them", async () => {
    const ns = await cluster.namespace();
    const chart = await cluster.apply(helmChart(ns, 'app', echoChart, { valuesContent: 'by: helmq' }));
    await cluster.ready(chart);
    const json = async (...args: string[]) => JSON.parse(await cluster.helm(...args, '-n', ns, '-o', 'json'));
    assert.deepEqual(
      (await json('list')).map(({ name, status }: never) => [name, status]),
      [['app', 'deployed']],
    );
    assert.deepEqual(await json('get', 'values', 'app'), { by: 'helmq' });

    const archive = join(mkdtempSync(join(cluster.sandbox.directory, 'chart-')), 'app.tgz');
    writeFileSync(archive, packChart(echoChart));
    await cluster.helm('upgrade', 'app', archive, '-n', ns, '--set', 'by=hand');
    await cluster.failed(chart, /someone else wrote revision 2/, 'Blocked');
    assert.deepEqual(await valuesOf(ns, 'app'), { by: 'hand' });
    await cluster.helm('rollback', 'app', '1', '-n', ns);
    assert.deepEqual(await valuesOf(ns, 'app'), { by: 'helmq' });
    const descriptions = (await json('history', 'app')).map(({ description }: never) => description);
    assert.deepEqual(descriptions, ['Install complete', 'Upgrade complete', 'Rollback to 1']);

    await cluster.retry(chart);
    await cluster.ready(chart, 3);
    await cluster.helm('uninstall', 'app', '-n', ns);
    await cluster.failed(chart, /someone else uninstalled the release/, 'Blocked');
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);
    await cluster.delete(chart);
  });

  test('duplicate and late messages cause no write', async () => {
    const ns = await cluster.namespace();
    const chart = await cluster.apply(helmChart(ns, 'app', echoChart));
    await cluster.ready(chart);
    const key = await cluster.keyOf(chart);
    const versions = async () => {
      const objects = [
        await cluster.records.get(key),
        await cluster.get(chart),
        ...(await cluster.list('Secret', ns)),
        ...(await cluster.list('Event', ns)),
      ];
      return objects.map(({ metadata }) => metadata.resourceVersion);
    };
    const before = await versions();
    const { work } = cluster.controller!.services.queues;
    await work.sendBatch([
      ...Array(8).fill({ type: 'work', key }),
      { type: 'work', key, dueAt: '2020-01-01T00:00:00.000Z' },
    ]);
    await eventually(async () => (await work.depth()).waiting === 0);
    await sleep(2000);
    assert.deepEqual(await versions(), before);
    assert.ok(Date.parse((await cluster.record(chart)).dueAt) > Date.now() + 11 * 3_600_000, 'only the sweep is due');
  });

  test('the last of a burst of changes wins, also during a hook', async () => {
    const ns = await cluster.namespace();
    const files = { ...echoChart, 'templates/hook.yaml': jobHook('migrate', 'pre-install,pre-upgrade', 'sim-slow-1') };
    let chart;
    for (let step = 1; step <= 8; step++) {
      chart = await cluster.apply(helmChart(ns, 'app', files, { set: { step } }));
      await sleep(step * 60);
    }
    await cluster.ready(chart);
    assert.deepEqual(await valuesOf(ns, 'app'), { step: 8 });
    const history = await cluster.history(ns, 'app');
    assert.deepEqual(
      history.filter((entry) => /pending|deployed/.test(entry)),
      [`${history.length}:deployed`],
    );
  });

  test('a missing Secret blocks it, and creating or changing the Secret wakes it', async () => {
    const ns = await cluster.namespace();
    const chart = await cluster.apply(
      helmChart(ns, 'app', echoChart, { valuesSecrets: [{ name: 'extra', keys: ['v'] }] }),
    );
    const failure = await cluster.failed(chart, new RegExp(`Secret ${ns}/extra does not exist`), 'Blocked');
    assert.equal(failure.deadLetteredAt, undefined);
    await cluster.apply(secret(ns, 'extra', { v: 'a: [' }));
    await cluster.failed(chart, new RegExp(`^Secret ${ns}/extra key v: .*line 1`), 'Permanent');
    await cluster.apply(secret(ns, 'extra', { v: 'a: 1' }));
    await cluster.ready(chart, 1);
    await cluster.apply(secret(ns, 'extra', { v: 'a: 2' }));
    await cluster.ready(chart, 2);
    assert.deepEqual(await valuesOf(ns, 'app'), { a: 2 });
  });

  test('a missing namespace or CRD blocks it until that appears', async () => {
    const ns = await cluster.namespace();
    const files = { 'templates/gadget.yaml': 'apiVersion: late.example.com/v1\nkind: Gadget\nmetadata: {name: one}\n' };
    const chart = await cluster.apply(helmChart(ns, 'app', files, { targetNamespace: `${ns}-late` }));
    await cluster.failed(chart, /no matches for kind "Gadget"/, 'Blocked');
    await cluster.apply({
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'gadgets.late.example.com' },
      spec: {
        group: 'late.example.com',
        scope: 'Namespaced',
        names: { kind: 'Gadget', plural: 'gadgets' },
        versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
      },
    });
    await cluster.failed(chart, /namespaces ".*-late" not found/, 'Blocked');
    await cluster.namespace(`${ns}-late`);
    await cluster.ready(chart, 1);
  });

  test('it can be deleted with a spec that has neither chart nor values', async () => {
    const ns = await cluster.namespace();
    const chart = await cluster.apply(helmChart(ns, 'app', withClusterRole));
    await cluster.ready(chart);
    await cluster.apply(helmChart(ns, 'app', undefined, { valuesContent: 7, targetNamespace: ['x'] }));
    await cluster.failed(chart, /spec\.valuesContent: expected string.*spec\.targetNamespace/, 'Permanent');
    await cluster.delete(chart);
    assert.equal(await cluster.find('rbac.authorization.k8s.io/v1/ClusterRole', undefined, ns), undefined);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
  });

  test('deleting its namespace leaks nothing outside it', async () => {
    const ns = await cluster.namespace();
    const chart = await cluster.apply(
      helmChart(ns, 'app', { ...withClusterRole, 'templates/hook.yaml': jobHook('bye', 'pre-delete') }),
    );
    await cluster.ready(chart);
    await cluster.delete(await cluster.find('Namespace', undefined, ns));
    assert.equal(await cluster.find('rbac.authorization.k8s.io/v1/ClusterRole', undefined, ns), undefined);
    assert.equal(await cluster.record(chart), undefined);
  });

  test('a new target namespace uninstalls the old release first', async () => {
    const [ns, other] = [await cluster.namespace(), await cluster.namespace()];
    const chart = await cluster.apply(helmChart(ns, 'app', echoChart));
    await cluster.ready(chart);
    await cluster.apply(helmChart(ns, 'app', echoChart, { targetNamespace: other }));
    await cluster.ready(chart);
    assert.deepEqual([await cluster.history(ns, 'app'), await cluster.history(other, 'app')], [[], ['1:deployed']]);
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);
  });

  test('of two resources for one release the second is Blocked, and deleting it uninstalls nothing', async () => {
    const [ns, other] = [await cluster.namespace(), await cluster.namespace()];
    const first = await cluster.apply(helmChart(ns, 'app', echoChart, { set: { by: 'first' } }));
    await cluster.ready(first);
    const rival = helmChart(other, 'app', echoChart, { targetNamespace: ns, set: { by: 'second' } });
    await cluster.failed(
      await cluster.apply(rival),
      new RegExp(`belongs to helmcharts.helm.cattle.io ${ns}/app`),
      'Blocked',
    );
    await cluster.delete(rival);
    assert.deepEqual(await valuesOf(ns, 'app'), { by: 'first' });

    await cluster.failed(await cluster.apply(rival), /belongs to/, 'Blocked');
    await cluster.delete(first);
    await cluster.ready(rival, 1);
    assert.deepEqual(await valuesOf(ns, 'app'), { by: 'second' });
  });
});
