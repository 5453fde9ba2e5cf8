import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { metadataOf, startRepository } from '../support/chart-servers.ts';
import { caseChart, caseValues, deploymentTemplate, echoChart, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import {
  afterLooks,
  conditionsIn,
  configMap,
  echoed,
  fromRepository,
  helmRelease,
  helmRepository,
  requestReconcile,
  useReleases,
} from '../support/flux.ts';
import { parseYamlDocuments } from '../../lib/yaml/yaml.ts';
import { sha256 } from '../../lib/util/json.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

const valuesOf = (ns: string, name?: string) => echoed(cluster, ns, name);
const statusOf = async (release: Obj) => (await cluster.get(release)).status;
const conditions = (release: Obj) => conditionsIn(cluster, release);

describe('a HelmRelease', { concurrency: 4 }, () => {
  test('installs, upgrades and uninstalls, with the status that Flux would write', async () => {
    const { ns, apply, publish, chart } = await scene(echoChart);
    const release = await apply({ values: { step: 1 } });
    await cluster.ready(release, 1);
    assert.deepEqual(await conditions(release), ['Ready=True InstallSucceeded', 'Released=True InstallSucceeded']);

    publish('1.1.0');
    await apply({ ...chart('1.1.0'), values: { step: 2 } });
    await cluster.ready(release, 2);
    const { status, metadata } = await cluster.get(release);
    assert.deepEqual(await conditions(release), ['Ready=True UpgradeSucceeded', 'Released=True UpgradeSucceeded']);
    assert.deepEqual(
      status.history.map((entry: Obj) => [entry.version, entry.status, entry.chartVersion, entry.configDigest]),
      [
        [2, 'deployed', '1.1.0', `sha256:${sha256('step: 2\n')}`],
        [1, 'superseded', '1.0.0', `sha256:${sha256('step: 1\n')}`],
      ],
    );
    assert.deepEqual(
      [status.observedGeneration, status.storageNamespace, status.lastAttemptedRevision, status.inventory.entries],
      [2, ns, '1.1.0', [{ id: `${ns}_app__ConfigMap`, v: 'v1' }]],
    );
    assert.equal(status.lastAttemptedConfigDigest, status.history[0].configDigest);
    assert.deepEqual(metadata.finalizers, ['finalizers.fluxcd.io']);
    const { labels, managedFields } = (await cluster.find('ConfigMap', ns, 'app')).metadata;
    assert.deepEqual([labels['helm.toolkit.fluxcd.io/name'], managedFields[0].manager], ['app', 'helm-controller']);

    await cluster.delete(release);
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
  });

  async function releaseOfCase(t: Obj, name: string, spec: object, version?: string) {
    const [ns, server] = [await cluster.namespace(), await startRepository()];
    t.after(server.stop);
    server.add(caseChart(name));
    const source = { ...helmRepository(ns, 'charts', server.url), apiVersion: 'source.toolkit.fluxcd.io/v1beta1' };
    const chart = fromRepository(await cluster.apply(source), metadataOf(caseChart(name)).name);
    return cluster.apply(helmRelease(ns, 'app', { ...chart, ...spec }, version));
  }
  const valuesOfCase = (name: string) => parseYamlDocuments(caseValues(name))[0];

  test('template-error: the error is shown, and no retry, remedy or interval replaces it', async (t) => {
    const spec = { values: valuesOfCase('template-error'), interval: '1s', install: { remediation: { retries: 3 } } };
    const release = await releaseOfCase(t, 'template-error', spec, 'v2beta1');
    const { cause } = await cluster.failed(release, /template/, 'Permanent');
    const { failure } = (await afterLooks(cluster, release, 5)).state;
    assert.deepEqual([failure.cause, failure.remedy, failure.count], [cause, undefined, 1]);
    assert.match((await cluster.condition(release)).message, /templates\/.*:\d+/);
    assert.deepEqual(await conditions(release), [
      'Stalled=True InstallFailed',
      'Ready=False InstallFailed',
      'Released=False InstallFailed',
    ]);
  });

  test('library-subchart installs', async (t) => {
    await cluster.ready(await releaseOfCase(t, 'library-subchart', { values: valuesOfCase('library-subchart') }), 1);
  });

  test('dotted-keys installs with its keys whole', async (t) => {
    const release = await releaseOfCase(t, 'dotted-keys', { values: valuesOfCase('dotted-keys') });
    await cluster.ready(release, 1);
    const { spec } = await cluster.find('apps/v1/Deployment', release.metadata.namespace, 'app');
    assert.equal(spec.template.spec.nodeSelector['pool.example.com/batch'], 'true');
  });

  test('valuesFrom: waits for what is missing, merges in order, and follows changes', async () => {
    const { ns, apply } = await scene(echoChart);
    await cluster.apply(configMap(ns, 'base', { 'values.yaml': 'a: base\nb: base\nc: base', port: '8080' }));
    const release = await apply({
      values: { c: 'inline', db: { password: 'inline' } },
      valuesFrom: [
        { kind: 'ConfigMap', name: 'base' },
        { kind: 'Secret', name: 'over', valuesKey: 'over.yaml' },
        { kind: 'Secret', name: 'absent', optional: true },
        { kind: 'ConfigMap', name: 'base', valuesKey: 'absent', optional: true },
        { kind: 'Secret', name: 'over', valuesKey: 'password', targetPath: 'db.password', literal: true },
        { kind: 'ConfigMap', name: 'base', valuesKey: 'port', targetPath: 'db.port' },
      ],
    });
    await cluster.failed(release, /^spec\.valuesFrom\[1\]: Secret .*\/over does not exist/, 'Blocked');
    assert.deepEqual(await conditions(release), ['Reconciling=True ProgressingWithRetry', 'Ready=False ValuesError']);

    await cluster.apply(secret(ns, 'over', { 'over.yaml': 'b: over', password: '{a,b}\\' }));
    await cluster.ready(release, 1);
    assert.deepEqual(await valuesOf(ns), {
      a: 'base',
      b: 'over',
      c: 'inline',
      db: { port: 8080, password: '{a,b}\\' },
    });
    await cluster.apply(secret(ns, 'over', { 'over.yaml': 'b: later', password: 'x' }));
    await cluster.ready(release, 2);
    assert.equal((await valuesOf(ns)).b, 'later');
  });

  test('names and namespaces: the target is made, the storage stays, and a move uninstalls first', async () => {
    const { ns, apply } = await scene(echoChart);
    const target = `${ns}-target`;
    const spec = { targetNamespace: target, install: { createNamespace: true } };
    const release = await apply(spec);
    await cluster.ready(release, 1);
    await apply({ ...spec, values: { step: 2 } });
    await cluster.ready(release, 2);
    assert.deepEqual(await valuesOf(target, `${target}-app`), { step: 2 });
    assert.deepEqual(await cluster.history(ns, `${target}-app`), ['1:superseded', '2:deployed']);

    await apply({ ...spec, releaseName: 'moved', storageNamespace: target });
    await cluster.ready(release, 1);
    assert.equal(await cluster.find('ConfigMap', target, `${target}-app`), undefined);
    assert.deepEqual(await cluster.history(target, 'moved'), ['1:deployed']);
    const { storageNamespace, history } = await statusOf(release);
    assert.deepEqual([storageNamespace, history.length, history[0].name], [target, 1, 'moved']);
  });

  test('a name that is too long for Helm is shortened as Flux does', async () => {
    const { ns, apply } = await scene(echoChart);
    const name = 'n'.repeat(70);
    await cluster.ready(await apply({}, name), 1);
    assert.deepEqual(await cluster.history(ns, `${'n'.repeat(40)}-${sha256(name).slice(0, 12)}`), ['1:deployed']);
  });

  test('suspend: nothing changes until it is lifted, and deletion leaves the release', async () => {
    const { ns, apply } = await scene(echoChart);
    const release = await apply({ values: { step: 1 } });
    await cluster.ready(release, 1);
    await apply({ values: { step: 2 }, suspend: true });
    await cluster.settled(release, ({ state }) => state.hold === 'suspended');
    assert.deepEqual(await valuesOf(ns), { step: 1 });
    await apply({ values: { step: 2 } });
    await cluster.ready(release, 2);

    await apply({ values: { step: 2 }, suspend: true });
    await cluster.delete(release);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);
  });

  test('requestedAt is answered, forceAt upgrades once, and maxHistory trims', async () => {
    const { ns, apply } = await scene(echoChart);
    const release = await apply({ maxHistory: 2 });
    await cluster.ready(release, 1);
    const answered = (token: string) =>
      eventually(async () => (await statusOf(release)).lastHandledReconcileAt === token);
    for (const revision of [2, 3]) {
      const token = await requestReconcile(cluster, release, 'force');
      await cluster.ready(release, revision);
      assert.equal((await statusOf(release)).lastHandledForceAt, token);
    }
    await cluster.patch(release, { metadata: { annotations: { 'reconcile.fluxcd.io/forceAt': 'alone' } } });
    await answered(await requestReconcile(cluster, release));
    await cluster.ready(release);
    assert.deepEqual(await cluster.history(ns, 'app'), ['2:superseded', '3:deployed']);
  });

  test('a settled release that is looked at again and again writes no status', async () => {
    const { apply } = await scene({ 'templates/app.yaml': deploymentTemplate });
    const release = await apply();
    await cluster.ready(release, 1);
    const { resourceVersion } = (await cluster.get(release)).metadata;
    await afterLooks(cluster, release, 3);
    assert.equal((await cluster.get(release)).metadata.resourceVersion, resourceVersion);
  });

  test('serviceAccountName: the release has the rights of the account', async () => {
    const { ns, apply } = await scene(echoChart);
    await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: ns, name: 'deployer' } });
    const release = await apply({ serviceAccountName: 'deployer' });
    await cluster.failed(release, /serviceaccount:.*:deployer" cannot/);
    await cluster.apply({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'RoleBinding',
      metadata: { namespace: ns, name: 'deployer' },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', namespace: ns, name: 'deployer' }],
    });
    await requestReconcile(cluster, release);
    await cluster.ready(release, 1);
  });

  test('a field that is refused is named, and installs nothing', async () => {
    const { ns, apply } = await scene(echoChart);
    const release = await apply({ kubeConfig: { secretRef: { name: 'remote' } } });
    await cluster.failed(release, /^spec\.kubeConfig: helmq does not support/, 'Permanent');
    assert.deepEqual(await conditions(release), ['Stalled=True InvalidSpec', 'Ready=False InvalidSpec']);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    await cluster.delete(release);
  });

  test('dependsOn: a chain of ten rolls out in order, each woken by the one before', async () => {
    const { ns, apply } = await scene(echoChart);
    const names = Array.from({ length: 10 }, (_, index) => `link-${index}`);
    const chain = [];
    for (const [index, name] of names.entries()) {
      if (index > 0) chain.push(await apply({ dependsOn: [{ name: names[index - 1] }] }, name));
    }
    for (const release of chain)
      await cluster.failed(release, /dependency '.*' (is not ready|does not exist)/, 'Blocked');
    assert.equal((await cluster.condition(chain[0])).reason, 'DependencyNotReady');

    await apply({}, names[0]);
    await cluster.ready(chain.at(-1), 1);
    const made = (await cluster.list('ConfigMap', ns, 'helm.toolkit.fluxcd.io/name')).map(({ metadata }) => metadata);
    assert.deepEqual(
      made.sort((a, b) => a.resourceVersion - b.resourceVersion).map(({ name }) => name),
      names,
    );
  });

  test('dependsOn: each member of a cycle names it, and all recover when it is cut', async () => {
    const { ns, apply } = await scene(echoChart);
    const members = [];
    for (const [name, next] of ['ab', 'bc', 'ca']) members.push(await apply({ dependsOn: [{ name: next }] }, name));
    await cluster.failed(members[0], new RegExp(`wait for each other: ${ns}/a -> ${ns}/b -> ${ns}/c -> ${ns}/a$`));
    for (const member of members) await cluster.failed(member, /wait for each other/, 'Blocked');
    await apply({}, 'c');
    await cluster.ready(members[0], 1);
  });

  test("dependsOn: another controller's release counts by its status", async () => {
    const { apply } = await scene(echoChart);
    const other = await scene(echoChart);
    const foreign = other.release();
    foreign.metadata.labels = { 'helmq.dev/managed': 'false' };
    await cluster.apply(foreign);
    const release = await apply({ dependsOn: [{ name: 'app', namespace: other.ns }] });
    await cluster.failed(release, /is not ready/, 'Blocked');

    const status = { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] };
    await cluster.kube.patch({ ...(await cluster.addressOf(foreign)), subresource: 'status' }, 'merge', { status });
    await cluster.ready(release, 1);
    assert.equal(await cluster.record(foreign), undefined);
  });
});
