import assert from 'node:assert/strict';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { buildCrd, openObject } from '../../lib/kube/crds.ts';
import { untilServed } from '../../lib/kube/served.ts';
import { casesFolder, echoChart, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { afterLooks } from '../support/flux.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { operand, operatorGroup, scratchFolder, sdk, writeFiles, writeWatches } from '../support/operators.ts';
import { typesChart } from '../support/typed-values.ts';

const folder = scratchFolder();
const app = {
  ...echoChart,
  'templates/NOTES.txt': 'Hello from {{ .Release.Name }}',
  'templates/extras.yaml': `{{ if .Values.broken }}{{ fail "the chart says no" }}{{ end }}
{{ if .Values.extras }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: pw-{{ randAlphaNum 20 }} }
{{ end }}`,
  'templates/objects.yaml': '{{ range .Values.objects }}\n---\n{{ toJson . }}\n{{ end }}',
  'templates/hook.yaml': `{{ if .Values.hook }}\n${jobHook('check', 'post-install,post-upgrade', '{{ .Values.hook }}')}\n{{ end }}`,
};
const watches = writeWatches(folder, {
  App: { chart: app },
  Ruleset: { chart: `${casesFolder}list-kind/chart` },
  Proxy: {
    chart: echoChart,
    overrideValues: { 'image.name': '{{ ("$TEST_IMAGE" | split ":")._0 }}', 'image.tag': 7, 'hosts[0]': 'pinned' },
    selector: { matchExpressions: [{ key: 'tier', operator: 'In', values: ['edge'] }] },
  },
  Ticker: { chart: echoChart, reconcilePeriod: '1s', watchDependentResources: false, dryRunOption: 'server' },
  Typed: { chart: typesChart },
  Mouse: { chart: echoChart },
});
const cluster = useCluster(false);

async function startOperator() {
  process.env.TEST_IMAGE = 'registry.example/proxy:1.2';
  const type = { group: operatorGroup, version: 'v1', kind: 'Mouse', plural: 'mice', namespaced: false };
  const mice = buildCrd({ type, hasStatus: true, schema: openObject('') });
  await untilServed(cluster.kube, [await cluster.apply({ ...mice, metadata: { name: mice.metadata.name } })]);
  await cluster.init({ watches });
  await cluster.runHelmq({ watches });
}

const configMap = (namespace: string, name = 'app') => cluster.find('ConfigMap', namespace, name);
const valuesOf = async (namespace: string, name = 'app') => JSON.parse((await configMap(namespace, name)).data.values);
const annotated = (name: string, value: string) => ({ annotations: { [`${sdk}/${name}`]: value } });
const conditions = async (resource: Obj) =>
  (await cluster.get(resource)).status.conditions
    .filter(({ type }: Obj) => type !== 'Healthy')
    .map(({ type, status, reason }: Obj) => [type, status, reason].join(' ').trim());

describe('operator-sdk resources', { concurrency: 4 }, () => {
  before(startOperator);

  test('one on a chart that renders a List installs, can be edited, and can be deleted', async () => {
    const ns = await cluster.namespace();
    const rules = async () =>
      (await cluster.list('ConfigMap', ns, `${sdk}/chart=list-kind`)).map(
        ({ metadata, data }) => `${metadata.name}=${data.rule}`,
      );
    const resource = await cluster.apply(operand('Ruleset', ns, 'app', { rules: { alpha: 'one', beta: 'two' } }));
    await cluster.ready(resource, 1);
    assert.deepEqual(await rules(), ['rule-alpha=one', 'rule-beta=two']);
    await cluster.apply(operand('Ruleset', ns, 'app', { rules: { alpha: 'changed', gamma: 'three' } }));
    await cluster.ready(resource, 2);
    assert.deepEqual(await rules(), ['rule-alpha=changed', 'rule-gamma=three']);
    await cluster.delete(resource);
    assert.deepEqual([await rules(), await cluster.history(ns, 'app')], [[], []]);
  });

  test('the spec is the values, and the status has the conditions and no manifest', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(operand('App', ns, 'app'));
    await cluster.ready(resource, 1);
    const installed = ['Initialized True', 'Deployed True InstallSuccessful', 'Ready True Deployed'];
    assert.deepEqual(await conditions(resource), installed);
    assert.equal((await cluster.condition(resource, 'Deployed')).message, 'Hello from app');

    const values = { extras: true, labels: { 'node-role.kubernetes.io/worker': 'yes' } };
    await cluster.apply(operand('App', ns, 'app', values));
    await cluster.ready(resource, 2);
    assert.deepEqual(await valuesOf(ns), values);
    const { status } = await cluster.get(resource);
    assert.equal(status.conditions[1].reason, 'UpgradeSuccessful');
    assert.deepEqual(status.deployedRelease, { name: 'app' });
    assert.doesNotMatch(JSON.stringify(status), /pw-/);
  });

  test('it owns its objects and revisions, by reference where one can hold and by annotation elsewhere', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(operand('App', ns, 'app', { extras: true }));
    await cluster.ready(resource);
    const { uid, finalizers } = (await cluster.get(resource)).metadata;
    assert.deepEqual(finalizers, [`${sdk}/uninstall-release`]);
    const owner = { apiVersion: resource.apiVersion, kind: 'App', name: 'app', uid };
    for (const { metadata } of [await configMap(ns), await cluster.find('Secret', ns, 'sh.helm.release.v1.app.v1')])
      assert.deepEqual(metadata.ownerReferences, [{ ...owner, controller: true, blockOwnerDeletion: true }]);
    const role = () => cluster.find('rbac.authorization.k8s.io/v1/ClusterRole', undefined, ns);
    for (const { metadata } of [await role(), await configMap(ns, 'kept')]) {
      assert.equal(metadata.ownerReferences, undefined);
      assert.equal(metadata.annotations['operator-sdk/primary-resource'], `${ns}/app`);
      assert.equal(metadata.annotations['operator-sdk/primary-resource-type'], `App.${operatorGroup}`);
    }
    await cluster.delete(resource);
    assert.deepEqual([await role(), Boolean(await configMap(ns, 'kept'))], [undefined, true]);
  });

  test('the selector picks resources, and overrideValues win over the spec', async () => {
    const ns = await cluster.namespace();
    const spec = { image: { name: 'mine', pull: 'Always' }, hosts: ['a', 'b'] };
    const other = await cluster.apply(operand('Proxy', ns, 'other', spec));
    const resource = await cluster.apply(operand('Proxy', ns, 'app', spec, { labels: { tier: 'edge' } }));
    const { verdict } = await cluster.ready(resource);
    const image = { name: 'registry.example/proxy', pull: 'Always', tag: '7' };
    assert.deepEqual(await valuesOf(ns), { image, hosts: ['pinned'] });
    assert.match(verdict.message, /watches.yaml overrides image.name, image.tag, hosts\[0\]$/);
    assert.deepEqual([await cluster.record(other), (await cluster.get(other)).status], [undefined, undefined]);

    await cluster.patch(resource, { metadata: { labels: { tier: 'core' } } });
    await eventually(async () => !(await cluster.record(resource)));
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
  });

  test('drift is repaired, and random output causes no upgrade', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(
      operand('App', ns, 'app', { extras: true }, annotated('reconcile-period', '1h')),
    );
    await cluster.ready(resource);
    const login = await cluster.find('Secret', ns, 'login');
    await cluster.patch(await configMap(ns), { data: { values: '{}' } });
    await cluster.kube.delete(await cluster.addressOf(login));
    await eventually(async () => {
      assert.deepEqual(await valuesOf(ns), { extras: true });
      assert.deepEqual((await cluster.find('Secret', ns, 'login')).data, login.data);
    });
    assert.deepEqual((await afterLooks(cluster, resource, 1)).state.drift.changes, []);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
    await cluster.delete(resource);
  });

  test("the chart's poll is in a minute, or in what the annotation says", async () => {
    const ns = await cluster.namespace();
    const dueIn = async (metadata = {}) => {
      const resource = await cluster.apply(operand('App', ns, 'app', { metadata }, metadata));
      await cluster.ready(resource);
      const { poll } = await cluster.published(resource);
      return poll && Math.round((poll.dueAt - Date.now()) / 60_000);
    };
    assert.equal(await dueIn(), 1);
    assert.equal(await dueIn(annotated('reconcile-period', '4m')), 4);
    assert.equal(await dueIn(annotated('reconcile-period', '0s')), undefined);
    const resource = await cluster.apply(
      operand('App', ns, 'app', { late: true }, annotated('reconcile-period', 'soon')),
    );
    await cluster.failed(resource, /reconcile-period: must be a duration/, 'Permanent');
    assert.ok((await conditions(resource)).includes('Irreconcilable True ReconcileError'));
    await cluster.delete(resource);
  });

  test("a changed chart folder is rolled out at watches.yaml's period", async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(operand('Ticker', ns, 'app', {}));
    const { dueAt } = await cluster.ready(resource, 1);
    assert.ok(Date.parse(dueAt) < Date.now() + 2000);
    writeFiles(join(folder, 'helm-charts/Ticker'), { 'values.yaml': 'fresh: true' });
    await eventually(async () => assert.deepEqual(await valuesOf(ns), { fresh: true }));
    await cluster.delete(resource);
  });

  test('a failed install shows its true cause, and is uninstalled and tried again', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(operand('App', ns, 'app', { broken: true }));
    await cluster.failed(resource, /the chart says no/, 'Permanent');
    const expected = ['Initialized True', 'ReleaseFailed True InstallError', 'Ready False Permanent'];
    assert.deepEqual(await conditions(resource), expected);
    assert.match((await cluster.condition(resource, 'ReleaseFailed')).message, /the chart says no/);

    await cluster.apply(operand('App', ns, 'app', { hook: 'sim-fail' }));
    await cluster.settled(
      resource,
      ({ state: { failedAttempts, failure } }) =>
        failedAttempts.install >= 2 && failure.remedy.action === 'uninstall' && failure.remedy.outcome === 'succeeded',
    );
    await cluster.apply(operand('App', ns, 'app', { fixed: true }));
    await cluster.ready(resource);
    assert.equal(await cluster.condition(resource, 'ReleaseFailed'), undefined);
  });

  for (const force of [undefined, 'false']) {
    test(`a failed upgrade shows its true cause and is rolled back, with rollback-force ${force}`, async () => {
      const ns = await cluster.namespace();
      const metadata = force ? annotated('rollback-force', force) : {};
      const resource = await cluster.apply(operand('App', ns, 'app', { good: true }, metadata));
      await cluster.ready(resource);
      await cluster.patch(await configMap(ns), { data: { byHand: 'x' } });
      await cluster.apply(operand('App', ns, 'app', { hook: 'sim-fail' }, metadata));
      await eventually(async () => {
        const { reason, message } = await cluster.condition(resource, 'ReleaseFailed');
        assert.equal(reason, 'UpgradeError');
        assert.match(message, /app-check.*Remedy: rollback succeeded/);
        assert.deepEqual((await configMap(ns)).data, { values: '{"good":true}', ...(force && { byHand: 'x' }) });
      });
      assert.equal((await cluster.condition(resource, 'Deployed')).status, 'True');
      await cluster.delete(resource);
    });
  }

  test('a forced rollback patches the objects that cannot be replaced, and deletes none', async () => {
    const ns = await cluster.namespace();
    const pod = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'sim-hang' }] };
    const specs = {
      PersistentVolumeClaim: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      Service: { type: 'NodePort', ports: [{ port: 80 }] },
      Pod: pod,
      Job: { template: { spec: pod } },
    };
    const objects = (labels: object) =>
      Object.entries(specs).map(([kind, spec]) => {
        return {
          apiVersion: kind === 'Job' ? 'batch/v1' : 'v1',
          kind,
          metadata: { namespace: ns, name: 'fixed', labels },
          spec,
        };
      });
    const live = () => Promise.all(objects({}).map((object) => cluster.get(object)));
    const essence = ({ metadata: { uid, deletionTimestamp, labels }, spec }: Obj) => ({
      uid,
      deletionTimestamp,
      labels,
      spec,
    });
    const resource = await cluster.apply(operand('App', ns, 'app', { objects: objects({ step: 'one' }) }));
    await cluster.ready(resource);
    await eventually(async () => (await live()).every(({ kind, spec }) => kind !== 'Pod' || spec.nodeName));
    await eventually(async () => (await live())[0].status.phase === 'Bound');
    const before = (await live()).map(essence);

    await cluster.apply(operand('App', ns, 'app', { objects: objects({ step: 'two', added: 'x' }), hook: 'sim-fail' }));
    await eventually(async () => {
      assert.match((await cluster.condition(resource, 'ReleaseFailed')).message, /Remedy: rollback succeeded/);
      assert.deepEqual((await live()).map(essence), before);
    });
    await cluster.delete(resource);
  });

  test("whole numbers are int64 in every view, and an operator's release that has them is adopted", async () => {
    const ns = await cluster.namespace();
    const numbers = ['--set', 'bytes=10485760,ids[0]=9007199254740993', '--server-side=false'];
    await cluster.helm('install', 'app', join(folder, 'helm-charts/Typed'), '-n', ns, ...numbers);
    const spec = { bytes: 10485760, ids: [9007199254740993n] };
    const types = '/bytes int64 10485760\n/ids/0 int64 9007199254740993\n';
    await cluster.ready(await cluster.apply(operand('Typed', ns, 'app', spec)), 1);
    await cluster.ready(await cluster.apply(operand('Typed', ns, 'app', { ...spec, ratio: 0.5 })), 2);
    assert.equal((await configMap(ns)).data.types, `${types}/ratio float64 0.5\n`);

    const view = (command: string) => cluster.helmq(command, 'app', '-n', ns, '--watches', watches);
    assert.match((await view('render')).stdout, /bytes int64 10485760.*0 int64 9007199254740993/s);
    assert.match((await view('values')).stdout, /10485760.*9007199254740993/s);
    assert.equal((await view('diff')).code, 0);
  });

  test('upgrade-force replaces objects whole', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(operand('App', ns, 'app', { step: 1 }));
    await cluster.ready(resource);
    await cluster.patch(await configMap(ns), { data: { byHand: 'x' } });
    await cluster.ready(await cluster.apply(operand('App', ns, 'app', { step: 2 })), 2);
    assert.equal((await configMap(ns)).data.byHand, 'x');
    await cluster.ready(
      await cluster.apply(operand('App', ns, 'app', { step: 3 }, annotated('upgrade-force', 'True'))),
      3,
    );
    assert.deepEqual((await configMap(ns)).data, { values: '{"step":3}' });
  });

  test('uninstall-wait holds the resource until its objects are gone', async () => {
    const ns = await cluster.namespace();
    const patient = await cluster.apply(operand('App', ns, 'app', {}, annotated('uninstall-wait', 'true')));
    const hasty = await cluster.apply(operand('App', ns, 'hasty', {}));
    for (const resource of [patient, hasty]) {
      await cluster.ready(resource);
      await cluster.patch(await configMap(ns, resource.metadata.name), {
        metadata: { finalizers: ['example.com/hold'] },
      });
    }
    await cluster.kube.delete(await cluster.addressOf(patient));
    await cluster.delete(hasty);
    await eventually(async () => (await conditions(patient)).includes('Deployed False UninstallSuccessful'));
    await cluster.patch(await configMap(ns), { metadata: { finalizers: null } });
    await eventually(async () => !(await cluster.get(patient)));
  });

  test("another chart's release of the same name is neither upgraded nor uninstalled", async () => {
    const ns = await cluster.namespace();
    await cluster.helm('install', 'app', `${casesFolder}list-kind/chart`, '-n', ns, '--set', 'rules.a=b');
    const resource = await cluster.apply(operand('App', ns, 'app', {}));
    await cluster.failed(resource, /a release named app exists, of the chart list-kind and not app/, 'Permanent');
    await cluster.delete(resource);
    await sleep(500);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
    assert.ok(await configMap(ns, 'rule-a'));
  });

  test('the plural and scope come from the CRD, and a cluster-scoped resource installs in default', async () => {
    const resource = await cluster.apply(operand('Mouse', undefined, 'mouse', { small: true }));
    await cluster.ready(resource);
    assert.deepEqual(await valuesOf('default', 'mouse'), { small: true });
    await cluster.delete(resource);
    assert.deepEqual(await cluster.history('default', 'mouse'), []);
  });
});

// Last, because it restarts helmq.
test('without --watches, the releases of its kinds are Unserved until it is given again', async (t) => {
  if (!cluster.controller) await startOperator();
  const ns = await cluster.namespace();
  const helmq = (...args: string[]) => cluster.helmq(...args, '-n', ns);
  const web = await cluster.apply(operand('App', ns, 'web', {}));
  const bad = await cluster.apply(operand('App', ns, 'bad', { broken: true }));
  await cluster.ready(web);
  await cluster.settled(bad, ({ state }) => state.failure?.deadLetteredAt);
  await cluster.stopHelmq();
  await cluster.apply(operand('App', ns, 'web', { step: 2 }));
  const waiting = startHelmq(['wait', 'web', '-n', ns], { KUBECONFIG: cluster.sandbox.kubeconfig });
  t.after(() => waiting.stop());
  await waiting.printed(/waiting for a worker/);

  await cluster.runHelmq();
  const refusal = /^error: App \S+ is Unserved: .* kind App \(apps\.apps\.example\.com\): .* --watches/m;
  await waiting.printed(refusal);
  assert.equal(await waiting.ended, 1);
  const [listed, status, doctor, wasReady, wasFailing, ...refused] = await Promise.all([
    helmq('list', '-o', 'json'),
    helmq('status', 'bad'),
    helmq('doctor'),
    helmq('explain', 'web'),
    helmq('explain', 'bad'),
    helmq('retry', 'web'),
    helmq('disown', 'web'),
    helmq('dlq', 'redrive', '--all'),
  ]);
  assert.deepEqual(
    JSON.parse(listed.stdout).items.map(({ name, state, ready }: Obj) => `${name} ${state} ${ready}`),
    ['bad Unserved false', 'web Unserved false'],
  );
  assert.match(status.stdout, /^State: +Unserved\nMessage: +helmq does not serve [^]*the chart says no/m);
  assert.match(doctor.stdout, /^releases +warning +helmq does not serve the kind App .* has \d+ releases/m);
  assert.match(doctor.stdout, /^workers +ok .* none waiting/m);
  assert.match(wasReady.stdout, /is not ready, and has not failed\n\nState +helmq does not serve the kind App/);
  assert.match(wasFailing.stdout, /^Cause .*the chart says no[^]*^Hint .*helmq does not serve the kind App/m);
  for (const { code, stdout, stderr } of refused) {
    assert.match(stderr, refusal);
    assert.deepEqual([code, stdout], [1, '']);
  }

  // That it upgrades also shows that the refused disown left no annotation.
  await cluster.runHelmq({ watches });
  await cluster.ready(web, 2);
});
