import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chartYaml } from '../support/chart-servers.ts';
import { helmChart, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { installK3sCrds, managedBy, wranglerFinalizer } from '../support/k3s-crds.ts';
import { operand, scratchFolder, sdk, writeFiles, writeWatches } from '../support/operators.ts';

const files = {
  'Chart.yaml': chartYaml(),
  'values.yaml': 'greeting: hello\nunset: null\n',
  'templates/hook.yaml': jobHook('migrate', 'pre-install,pre-upgrade'),
  'templates/app.yaml': `apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  labels: {{ toJson .Values.labels }}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app}
      annotations: {random: {{ randAlpha 8 | quote }}, greeting: {{ .Values.greeting }} }
    spec:
      containers:
        - name: main
          image: app
          env:
          {{- range $name, $value := .Values.labels }}
            - {name: {{ $name }}, value: {{ $value | quote }} }
          {{- end }}
{{ if .Values.labels.goes }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: goes}
{{ end }}`,
};
const first = { labels: { stays: 'a', later: 'a', goes: 'a' }, size: 1_000_000 };
const firstFlags = ['--set', 'labels.stays=a,labels.later=a,labels.goes=a,size=1000000'];
const second = { labels: { stays: 'b', later: 'b' } };

const folder = scratchFolder();
const chart = writeFiles(join(folder, 'chart'), files);
const watches = writeWatches(folder, { App: { chart } });
const helm3 = process.env.HELMQ_HELM3!;
// Helm takes its field manager from the program's name, and operator-sdk's operator is Helm 3 under this one.
const helmOperator = join(folder, 'helm-operator');
symlinkSync(helm3, helmOperator);

const cluster = useCluster(false);

async function helm(program: string, ns: string, ...args: string[]) {
  const { code, stderr } = await cluster.run(program, [...args, '-n', ns]);
  assert.equal(code, 0, stderr);
}

function optedIn(ns: string, values: object, metadata: Obj = {}, chartFiles = files) {
  const resource = helmChart(ns, 'app', chartFiles, { values });
  return { ...resource, metadata: { ...resource.metadata, annotations: { [managedBy]: 'helmq' }, ...metadata } };
}

const deployment = (ns: string) => cluster.find('apps/v1/Deployment', ns, 'app');
const finalizersOf = async (resource: Obj) => (await cluster.get(resource)).metadata.finalizers;

/** All that a new revision, a hook or a restart would change. */
async function footprint(ns: string) {
  const pods = await eventually(async () => {
    const found = await cluster.list('Pod', ns, 'app=app');
    return found.length > 0 && found;
  });
  const { generation, uid } = (await deployment(ns)).metadata;
  const revisions = (await cluster.list('Secret', ns, 'owner=helm')).map(({ metadata }) => metadata.resourceVersion);
  const made = [...pods, ...(await cluster.list('batch/v1/Job', ns))].map(({ metadata }) => metadata.uid);
  return { generation, uid, revisions, made };
}

async function assertLabels(ns: string, labels: object) {
  const { metadata, spec } = await deployment(ns);
  const own = Object.entries(metadata.labels).filter(([name]) => !name.includes('/'));
  const env = spec.template.spec.containers[0].env.map(({ name, value }: Obj) => [name, value]);
  assert.deepEqual([Object.fromEntries(own), Object.fromEntries(env)], [labels, labels]);
}

async function disown(resource: Obj) {
  const { code, stderr } = await cluster.helmq('disown', `${resource.kind}/app`, '-n', resource.metadata.namespace);
  assert.equal(code, 0, stderr);
}

/** What operator-sdk leaves: a resource with its finalizer and status, which owns the objects and the revision. */
async function leftByOperator(ns: string, metadata = {}) {
  await helm(helmOperator, ns, 'install', 'app', chart, ...firstFlags);
  const resource = operand('App', ns, 'app', first, { finalizers: ['uninstall-helm-release'], ...metadata });
  const { uid } = (await cluster.get(await cluster.apply(resource))).metadata;
  const owner = { apiVersion: resource.apiVersion, kind: 'App', name: 'app', uid };
  const ownerReferences = [{ ...owner, controller: true, blockOwnerDeletion: true }];
  const owned = [deployment(ns), cluster.find('ConfigMap', ns, 'goes'), cluster.list('Secret', ns, 'owner=helm')];
  for (const object of (await Promise.all(owned)).flat()) {
    const address = await cluster.addressOf({ apiVersion: 'v1', kind: 'Secret', ...object });
    const labels = object.type ? {} : { [`${sdk}/chart`]: 'app' };
    await cluster.kube.patch(
      address,
      'merge',
      { metadata: { ownerReferences, labels } },
      { fieldManager: 'helm-operator' },
    );
  }
  const status = { deployedRelease: { name: 'app', manifest: 'kind: Secret' } };
  await cluster.kube.patch({ ...(await cluster.addressOf(resource)), subresource: 'status' }, 'merge', { status });
  return { resource, before: await footprint(ns) };
}

describe('moving a release in and out', { concurrency: 3 }, () => {
  const operated: Record<string, Awaited<ReturnType<typeof leftByOperator>>> = {};
  let crdVersions: string[];
  const k3sCrdVersions = async () =>
    (await cluster.list('apiextensions.k8s.io/v1/CustomResourceDefinition'))
      .filter(({ spec }) => spec.group === 'helm.cattle.io')
      .map(({ metadata }) => metadata.generation);

  before(async () => {
    await installK3sCrds(cluster);
    crdVersions = await k3sCrdVersions();
    await cluster.init({ watches });
    // A watched kind has no opt-in, so these must be whole before helmq starts.
    operated.kept = await leftByOperator(await cluster.namespace());
    const annotations = { 'helmq.dev/disowned': 'true' };
    operated.disowned = await leftByOperator(await cluster.namespace(), { annotations });
    await cluster.runHelmq({ watches });
  });

  const makers = [
    { name: 'Helm 3', program: helm3, flags: [] },
    { name: 'Helm 4', program: 'helm', flags: [] },
    { name: 'Helm 4 with client-side apply', program: 'helm', flags: ['--server-side=false'] },
  ];
  for (const { name, program, flags } of makers) {
    test(`${name}: adopted untouched, upgraded, disowned, and upgraded by the CLI again`, async () => {
      const ns = await cluster.namespace();
      await helm(program, ns, 'install', 'app', chart, ...firstFlags, ...flags);
      const before = await footprint(ns);
      const resource = await cluster.apply(optedIn(ns, first));
      await cluster.ready(resource, 1);
      assert.deepEqual(await footprint(ns), before);

      await cluster.ready(await cluster.apply(optedIn(ns, second)), 2);
      await assertLabels(ns, second.labels);
      assert.equal(await cluster.find('ConfigMap', ns, 'goes'), undefined);

      await disown(resource);
      await cluster.delete(resource);
      await helm(program, ns, 'upgrade', 'app', chart, '--set', 'labels.stays=c');
      await assertLabels(ns, { stays: 'c' });
      assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:superseded', '3:deployed']);
      assert.equal((await deployment(ns)).metadata.uid, before.uid);
    });
  }

  test('k3s: nothing happens before the opt-in, the finalizer is taken over, and all is handed back', async () => {
    const ns = await cluster.namespace();
    await helm(
      'helm',
      ns,
      'install',
      'app',
      chart,
      ...firstFlags,
      '--labels',
      'helmcharts.helm.cattle.io/configHash=1',
    );
    const before = await footprint(ns);
    const metadata = { annotations: { [managedBy]: 'helm-controller' }, finalizers: [wranglerFinalizer] };
    const resource = optedIn(ns, first, metadata);
    Object.assign(resource.spec, { bootstrap: true });
    const { resourceVersion } = (await cluster.get(await cluster.apply(resource))).metadata;
    await cluster.controller!.services.queues.work.send({ type: 'work', key: await cluster.keyOf(resource) });
    await sleep(1500);
    assert.equal((await cluster.get(resource)).metadata.resourceVersion, resourceVersion);
    assert.equal(await cluster.record(resource), undefined);

    await cluster.patch(resource, { metadata: { annotations: { [managedBy]: 'helmq' } } });
    await cluster.ready(resource, 1);
    assert.deepEqual(await footprint(ns), before);
    assert.deepEqual(await finalizersOf(resource), ['helmq.dev/uninstall']);
    assert.equal((await cluster.condition(resource)).status, 'True');

    await cluster.patch(resource, { spec: { values: { labels: { ...second.labels, goes: null } } } });
    await cluster.ready(resource, 2);
    await assertLabels(ns, second.labels);

    await cluster.patch(resource, { metadata: { annotations: { [managedBy]: null } } });
    await eventually(async () => !(await cluster.record(resource)));
    assert.equal(await finalizersOf(resource), undefined);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);
    await helm('helm', ns, 'upgrade', 'app', chart, '--set', 'labels.stays=c');
    await assertLabels(ns, { stays: 'c' });
    assert.deepEqual(await k3sCrdVersions(), crdVersions);
  });

  test('k3s: a resource that is opted in while it is being deleted is uninstalled', async () => {
    const ns = await cluster.namespace();
    await helm('helm', ns, 'install', 'app', chart, ...firstFlags);
    const resource = await cluster.apply(optedIn(ns, first, { annotations: {}, finalizers: [wranglerFinalizer] }));
    await cluster.kube.delete(await cluster.addressOf(resource));
    await cluster.patch(resource, { metadata: { annotations: { [managedBy]: 'helmq' } } });
    await eventually(async () => !(await cluster.get(resource)));
    assert.deepEqual([await cluster.history(ns, 'app'), await deployment(ns)], [[], undefined]);
  });

  test('operator-sdk: adopted untouched, upgraded, and disowned so that the garbage collector spares it', async () => {
    const { resource, before } = operated.kept!;
    const ns = resource.metadata.namespace!;
    const { state } = await cluster.ready(resource, 1);
    assert.deepEqual([await footprint(ns), state.drift.changes], [before, []]);
    assert.deepEqual(await finalizersOf(resource), [`${sdk}/uninstall-release`]);
    assert.deepEqual((await cluster.get(resource)).status.deployedRelease, { name: 'app' });

    await cluster.ready(await cluster.apply(operand('App', ns, 'app', second)), 2);
    await assertLabels(ns, second.labels);
    const hook = () => cluster.find('batch/v1/Job', ns, 'app-migrate');
    assert.equal((await hook()).metadata.ownerReferences[0].kind, 'App');
    await disown(resource);
    for (const { metadata } of [await deployment(ns), await hook(), ...(await cluster.list('Secret', ns))])
      assert.equal(metadata.ownerReferences, undefined);
    await cluster.delete(resource);
    await helm('helm', ns, 'upgrade', 'app', chart, '--set', 'labels.stays=c', '--server-side=true');
    await assertLabels(ns, { stays: 'c' });
  });

  test('operator-sdk: a resource that is disowned before helmq first sees it owns nothing', async () => {
    const { resource } = operated.disowned!;
    const ns = resource.metadata.namespace!;
    await cluster.settled(resource, ({ state }) => state.hold === 'disowned');
    for (const { metadata } of [await deployment(ns), ...(await cluster.list('Secret', ns))])
      assert.equal(metadata.ownerReferences, undefined);
    assert.equal(await finalizersOf(resource), undefined);
  });

  test('removing the disown annotation adopts again', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(optedIn(ns, first));
    await cluster.ready(resource, 1);
    const before = await footprint(ns);
    await disown(resource);
    await cluster.patch(resource, { metadata: { annotations: { 'helmq.dev/disowned': null } } });
    await cluster.ready(resource, 1);
    assert.deepEqual([await footprint(ns), await finalizersOf(resource)], [before, ['helmq.dev/uninstall']]);
  });

  const changes = {
    'other values': (ns: string) => optedIn(ns, { ...first, greeting: 'hi' }),
    'other defaults under the same version': (ns: string) =>
      optedIn(ns, first, {}, { ...files, 'values.yaml': 'greeting: hi' }),
  };
  for (const [name, resourceIn] of Object.entries(changes)) {
    test(`a release is upgraded, and not adopted, for ${name}`, async () => {
      const ns = await cluster.namespace();
      await helm('helm', ns, 'install', 'app', chart, ...firstFlags);
      await cluster.ready(await cluster.apply(resourceIn(ns)), 2);
      assert.equal((await deployment(ns)).spec.template.metadata.annotations.greeting, 'hi');
    });
  }

  test('a second writer is named, and its revision is not repaired as drift', async () => {
    const ns = await cluster.namespace();
    const annotations = { [`${sdk}/reconcile-period`]: '1s' };
    const resource = await cluster.apply(operand('App', ns, 'app', first, { annotations }));
    await cluster.ready(resource, 1);
    await helm('helm', ns, 'upgrade', 'app', chart, '--set', 'labels.stays=theirs');
    await cluster.failed(resource, /someone else wrote revision 2 \(Upgrade complete\)/, 'Blocked');
    assert.match((await cluster.condition(resource, 'Irreconcilable')).message, /someone else wrote revision 2/);
    await sleep(2500);
    await assertLabels(ns, { stays: 'theirs' });
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);

    await cluster.retry(resource);
    await cluster.ready(resource, 3);
    await assertLabels(ns, first.labels);
    await cluster.delete(resource);
  });
});
