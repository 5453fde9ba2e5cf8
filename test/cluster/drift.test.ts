// Every interval here is an hour, so only a change to an object can lead to a repair.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { untilServed } from '../../lib/kube/served.ts';
import { deploymentTemplate, echoChart, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { afterLooks, configMap, echoed, requestReconcile, useReleases } from '../support/flux.ts';
import { crdOf } from '../support/widgets.ts';

const cluster = useCluster();
const scene = useReleases(cluster);

const watched = (mode: string, ignore?: object[]) => ({ driftDetection: { mode, ignore } });
const deployment = (ns: string) => cluster.find('apps/v1/Deployment', ns, 'app');
const driftEvents = async (ns: string) =>
  (await cluster.list('Event', ns)).filter(({ reason }) => /^Drift/.test(reason));
const manifest = (apiVersion: string, kind: string, spec: object) =>
  JSON.stringify({ apiVersion, kind, metadata: { name: 'app' }, spec });
const edit = async (object: Obj, op: string, path: string, value?: unknown) =>
  cluster.kube.patch(await cluster.addressOf(object), 'json', [{ op, path, value }], { fieldManager: 'meddler' });
const remove = async (object: Obj) => cluster.kube.delete(await cluster.addressOf(object));

describe('a HelmRelease', { concurrency: 4 }, () => {
  test('warn reports it, and changes nothing', async () => {
    const { ns, apply } = await scene(echoChart);
    const release = await apply(watched('warn'));
    await cluster.ready(release);
    await cluster.patch(configMap(ns, 'app', {}), { data: { values: '"edited"' } });
    await eventually(async () => (await cluster.condition(release, 'Drifted')).status === 'True');
    assert.match((await cluster.condition(release, 'Drifted')).message, /ConfigMap .*app differs at \/data\/values/);
    await afterLooks(cluster, release, 2);
    assert.deepEqual([await echoed(cluster, ns), (await cluster.condition(release)).status], ['edited', 'True']);
    assert.equal((await driftEvents(ns)).length, 1);
  });

  for (const serverSideApply of [true, false]) {
    test(`enabled repairs it and then stays quiet, applied ${serverSideApply ? 'server' : 'client'}-side`, async () => {
      const role = (body: object) =>
        JSON.stringify({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', ...body });
      const part = { part: '{{ .Release.Namespace }}' };
      const { ns, apply } = await scene({
        ...echoChart,
        'templates/app.yaml': `${deploymentTemplate}          resources: { limits: { cpu: 0.5, memory: 1024Mi } }\n          env: []\n`,
        'templates/secret.yaml': '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"app"},"stringData":{"a":"b"}}',
        'templates/service.yaml':
          '{"apiVersion":"v1","kind":"Service","metadata":{"name":"app"},"spec":{"type":"NodePort","ports":[{"port":80}]}}',
        'templates/whole.yaml': role({
          metadata: { name: '{{ .Release.Namespace }}' },
          aggregationRule: { clusterRoleSelectors: [{ matchLabels: part }] },
          rules: [],
        }),
        'templates/part.yaml': role({
          metadata: { name: '{{ .Release.Namespace }}-part', labels: part },
          rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
        }),
      });
      const release = await apply({ ...watched('enabled'), install: { serverSideApply } });
      await cluster.ready(release, 1);
      await afterLooks(cluster, release, 2);
      assert.deepEqual(await driftEvents(ns), []);

      const edit = [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'edited' }];
      await cluster.kube.patch(
        await cluster.addressOf({ apiVersion: 'apps/v1', ...(await deployment(ns)) }),
        'json',
        edit,
      );
      await cluster.kube.delete(await cluster.addressOf(configMap(ns, 'app', {})));
      await eventually(async () => (await deployment(ns)).spec.template.spec.containers[0].image === 'app');
      await eventually(() => echoed(cluster, ns));
      await afterLooks(cluster, release, 1);
      const repairs = (await driftEvents(ns)).length;
      await afterLooks(cluster, release, 2);
      assert.ok(repairs > 0);
      assert.equal((await driftEvents(ns)).length, repairs);
      assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
    });
  }

  test('ignore spares paths, and a mark on the live object spares all of it', async () => {
    const { ns, apply } = await scene({
      ...echoChart,
      'templates/app.yaml': `${deploymentTemplate}  replicas: 1\n  minReadySeconds: 1\n`,
    });
    await cluster.ready(
      await apply(watched('enabled', [{ paths: ['/spec/replicas'], target: { kind: 'Deployment' } }])),
    );
    const annotations = { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' };
    await cluster.patch(configMap(ns, 'app', {}), { metadata: { annotations }, data: { values: '"edited"' } });
    await cluster.patch(await deployment(ns), { spec: { replicas: 2, minReadySeconds: 2 } });
    await eventually(async () => (await deployment(ns)).spec.minReadySeconds === 1);
    assert.deepEqual([(await deployment(ns)).spec.replicas, await echoed(cluster, ns)], [2, 'edited']);
  });
});

for (const serverSideApply of [true, false]) {
  describe(`lists, applied ${serverSideApply ? 'server' : 'client'}-side`, { concurrency: 4 }, () => {
    const repaired = { ...watched('enabled'), install: { serverSideApply } };

    test("an edited port is put back, with its node port, and another's port stays", async () => {
      const spec = { type: 'NodePort', ports: [{ name: 'http', port: 80 }] };
      const { ns, apply } = await scene({ 'templates/a.yaml': manifest('v1', 'Service', spec) });
      await cluster.ready(await apply(repaired), 1);
      const service = await cluster.find('Service', ns, 'app');
      await edit(service, 'add', '/spec/ports/-', { name: 'metrics', port: 9090 });
      const { ports } = (await cluster.get(service)).spec;
      await edit(service, 'replace', '/spec/ports/0/port', 81);
      await eventually(async () => assert.deepEqual((await cluster.get(service)).spec.ports, ports));
      await eventually(async () =>
        assert.match((await driftEvents(ns))[0]?.message, /differs at \/spec\/ports\/0\/port/),
      );
    });

    test("a renamed variable and a probe of another kind are put back, and another's sidecar stays", async () => {
      const container = `          env: [{name: MODE, value: fast}]\n          livenessProbe: {httpGet: {port: 80}}\n`;
      const { ns, apply } = await scene({ 'templates/app.yaml': deploymentTemplate + container });
      await cluster.ready(await apply(repaired), 1);
      const [object, at] = [await deployment(ns), '/spec/template/spec/containers'];
      await edit(object, 'add', `${at}/-`, { name: 'sidecar', image: 'proxy' });
      const { containers } = (await deployment(ns)).spec.template.spec;
      const isBack = async () => assert.deepEqual((await deployment(ns)).spec.template.spec.containers, containers);
      await edit(object, 'replace', `${at}/0/env/0/name`, 'OTHER');
      await eventually(isBack);
      await edit(object, 'replace', `${at}/0/livenessProbe`, { exec: { command: ['true'] } });
      await eventually(isBack);
    });

    test('what another controller adds to a custom resource stays, and what it edits is put back', async () => {
      const group = `${serverSideApply}.example.com`;
      await untilServed(cluster.kube, [await cluster.apply(crdOf(group))]);
      const spec = { members: [{ name: 'a', size: 1 }], tags: ['x'] };
      const { ns, apply } = await scene({ 'templates/a.yaml': manifest(`${group}/v1`, 'Widget', spec) });
      await cluster.ready(await apply(repaired), 1);
      const widget = await cluster.find(`${group}/v1/Widget`, ns, 'app');
      const added = (size: number) => ({ members: [{ name: 'b' }, { name: 'a', size, id: 7 }], tags: ['x', 'y'] });
      await edit(widget, 'replace', '/spec', added(2));
      await eventually(async () => assert.deepEqual((await cluster.get(widget)).spec, added(1)));
    });
  });
}

describe('other writers', { concurrency: 4 }, () => {
  const job = (image: string, spec: object) =>
    manifest('batch/v1', 'Job', JSON.parse(jobHook('', '', image, {}, spec)).spec);
  const unawaited = { ...watched('enabled'), install: { disableWait: true } };
  const jobIn = (ns: string) => cluster.find('batch/v1/Job', ns, 'app');

  for (const image of ['good', 'sim-fail']) {
    test(`a Job that its TTL removed is not run again and is no ill health, for the image ${image}`, async () => {
      const { ns, apply } = await scene({ 'templates/a.yaml': job(image, { ttlSecondsAfterFinished: 0 }) });
      const release = await apply(unawaited);
      await cluster.ready(release, 1);
      await eventually(async () => !(await jobIn(ns)));
      await cluster.settled(release, ({ state }) => state.health.status === 'Healthy');
      const { state } = await afterLooks(cluster, release, 2);
      const runs = (await cluster.list('Event', ns)).filter(({ involvedObject }) => involvedObject.kind === 'Job');
      assert.equal(new Set(runs.map(({ involvedObject }) => involvedObject.uid)).size, 1);
      assert.deepEqual([await jobIn(ns), state.drift.changes, state.health.status], [undefined, [], 'Healthy']);
    });
  }

  test('a Job that a person deletes before it ends is made again, TTL or not', async () => {
    const { ns, apply } = await scene({ 'templates/a.yaml': job('sim-hang', { ttlSecondsAfterFinished: 0 }) });
    await cluster.ready(await apply(unawaited), 1);
    const first = await jobIn(ns);
    await eventually(async () =>
      (await cluster.list('Event', ns)).some(({ involvedObject }) => involvedObject.uid === first.metadata.uid),
    );
    await remove(first);
    await eventually(async () => assert.notEqual((await jobIn(ns)).metadata.uid, first.metadata.uid));
  });

  test('an object that cannot be repaired stops no other, and the cause clears with it', async () => {
    const { ns, apply } = await scene({ ...echoChart, 'templates/app.yaml': deploymentTemplate });
    const release = await apply(watched('enabled'));
    await cluster.ready(release, 1);
    await cluster.patch(configMap(ns, 'app', {}), { immutable: true, data: { values: '"edited"' } });
    await cluster.failed(release, /^cannot repair drift: ConfigMap .*immutable/);
    await remove(await deployment(ns));
    await eventually(async () => assert.ok(await deployment(ns)));
    await remove(configMap(ns, 'app', {}));
    await cluster.ready(release, 1);
    assert.deepEqual(await echoed(cluster, ns), {});
  });

  test('a writer that keeps undoing a repair is named and left alone for a while, but no other object is', async () => {
    const { ns, apply } = await scene({ ...echoChart, 'templates/app.yaml': deploymentTemplate });
    const release = await apply(watched('enabled'));
    await cluster.ready(release, 1);
    const undo = () => edit(configMap(ns, 'app', {}), 'replace', '/data/values', '"theirs"');
    const isRepaired = async () => assert.deepEqual(await echoed(cluster, ns), {});
    for (let turn = 1; turn <= 3; turn++) {
      await undo();
      await eventually(isRepaired);
      await cluster.settled(release, ({ state }) => state.drift.repairs?.[`/ConfigMap/${ns}/app`]?.count === turn);
    }
    await undo();
    await remove(await deployment(ns));
    await eventually(async () => assert.ok(await deployment(ns)));
    const named = /ConfigMap .* differs at \/data\/values, and the field manager "meddler" has undone 3 repairs/;
    await eventually(async () => assert.match((await cluster.condition(release, 'Drifted')).message, named));
    const { status, message } = await cluster.condition(release);
    assert.deepEqual([status, named.test(message), await echoed(cluster, ns)], ['True', true, 'theirs']);

    await requestReconcile(cluster, release);
    await eventually(isRepaired);
  });
});

test('what changed while the watcher was down is repaired', async () => {
  const { ns, apply } = await scene({ ...echoChart, 'templates/app.yaml': deploymentTemplate });
  const release = await apply(watched('enabled'));
  await cluster.settled(
    release,
    ({ verdict, state }) => verdict.status === 'True' && state.health.status === 'Healthy',
  );
  await cluster.stopHelmq();
  await remove(await deployment(ns));
  await cluster.patch(configMap(ns, 'app', {}), { metadata: { labels: null }, data: { values: '"edited"' } });
  await cluster.runHelmq();
  await eventually(async () =>
    assert.deepEqual([await echoed(cluster, ns), (await deployment(ns)).kind], [{}, 'Deployment']),
  );
  assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
});

test('a source that is down stops no repair', async (t) => {
  const { ns, server, repository, chart, apply } = await scene(echoChart);
  await cluster.patch(repository, { spec: { interval: '1s' } });
  const release = await apply({ ...watched('enabled'), ...chart('*') });
  await cluster.ready(release, 1);
  server.intercept = (_, response) => response.writeHead(503).end();
  t.after(() => (server.intercept = undefined));
  await cluster.failed(release, /503/, 'Transient');
  await remove(configMap(ns, 'app', {}));
  await eventually(() => echoed(cluster, ns));
  server.intercept = undefined;
  await cluster.ready(release, 1);
});
