import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { chartYaml, packChart, startRepository } from '../support/chart-servers.ts';
import { deploymentTemplate, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { managedBy, wranglerFinalizer } from '../support/k3s-crds.ts';
import { jobImage, runKlipperJobs } from '../support/klipper-jobs.ts';
import { scratchFolder } from '../support/operators.ts';
import { peerPath, startPeer } from '../support/peers.ts';
import { typesChart } from '../support/typed-values.ts';

const files = {
  ...typesChart,
  'Chart.yaml': chartYaml('app', '1.0.0'),
  'values.yaml': 'from: chart\nremoved: 1',
  'templates/app.yaml': deploymentTemplate,
  'templates/hook.yaml': jobHook('hook', 'pre-install,pre-upgrade'),
  'templates/field.yaml':
    '{"apiVersion":"v1","kind":"Secret","metadata":{"name":"fields"},"data":{"{{ .Values.stop }}":""}}',
};
const repository = await startRepository();
repository.add(packChart(files));
const folder = scratchFolder();
const cluster = useCluster(false);
let controller: Awaited<ReturnType<typeof startPeer>>;
let jobs: ReturnType<typeof runKlipperJobs>;

const set = {
  stop: 'first',
  int: 10485760,
  digits: '007',
  flag: 'true',
  removed: 'null',
  'a\\.b[1]': 'x,y',
  list: '{a}',
};
const specs: Record<string, (target: string) => object> = {
  'a repository': () => ({ repo: repository.url, chart: 'app', version: '1.x' }),
  'inline content, in another namespace': (target) => ({
    chartContent: packChart(files).toString('base64'),
    targetNamespace: target,
    createNamespace: true,
  }),
  'client-side apply': () => ({ repo: repository.url, chart: 'app', serverSide: 'false' }),
};

/** A HelmChart with every layer of values, in a new namespace. */
async function create(specIn: (target: string) => object, annotations = {}) {
  const ns = await cluster.namespace();
  await cluster.apply(secret(ns, 'extra', { a: 'three: secret\nfour: secret', b: 'four: second key\nfive: secret' }));
  const config = { valuesContent: 'five: config\nsix: config', values: { six: 1234567.5, int: 0 } };
  await cluster.apply({ ...helmChart(ns, 'app', undefined, config), kind: 'HelmChartConfig' });
  const resource: Obj = helmChart(ns, 'app', undefined, {
    valuesContent: 'one: yes\r\ntwo: content\r\nbytes: 10485760',
    values: { two: 'values', three: 'values', big: 10485760, huge: 2n ** 53n + 1n, text: 'yes', empty: {} },
    valuesSecrets: [{ name: 'extra', keys: ['a', 'b'] }],
    set,
    // Without it, k3s would take another test's release of this name for its own.
    targetNamespace: ns,
    ...specIn(`${ns}-target`),
  });
  resource.metadata.annotations = annotations;
  await cluster.kube.create(await cluster.addressOf(resource), resource);
  return { resource, ns, target: resource.spec.targetNamespace };
}

const runsIn = (ns: string) => jobs.runs.filter(({ namespace }) => namespace === ns);
const annotate = (resource: Obj, manager: string | null) =>
  cluster.patch(resource, { metadata: { annotations: { [managedBy]: manager } } });
const finalizersOf = async (resource: Obj) => (await cluster.get(resource)).metadata.finalizers;
const fieldsIn = async (target: string) => Object.keys((await cluster.find('Secret', target, 'fields')).data);
const typesIn = async (target: string) => (await cluster.find('ConfigMap', target, 'app')).data.types;

/** Waits until k3s's Job has deployed the revision, and has ended. */
function deployedByK3s(ns: string, target: string, revision: number) {
  return eventually(async () => {
    assert.equal((await cluster.history(target, 'app')).at(-1), `${revision}:deployed`, runsIn(ns).at(-1)?.output);
    const { status } = await cluster.find('batch/v1/Job', ns, 'helm-install-app');
    assert.ok(status.conditions.some(({ type }: Obj) => type === 'Complete'));
  });
}

async function versionsIn(target: string) {
  const objects = [
    await cluster.find('ConfigMap', target, 'app'),
    await cluster.find('Secret', target, 'fields'),
    await cluster.find('apps/v1/Deployment', target, 'app'),
    await cluster.find('batch/v1/Job', target, 'app-hook'),
  ];
  return objects.map(({ metadata: { uid, generation, resourceVersion } }) => `${uid} ${generation ?? resourceVersion}`);
}

/** What k3s makes for a chart's Job: a copy of the values, and an account that is a cluster administrator. */
async function jobObjectsIn(ns: string) {
  const objects = [
    await cluster.find('batch/v1/Job', ns, 'helm-install-app'),
    await cluster.find('Secret', ns, 'chart-values-app'),
    await cluster.find('ServiceAccount', ns, 'helm-app'),
    await cluster.find('rbac.authorization.k8s.io/v1/ClusterRoleBinding', undefined, `helm-${ns}-app`),
  ];
  return objects.flatMap((object) => object?.kind ?? []);
}

describe("beside k3s's helm-controller", { concurrency: 2 }, () => {
  before(async () => {
    // It installs its own CRDs, and listens on no port without --debug.
    const variables = { KUBECONFIG: cluster.sandbox.kubeconfig, DEFAULT_JOB_IMAGE: jobImage };
    controller = await startPeer(peerPath('K3S_HELM_CONTROLLER'), [], variables, 'All controllers have been started');
    jobs = runKlipperJobs(cluster, folder);
    await cluster.init();
    await cluster.runHelmq();
  });
  after(() => Promise.all([jobs?.stop(), controller?.stop(), repository.stop()]));

  for (const [name, specIn] of Object.entries(specs)) {
    test(`a release from ${name} moves in with no revision, and back out with one`, async () => {
      const { resource, ns, target } = await create(specIn);
      await deployedByK3s(ns, target, 1);
      assert.equal(await cluster.record(resource), undefined);
      assert.equal((await jobObjectsIn(ns)).length, 4);
      const [installed, types] = [await versionsIn(target), await typesIn(target)];
      const [{ manager, takeover }] = JSON.parse((await cluster.helmq('scan', '-n', ns, '-o', 'json')).stdout).releases;
      assert.deepEqual([manager, takeover.action], ['k3s', 'adopt']);

      await annotate(resource, 'helmq');
      await cluster.ready(resource, 1);
      await eventually(async () => assert.deepEqual(await jobObjectsIn(ns), []));
      assert.deepEqual(await versionsIn(target), installed);
      assert.deepEqual(await finalizersOf(resource), ['helmq.dev/uninstall']);
      await cluster.patch(resource, { spec: { set: { stop: 'second' } } });
      await cluster.ready(resource, 2);
      assert.equal((await cluster.condition(resource)).status, 'True');
      assert.deepEqual([await fieldsIn(target), await typesIn(target)], [['second'], types.replace('first', 'second')]);
      assert.equal(runsIn(ns).length, 1);

      const upgraded = await versionsIn(target);
      await annotate(resource, null);
      await deployedByK3s(ns, target, 3);
      // The last is the hook, which an upgrade runs again.
      assert.deepEqual((await versionsIn(target)).slice(0, -1), upgraded.slice(0, -1));
      assert.deepEqual(
        [await finalizersOf(resource), await cluster.record(resource)],
        [[wranglerFinalizer], undefined],
      );
      await cluster.patch(resource, { spec: { set: { stop: 'third' } } });
      await deployedByK3s(ns, target, 4);
      assert.deepEqual(await fieldsIn(target), ['third']);
      assert.equal(await cluster.condition(resource), undefined);
      await cluster.delete(resource);
      assert.deepEqual(await cluster.history(target, 'app'), []);
      assert.deepEqual(
        runsIn(ns).map(({ action, code }) => `${action} ${code}`),
        ['install 0', 'install 0', 'install 0', 'delete 0'],
      );
    });
  }

  test('k3s leaves alone a resource that was made for helmq, and can take it later', async () => {
    const { resource, ns } = await create(specs['a repository'], { [managedBy]: 'helmq' });
    await cluster.ready(resource, 1);
    assert.deepEqual([await jobObjectsIn(ns), runsIn(ns)], [[], []]);
    const installed = await versionsIn(ns);
    await annotate(resource, null);
    await deployedByK3s(ns, ns, 2);
    assert.deepEqual((await versionsIn(ns)).slice(0, -1), installed.slice(0, -1));
  });

  test('helmq uninstalls what k3s installed, and nothing of its Job is left', async () => {
    const { resource, ns } = await create(specs['a repository']);
    await deployedByK3s(ns, ns, 1);
    await annotate(resource, 'helmq');
    await cluster.delete(resource);
    assert.deepEqual([await cluster.history(ns, 'app'), await cluster.find('ConfigMap', ns, 'app')], [[], undefined]);
    await eventually(async () => assert.deepEqual(await jobObjectsIn(ns), []));
    assert.equal(runsIn(ns).length, 1);
  });
});
