// helmq deletes only what is its own. The rules themselves are in test/unit/core/deleting.test.ts.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { claimOn, databaseChart, eventAbout, installByHand, loseRecord, watchVolume } from '../support/database.ts';
import { echoed, useReleases } from '../support/flux.ts';
import { crdOf } from '../support/widgets.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

describe('a release that the Helm CLI installed, and a resource only names', { concurrency: 4 }, () => {
  const attempts = {
    'fails to render': [{ values: { typo: true } }, /bad values/],
    'waits for a dependency': [{ dependsOn: [{ name: 'missing' }] }, /missing/],
    'fails its first upgrade': [{ values: { migrate: 'sim-fail' } }, /post-upgrade hook/],
  } as const;
  for (const [how, [spec, cause]] of Object.entries(attempts)) {
    test(`stays when the resource ${how} and is deleted, and an Event says why`, async () => {
      const { ns, apply } = await scene(databaseChart);
      await installByHand(cluster, ns);
      const assertKept = await watchVolume(cluster, ns);
      const resource = await apply(spec);
      await cluster.failed(resource, cause);
      await cluster.delete(resource);
      assert.equal(
        await eventAbout(cluster, resource, 'ReleaseLeftInstalled'),
        `Release ${ns}/app is left installed: this resource did not install or adopt it`,
      );
      await assertKept();
      assert.equal((await cluster.history(ns, 'app'))[0], '1:deployed');
    });
  }

  test('stays when the resource corrects the name', async () => {
    const { ns, apply } = await scene(databaseChart);
    await installByHand(cluster, ns, 'other');
    const assertKept = await watchVolume(cluster, ns, 'other');
    await cluster.failed(await apply({ releaseName: 'other', values: { typo: true } }), /bad values/);
    await cluster.ready(await apply(), 1);
    await assertKept();
    assert.deepEqual(await cluster.history(ns, 'other'), ['1:deployed']);
  });

  test('goes with the resource once that has adopted it', async () => {
    const { ns, apply } = await scene(databaseChart);
    await installByHand(cluster, ns);
    const resource = await apply();
    await cluster.ready(resource);
    await cluster.delete(resource);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);
  });
});

describe('a release whose twin is stored in another namespace', { concurrency: 4 }, () => {
  const shared = (storage: string) =>
    new RegExp(`objects also belong to the release app that is stored in the Secrets of the namespace ${storage}$`);

  /** A HelmRelease that names a release of the CLI, and lacks the `storageNamespace` that it would need to adopt it. */
  async function installedTwice() {
    const { ns, apply } = await scene(databaseChart);
    const targetNamespace = await cluster.namespace();
    await installByHand(cluster, targetNamespace, 'app', ns);
    const assertKept = await watchVolume(cluster, targetNamespace);
    const edit = (spec: object = {}) => apply({ releaseName: 'app', targetNamespace, ...spec });
    const resource = await edit();
    await cluster.ready(resource, 1);
    return { targetNamespace, edit, resource, assertKept };
  }

  test('stays when its resource is deleted', async () => {
    const { targetNamespace, resource, assertKept } = await installedTwice();
    await cluster.delete(resource);
    assert.match(await eventAbout(cluster, resource, 'ReleaseLeftInstalled'), shared(targetNamespace));
    await assertKept();
  });

  test('stays when its resource corrects storageNamespace, and adopts the twin', async () => {
    const { targetNamespace, edit, assertKept } = await installedTwice();
    await cluster.ready(await edit({ storageNamespace: targetNamespace }), 1);
    assert.deepEqual(await cluster.history(targetNamespace, 'app'), ['1:deployed']);
    await assertKept();
  });

  test("stays when the twin is another resource's", async () => {
    const { ns, apply } = await scene(databaseChart);
    const targetNamespace = await cluster.namespace();
    const old = await cluster.apply(helmChart(targetNamespace, 'app', databaseChart));
    await cluster.ready(old, 1);
    const assertKept = await watchVolume(cluster, targetNamespace);
    await cluster.ready(await apply({ releaseName: 'app', targetNamespace }), 1);
    await cluster.delete(old);
    assert.match(await eventAbout(cluster, old, 'ReleaseLeftInstalled'), shared(ns));
    await assertKept();
  });

  test('a release of the same name that installs elsewhere is no twin', async () => {
    const [first, second] = [await scene(echoChart), await scene(echoChart)];
    const resource = await first.apply({ releaseName: 'app', targetNamespace: second.ns });
    await cluster.ready(resource, 1);
    await cluster.ready(await second.apply({ releaseName: 'app', targetNamespace: await cluster.namespace() }), 1);
    await cluster.delete(resource);
    assert.deepEqual(await cluster.history(first.ns, 'app'), []);
  });
});

describe('a release that helmq installed', { concurrency: 4 }, () => {
  async function installed() {
    const ns = await cluster.namespace();
    const apply = (spec: object = {}) => cluster.apply(helmChart(ns, 'app', databaseChart, spec));
    const resource = await apply({ set: { by: 'owner' } });
    await cluster.ready(resource, 1);
    return { ns, apply, resource, assertKept: await watchVolume(cluster, ns) };
  }

  const copyOf = async (ns: string) =>
    helmChart(await cluster.namespace(), 'app', databaseChart, { targetNamespace: ns, set: { by: 'copy' } });

  test('refuses a new driver by name, and carries on when that is taken back', async () => {
    const { apply, resource, assertKept } = await installed();
    await apply({ set: { by: 'owner' }, driver: 'configmap' });
    await cluster.failed(resource, /driver.*secret.*configmap/, 'Permanent');
    await cluster.ready(await apply({ set: { by: 'owner' } }), 1);
    await assertKept();
  });

  test('is not uninstalled by failurePolicy when its Secrets were lost and the next install fails', async () => {
    const { ns, apply, resource, assertKept } = await installed();
    await cluster.delete(await cluster.find('Secret', ns, 'sh.helm.release.v1.app.v1'));
    await cluster.failed(resource, /someone else uninstalled the release/, 'Blocked');
    await apply({ backOffLimit: 1, set: { migrate: 'sim-fail' } });
    const { state } = await cluster.settled(resource, ({ state }) => state.failure?.final && !state.rollout);
    assert.match(state.failure.cause, /hook Pod .*app-migrate failed/);
    assert.match(await eventAbout(cluster, resource, 'ReleaseLeftInstalled'), /may hold data/);
    await assertKept();
  });

  test('takes a lost claim again', async () => {
    const { ns, apply } = await installed();
    const { spec, ...claim } = await claimOn(cluster, ns);
    await cluster.kube.delete(await cluster.addressOf(claim));
    await cluster.ready(await apply({ set: { by: 'owner', step: 2 } }), 2);
    assert.equal((await claimOn(cluster, ns)).spec.holderIdentity, spec.holderIdentity);
  });

  test('is not taken by a copy that comes while its claim is missing', async () => {
    const { ns, assertKept } = await installed();
    await cluster.kube.delete(await cluster.addressOf(await claimOn(cluster, ns)));
    const copy = await cluster.apply(await copyOf(ns));
    await cluster.failed(copy, new RegExp(`belongs to helmcharts.helm.cattle.io ${ns}/app`), 'Blocked');
    await cluster.delete(copy);
    assert.deepEqual(await echoed(cluster, ns), { by: 'owner' });
    await assertKept();
  });

  test('nor by a waiting copy that is looked at first, when every record and claim is lost', async () => {
    const { ns, resource, assertKept } = await installed();
    const copy = await cluster.apply(await copyOf(ns));
    await cluster.failed(copy, /belongs to/, 'Blocked');
    // A lock that nobody will give up keeps the owner from having its pass.
    const lock = { holder: 'away', expiresAt: '2100-01-01T00:00:00.000Z', step: 'spec' };
    await cluster.kube.patch(cluster.records.addressOf(await cluster.keyOf(resource)), 'merge', {
      record: { lock, state: { owned: null, target: null, revisions: [] } },
    });
    await cluster.kube.delete(await cluster.addressOf(await claimOn(cluster, ns)));
    await loseRecord(cluster, copy);
    await cluster.failed(copy, /belongs to/, 'Blocked');

    await loseRecord(cluster, resource);
    await cluster.ready(resource, 1);
    await cluster.delete(copy);
    assert.deepEqual(await echoed(cluster, ns), { by: 'owner' });
    await assertKept();
  });

  test('keeps a CRD that moves from templates/ to crds/, and the resources of its kind', async () => {
    const group = 'moved.example.com';
    const crd = JSON.stringify(crdOf(group));
    const { ns, publish, chart, apply } = await scene({ ...echoChart, 'templates/crd.yaml': crd });
    await cluster.ready(await apply(), 1);
    const widget = { apiVersion: `${group}/v1`, kind: 'Widget', metadata: { namespace: ns, name: 'mine' } };
    await eventually(() => cluster.apply(widget));

    publish('2.0.0', { ...echoChart, 'crds/crd.yaml': crd });
    await cluster.ready(await apply({ ...chart('2.0.0'), upgrade: { crds: 'CreateReplace' } }), 2);
    assert.equal((await cluster.get(crdOf(group)))?.metadata.deletionTimestamp, undefined);
    assert.ok(await cluster.get(widget));
  });

  test("leaves another release's volume that a failed upgrade took over, at the rollback and at the uninstall", async () => {
    const { ns, publish, chart, apply } = await scene(echoChart);
    await installByHand(cluster, ns, 'other');
    const assertKept = await watchVolume(cluster, ns, 'other');
    await cluster.ready(await apply(), 1);

    const volume = databaseChart['templates/volume.yaml'].toString().replace('{{ .Release.Name }}', 'other');
    publish('2.0.0', { ...databaseChart, 'templates/volume.yaml': volume });
    const upgrade = { remediation: { remediateLastFailure: true } };
    const resource = await apply({ ...chart('2.0.0'), upgrade, values: { migrate: 'sim-fail' } });
    await cluster.settled(resource, ({ state }) => state.failure?.remedy?.outcome === 'succeeded');
    await assertKept();
    await cluster.delete(resource);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    await assertKept();
  });

  test('waits for a dependant that is deleted with it', async () => {
    const { ns, apply } = await scene(echoChart);
    const operator = await apply({}, 'operator');
    const dependant = await apply({ dependsOn: [{ name: 'operator' }] });
    await cluster.ready(dependant);
    const instance = await cluster.find('ConfigMap', ns, 'app');
    await cluster.patch(instance, { metadata: { finalizers: ['example.com/operator'] } });

    for (const resource of [operator, dependant]) await cluster.kube.delete(await cluster.addressOf(resource));
    await eventually(async () => {
      assert.match((await cluster.condition(operator)).message, /app, which depends on it, to be deleted first/);
      assert.ok((await cluster.get(instance)).metadata.deletionTimestamp);
    });
    assert.deepEqual(await cluster.history(ns, 'operator'), ['1:deployed']);
    await cluster.patch(instance, { metadata: { finalizers: null } });
    await cluster.delete(operator);
    assert.deepEqual([await cluster.get(dependant), await cluster.history(ns, 'operator')], [undefined, []]);
  });
});
