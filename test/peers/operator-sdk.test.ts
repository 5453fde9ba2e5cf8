import assert from 'node:assert/strict';
import { join } from 'node:path';
import { before, describe, test, type TestContext } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { readWatches } from '../../lib/dialects/operator-sdk/watches-file.ts';
import { buildCrd, openObject } from '../../lib/kube/crds.ts';
import { untilServed } from '../../lib/kube/served.ts';
import { fromJson, toJson } from '../../lib/util/json.ts';
import { chartYaml } from '../support/chart-servers.ts';
import { deploymentTemplate, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { operand, operatorGroup, scratchFolder, sdk, writeFiles, writeWatches } from '../support/operators.ts';
import { peerPath, startPeer } from '../support/peers.ts';
import { typesChart } from '../support/typed-values.ts';

const chart = {
  ...typesChart,
  'values.yaml': 'removed: 1\nfloatInChart: 10485760\nnested: { removed: 1, stays: 2 }\nlist: [1]\nmap: { a: 1 }',
  'values.schema.json': '{"properties": {"bytes": {"type": "integer"}}}',
  'charts/sub/Chart.yaml': chartYaml('sub'),
  'charts/sub/templates/sub.yaml': `apiVersion: v1
kind: ConfigMap
metadata: { name: sub }
data: { port: '{{ printf "%T" .Values.port }}', global: '{{ printf "%T" .Values.global.port }}' }`,
  'templates/app.yaml': deploymentTemplate,
  'templates/hook.yaml': jobHook('hook', 'post-install,post-upgrade', '{{ .Values.hook | default `job` }}'),
  'templates/NOTES.txt': 'Hello from {{ .Release.Name }}',
  'templates/others.yaml': `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ .Release.Namespace }} }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ .Release.Namespace }}, namespace: default }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: kept, annotations: { helm.sh/resource-policy: keep } }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: printed, labels: { own: label }, annotations: { own: annotation } }
data:
  yaml: {{ toYaml .Values | quote }}
  json: {{ toJson .Values | quote }}
  {{ .Values.key | default "first" }}: present
{{- if .Values.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
{{- end }}`,
};
const overrideValues = {
  'over.number': 7,
  'over.flag': true,
  'over.empty': '$TEST_UNSET',
  'over.list': '{a,1}',
  'over.dotted\\.key': 'a\\,b',
  'over.image': '{{ ("$TEST_IMAGE" | split ":")._0 }}',
  'over.fallback': '{{ default "none" "$TEST_UNSET" }}',
  'hosts[1]': 'pinned',
};
const spec = {
  bytes: 10485760,
  numbers: [0, -1, 2 ** 31, 1e18, 2n ** 53n + 1n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 63n, 1e21, 0.5, 1e-7, 1234567.5],
  keys: { 'a.b': 1, 'a,b': 2, 'a\\b': 3, 'a=b': 4, 'a[0]': 5, 'é {x}': 6, '1': 7, yes: 8 },
  lists: [[1, [2]], { a: [{ b: 3 }] }, null, [], {}],
  strings: ['1', '1e3', '010', 'yes', 'null', '', ' a\nb\n', '2001-01-01'],
  ...{ removed: null, unknown: null, nested: { removed: null, unknown: null }, list: [], map: {} },
  ...{ over: { number: 1, stays: 2 }, hosts: [1, 2, 3], sub: { port: 80 }, global: { port: 443 } },
};

const folder = scratchFolder();
const watches = writeWatches(folder, {
  App: { chart, overrideValues, reconcilePeriod: '2s' },
  Global: { chart: typesChart },
  Nulls: { chart: { ...typesChart, 'values.yaml': 'top: null\nmap: { inner: null, both: null, full: x }' } },
});
const cluster = useCluster(false);
process.env.TEST_IMAGE = 'registry.example/proxy:1.2';

/** The real helm-operator, with its listeners off. */
async function startOperator(t: TestContext, namespaces: string) {
  // It takes a chart's path from its working folder.
  const absolute = join(folder, 'absolute.yaml');
  const entries = readWatches(watches).map(({ written, chart }) => ({ ...written, chart }));
  writeFiles(folder, { 'absolute.yaml': toJson(entries) });
  const operator = await startPeer(
    peerPath('HELM_OPERATOR'),
    ['run', `--watches-file=${absolute}`, '--metrics-bind-address=0', '--health-probe-bind-address=0'],
    { KUBECONFIG: cluster.sandbox.kubeconfig, WATCH_NAMESPACE: namespaces, TEST_IMAGE: process.env.TEST_IMAGE! },
    'Starting workers',
  );
  t.after(operator.stop);
  return operator;
}

/** A create keeps the nulls that an apply would drop. */
async function create(resource: Obj) {
  await cluster.kube.create(await cluster.addressOf(resource), resource);
  return resource;
}

/** Waits until the operator has deployed the revision, and says so with the manifest that only it writes. */
function deployedByOperator(resource: Obj, revision: number) {
  const { namespace, name } = resource.metadata;
  return eventually(async () => {
    const { status } = await cluster.get(resource);
    assert.ok(status?.deployedRelease?.manifest, JSON.stringify(status));
    assert.deepEqual(await cluster.history(namespace, name), [`${revision}:deployed`]);
  });
}

async function objectsOf(ns: string) {
  return [
    ...(await cluster.list('ConfigMap', ns, `${sdk}/chart=app`)),
    await cluster.find('ConfigMap', 'default', ns),
    await cluster.find('rbac.authorization.k8s.io/v1/ClusterRole', undefined, ns),
    await cluster.find('apps/v1/Deployment', ns, 'app'),
    await cluster.find('batch/v1/Job', ns, 'app-hook'),
  ];
}

/** The objects, and the stored values and manifest, without what must differ between two namespaces. */
async function comparable(resource: Obj) {
  const { namespace, uid } = (await cluster.get(resource)).metadata;
  const objects = (await objectsOf(namespace)).map(({ status, metadata, ...rest }) => {
    const { name, labels, annotations, ownerReferences } = metadata;
    const object = toJson({ ...rest, metadata: { name, labels, annotations, ownerReferences } });
    return object.replaceAll(metadata.uid, 'OWN-UID');
  });
  const secret = (await cluster.list('Secret', namespace, 'owner=helm,status=deployed'))[0];
  const { config, manifest } = fromJson(gunzipSync(Buffer.from(atob(secret.data.release), 'base64')).toString()) as Obj;
  const release = toJson({ config, manifest, owners: secret.metadata.ownerReferences });
  return [...objects, release].map((text) => fromJson(text.replaceAll(namespace, 'NS').replaceAll(uid, 'UID')));
}

const versionsOf = async (ns: string) =>
  (await objectsOf(ns)).map(({ kind, metadata: { name, uid, generation, resourceVersion } }) =>
    [kind, name, uid, generation ?? resourceVersion].join(' '),
  );
const deployedCondition = async (resource: Obj) => {
  const { status, reason, message } = await cluster.condition(resource, 'Deployed');
  return { status, reason, message };
};
const printed = async (ns: string) => (await cluster.find('ConfigMap', ns, 'printed')).data;

describe("beside operator-sdk's helm-operator", () => {
  before(async () => {
    const type = { group: operatorGroup, version: 'v1', kind: 'Global', plural: 'globals', namespaced: false };
    await untilServed(cluster.kube, [await cluster.apply(buildCrd({ type, hasStatus: true, schema: openObject('') }))]);
    await cluster.init({ watches });
  });

  /** The operator and helmq, each with a namespace of its own. */
  async function sideBySide(t: TestContext) {
    const [theirs, ours] = [await cluster.namespace(), await cluster.namespace()];
    await Promise.all([startOperator(t, ` ${theirs} ,`), cluster.runHelmq({ watches, watchNamespace: ` ${ours} ,` })]);
    return [theirs, ours];
  }

  test('the same resource gives the same objects, on install and on upgrade, and leaves the same behind', async (t) => {
    const namespaces = await sideBySide(t);
    const [theirs, ours] = await Promise.all(namespaces.map((ns) => create(operand('App', ns, 'app', spec))));
    for (const revision of [1, 2]) {
      if (revision === 2)
        for (const resource of [theirs, ours]) await cluster.patch(resource, { spec: { bytes: 2e7, key: 'second' } });
      await Promise.all([deployedByOperator(theirs, revision), cluster.ready(ours, revision)]);
      await eventually(async () => assert.deepEqual(await deployedCondition(ours), await deployedCondition(theirs)));
      assert.deepEqual(await comparable(ours), await comparable(theirs));
    }
    assert.match((await cluster.find('ConfigMap', namespaces[1], 'app')).data.types, /^\/bytes int64 20000000$/m);
    assert.equal(await cluster.record(theirs), undefined);

    for (const resource of [theirs, ours]) await cluster.delete(resource);
    for (const ns of namespaces) {
      const left = async () => (await objectsOf(ns)).flatMap((object) => object?.metadata.name ?? []);
      await eventually(async () => assert.deepEqual(await left(), ['kept']));
    }
  });

  test("a null among a chart's own defaults is the one value that differs, as between Helm 3 and 4", async (t) => {
    const namespaces = await sideBySide(t);
    const [theirs, ours] = await Promise.all(
      namespaces.map((ns) => create(operand('Nulls', ns, 'app', { map: { both: null } }))),
    );
    await Promise.all([deployedByOperator(theirs, 1), cluster.ready(ours, 1)]);
    const types = async (ns: string) => (await cluster.find('ConfigMap', ns, 'app')).data.types;
    assert.deepEqual(await Promise.all(namespaces.map(types)), [
      '/map/full string x\n/map/inner <nil> <nil>\n/top <nil> <nil>\n',
      '/map/both <nil> <nil>\n/map/full string x\n',
    ]);
  });

  test('a release moves in and back out with no revision, and each side can upgrade what the other made', async (t) => {
    const ns = await cluster.namespace();
    await cluster.stopHelmq();
    const operator = await startOperator(t, ns);
    const resource = await create(operand('App', ns, 'app', spec));
    await deployedByOperator(resource, 1);
    await operator.stop();

    const installed = await versionsOf(ns);
    const scan = await cluster.helmq('scan', '-n', ns, '--watches', watches, '--watch-namespace', ns, '-o', 'json');
    const [{ manager, takeover }] = JSON.parse(scan.stdout).releases;
    assert.deepEqual([manager, takeover.action], ['operator-sdk', 'adopt']);
    await cluster.runHelmq({ watches, watchNamespace: ns });
    await cluster.ready(resource, 1);
    assert.deepEqual(await versionsOf(ns), installed);
    assert.equal((await cluster.get(resource)).status.deployedRelease.manifest, undefined);
    await cluster.patch(resource, { spec: { key: 'second' } });
    await cluster.ready(resource, 2);
    assert.deepEqual(Object.keys(await printed(ns)), ['json', 'second', 'yaml']);

    await cluster.runHelmq({ watches, watchNamespace: 'default' });
    await eventually(async () => !(await cluster.record(resource)));
    const upgraded = await versionsOf(ns);
    await startOperator(t, ns);
    await deployedByOperator(resource, 2);
    assert.deepEqual(await versionsOf(ns), upgraded);
    await cluster.patch(resource, { spec: { key: 'third' } });
    await deployedByOperator(resource, 3);
    assert.deepEqual(Object.keys(await printed(ns)), ['json', 'third', 'yaml']);
    await cluster.delete(resource);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
  });

  test('helmq uninstalls what the operator installed, and the operator what helmq did', async (t) => {
    const namespaces = [await cluster.namespace(), await cluster.namespace()];
    const serve = (theirs: string, watchNamespace: string) =>
      Promise.all([startOperator(t, theirs), cluster.runHelmq({ watches, watchNamespace })]);
    const [operator] = await serve(namespaces[0], namespaces[1]);
    const resources = await Promise.all(namespaces.map((ns) => create(operand('App', ns, 'app', {}))));
    await Promise.all([deployedByOperator(resources[0], 1), cluster.ready(resources[1], 1)]);
    await Promise.all([operator.stop(), cluster.stopHelmq()]);
    for (const resource of resources) await cluster.kube.delete(await cluster.addressOf(resource));

    await serve(namespaces[1], namespaces[0]);
    for (const resource of resources) await eventually(async () => !(await cluster.get(resource)));
    // Kubernetes collects what a resource owns, but only an uninstall removes these.
    for (const ns of namespaces) assert.equal(await cluster.find('ConfigMap', 'default', ns), undefined);
  });

  test("the operator's forced rollback fails on a bound claim, and helmq's does not", async (t) => {
    const namespaces = [await cluster.namespace(), await cluster.namespace()];
    const operator = await startOperator(t, namespaces[0]);
    await cluster.runHelmq({ watches, watchNamespace: namespaces[1] });
    const resources = await Promise.all(namespaces.map((ns) => create(operand('App', ns, 'app', { claim: true }))));
    await Promise.all([deployedByOperator(resources[0], 1), cluster.ready(resources[1], 1)]);
    for (const resource of resources) {
      const claim = () => cluster.find('PersistentVolumeClaim', resource.metadata.namespace, 'data');
      await eventually(async () => (await claim()).status.phase === 'Bound');
      await cluster.patch(resource, { spec: { hook: 'sim-fail' } });
    }
    await eventually(() => /rollback failed: .*PersistentVolumeClaim .*immutable/.test(operator.log()));
    await cluster.settled(resources[1], ({ state }) => state.failure?.remedy?.outcome === 'succeeded');
    await cluster.delete(resources[1]);
  });

  test('the operator serves a cluster-scoped kind whatever its namespaces, but gives its release no namespace', async (t) => {
    await cluster.stopHelmq();
    await startOperator(t, 'kube-public');
    const resource = await create(operand('Global', undefined, 'global', { port: 80 }));
    await eventually(async () => {
      assert.match((await cluster.condition(resource, 'ReleaseFailed')).message, /an empty namespace may not be set/);
    });
  });
});
