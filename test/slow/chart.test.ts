// The chart on a real control plane. No kubelet runs its Pod, so the archive is started as that Pod would start it.
import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { isAlive, readHeartbeat } from '../../lib/records/heartbeat.ts';
import { buildArchive, makeBase, startConfined } from '../support/archive.ts';
import { chartYaml, packChart, packFolder, startRepository } from '../support/chart-servers.ts';
import { annotated, deploymentTemplate, echoChart, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, type Obj, quick, useCluster } from '../support/cluster.ts';
import { fromRepository, helmRelease, helmRepository } from '../support/flux.ts';
import { tokenOf } from '../support/gate.ts';
import { ownChart, restrictedNamespace } from '../support/own-chart.ts';
import { operand, operatorGroup, scratchFolder, writeFiles } from '../support/operators.ts';
import { startReceiver, summaryOf } from '../support/receivers.ts';

const folder = scratchFolder();
const home = buildArchive(folder);
const base = makeBase(join(folder, 'base'), home);
const pods: ReturnType<typeof startConfined>[] = [];
const stopPods = () => Promise.all(pods.splice(0).map((pod) => pod.stop()));
after(stopPods);
const cluster = useCluster(false);
const [receiver, repository] = [await startReceiver(), await startRepository()];
after(() => repository.stop());
repository.add(packChart(echoChart));

const system = 'helmq-system';
const values = {
  image: { repository: 'helmq' },
  settings: { ...quick, notifyWindow: '0s' },
  notify: { secretName: 'urls' },
  watches: {
    entries: [{ group: operatorGroup, version: 'v1', kind: 'Proxy', chart: 'helm-charts/proxy' }],
    files: {
      'helm-charts/proxy/Chart.yaml': chartYaml(),
      'helm-charts/proxy/templates/echo.yaml': echoChart['templates/echo.yaml'],
    },
  },
};

async function install(settings: object = {}) {
  writeFiles(folder, { 'values.json': JSON.stringify({ ...values, settings: { ...values.settings, ...settings } }) });
  await cluster.helm(
    'upgrade',
    '--install',
    'helmq',
    ownChart,
    '-n',
    system,
    '--wait',
    '-f',
    join(folder, 'values.json'),
  );
}

let podCount = 0;

/** Does what the kubelet would for the Deployment's Pod: its token, its variables, its volumes and its arguments. */
async function startPod() {
  const { spec } = (await cluster.find('apps/v1/Deployment', system, 'helmq')).spec.template;
  const [{ args, env, volumeMounts }] = spec.containers;
  const own = join(folder, `pod-${++podCount}`);
  const { ca, server } = cluster.kube.connection;
  const token = await tokenOf(cluster, system, spec.serviceAccountName);
  writeFiles(join(own, 'account'), { token, 'ca.crt': ca!, namespace: system });
  const { name, items } = spec.volumes.find(({ configMap }: Obj) => configMap).configMap;
  const { data } = await cluster.find('ConfigMap', system, name);
  writeFiles(join(own, 'watches/..data'), Object.fromEntries(items.map(({ key, path }: Obj) => [path, data[key]])));
  for (const top of new Set<string>(items.map(({ path }: Obj) => path.split('/')[0]))) {
    symlinkSync(`..data/${top}`, join(own, 'watches', top));
  }
  const [{ name: variable, valueFrom }] = env;
  const urls = (await cluster.find('Secret', system, valueFrom.secretKeyRef.name)).data[valueFrom.secretKeyRef.key];
  const pod = startConfined(
    {
      ...{ base, home },
      mounts: {
        '/var/run/secrets/kubernetes.io/serviceaccount': join(own, 'account'),
        [volumeMounts.find((mount: Obj) => mount.name === 'watches').mountPath]: join(own, 'watches'),
      },
      env: {
        KUBERNETES_SERVICE_HOST: '127.0.0.1',
        KUBERNETES_SERVICE_PORT: new URL(server).port,
        [variable]: atob(urls),
      },
    },
    // A Pod has a network of its own.
    [...args, '--listen=127.0.0.1:0'],
  );
  pods.push(pod);
  const url = await pod.printed(/"listening":"([^"]+)"/);
  for (const probe of ['livenessProbe', 'readinessProbe']) {
    await eventually(async () => (await fetch(url + spec.containers[0][probe].httpGet.path)).ok);
  }
  return pod;
}

async function mayAs(account: string, ...args: string[]) {
  const { stdout } = await cluster.run('kubectl', ['auth', 'can-i', ...args, `--as=system:serviceaccount:${account}`]);
  return stdout.trim();
}

const may = mayAs.bind(null, `${system}:helmq`);

async function tenant(...accounts: string[]) {
  const ns = await cluster.namespace();
  for (const name of accounts) {
    await cluster.run('kubectl', ['create', 'serviceaccount', name, '-n', ns]);
    await cluster.run('kubectl', [
      'create',
      'rolebinding',
      name,
      '-n',
      ns,
      '--clusterrole=admin',
      `--serviceaccount=${ns}:${name}`,
    ]);
    await eventually(async () => (await mayAs(`${ns}:${name}`, 'create', 'secrets', '-n', ns)) === 'yes');
  }
  return ns;
}

/** Every kind of resource is installed, fails, is reported, upgraded, repaired and deleted. */
async function doMainJob() {
  const ns = await tenant('deployer');
  await cluster.apply(secret(ns, 'values', { values: 'a: 1' }));
  const files = { 'templates/app.yaml': deploymentTemplate, 'templates/hook.yaml': jobHook('hook', 'pre-install') };
  const source = await cluster.apply(helmRepository(ns, 'charts', repository.url, { interval: '1s' }));
  const edition = (number: number) => [
    annotated(helmChart(ns, 'k3s', files, { set: { number }, valuesSecrets: [{ name: 'values', keys: ['values'] }] }), {
      drift: 'repair',
    }),
    helmRelease(ns, 'flux', { ...fromRepository(source, 'app'), values: { number } }),
    operand('Proxy', ns, 'operand', { number }),
  ];
  for (const number of [1, 2]) {
    for (const resource of edition(number)) await cluster.ready(await cluster.apply(resource), number);
  }
  assert.equal((await cluster.condition(source)).status, 'True');
  const deployment = await cluster.find('apps/v1/Deployment', ns, 'k3s');
  await cluster.kube.delete(await cluster.addressOf(deployment));
  await eventually(async () => assert.notEqual((await cluster.get(deployment)).metadata.uid, deployment.metadata.uid));

  const broken = await cluster.apply(helmChart(ns, `broken-${ns}`, { 'templates/a.yaml': '{{ fail "no good" }}' }));
  await cluster.failed(broken, /no good/);
  await eventually(() => receiver.accepted.map(summaryOf).includes(`failing broken-${ns}`));
  for (const resource of [...edition(2), broken]) await cluster.delete(resource);
  assert.deepEqual(await cluster.list('Secret', ns, 'owner=helm'), []);
  assert.doesNotMatch(pods[0].output, /forbidden|"ERROR"/);
}

describe('with a default ServiceAccount', () => {
  before(async () => {
    await cluster.apply(restrictedNamespace(system));
    await cluster.apply(secret(system, 'urls', { urls: `${receiver.url}\n` }));
  });

  test('Helm installs it under Restricted admission, and it does the main job without cluster-admin', async () => {
    await install({ defaultServiceAccount: 'deployer' });
    assert.equal((await cluster.list('Pod', system))[0].status.phase, 'Running');
    const writes = [
      ['create', 'clusterrolebindings'],
      ['create', 'pods'],
      ['update', 'secrets'],
      ['delete', 'crds'],
      ['get', 'nodes', '--subresource=proxy'],
    ];
    assert.deepEqual(await Promise.all(writes.map((args) => may(...args))), Array(5).fill('no'));
    await startPod();
    await doMainJob();
  });

  test('a release that names another account is refused with the cause', async () => {
    const ns = await tenant('other');
    const source = await cluster.apply(helmRepository(ns, 'charts', repository.url));
    const release = await cluster.apply(
      helmRelease(ns, 'app', { ...fromRepository(source, 'app'), serviceAccountName: 'other' }),
    );
    await cluster.failed(release, /cannot impersonate resource "serviceaccounts"/);
    await cluster.delete(release);
  });

  test('without one of its rules a release fails, and goes on once that is back', async () => {
    const role = {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: `helmq:${system}` },
    };
    const { rules } = await cluster.get(role);
    const ns = await tenant('deployer');
    await cluster.apply(secret(ns, 'values', { values: 'a: 1' }));
    const cases = [
      ['impersonate', ['impersonate', 'serviceaccounts/deployer'], /cannot impersonate/],
      ['secrets', ['get', 'secrets'], /cannot get resource "secrets"/],
    ] as const;
    for (const [word, right, cause] of cases) {
      await cluster.patch(role, {
        rules: rules.filter((rule: Obj) => ![...rule.verbs, ...rule.resources].includes(word)),
      });
      await eventually(async () => (await may(...right, '-n', ns)) === 'no');
      const resource = await cluster.apply(
        helmChart(ns, word, echoChart, { valuesSecrets: [{ name: 'values', keys: ['values'] }] }),
      );
      await cluster.failed(resource, cause);
      await cluster.patch(role, { rules });
      await cluster.ready(resource, 1);
    }
    await stopPods();
  });
});

describe('as cluster-admin', () => {
  test('it does the main job', async () => {
    await cluster.helm('uninstall', 'helmq', '-n', system, '--wait');
    await install();
    await startPod();
    await doMainJob();
  });

  test('two replicas share the work, and replacing both in the middle of it loses nothing', async () => {
    await startPod();
    const ns = await cluster.namespace();
    const hook = jobHook('hook', 'pre-install', 'sim-slow-2');
    const resources = Array.from({ length: 12 }, (_, index) =>
      helmChart(ns, `app-${index}`, { ...echoChart, 'templates/hook.yaml': hook }),
    );
    const jobs = new Set<string>();
    const noteJobs = async () =>
      (await cluster.list('batch/v1/Job', ns)).forEach(({ metadata }) => jobs.add(metadata.uid));
    for (const half of [resources.slice(0, 6), resources.slice(6)]) {
      await startPod();
      for (const resource of half) await cluster.apply(resource);
      await eventually(async () => (await cluster.history(ns, half[0].metadata.name)).length > 0);
      await noteJobs();
      assert.equal(await pods.shift()!.stop(), 0);
      await eventually(async () => isAlive(await readHeartbeat(cluster.records), Date.now()));
    }
    for (const resource of resources) {
      assert.deepEqual((await cluster.ready(resource, 1)).state.earlierFailures, []);
      assert.deepEqual(await cluster.history(ns, resource.metadata.name), ['1:deployed']);
    }
    await noteJobs();
    assert.equal(jobs.size, resources.length);
  });

  test('helmq installs the chart too, and uninstalling the chart uninstalls no release', async () => {
    await cluster.apply(restrictedNamespace('second'));
    const second = await cluster.apply(
      helmChart('second', 'helmq', packFolder(ownChart), { values: { image: values.image } }),
    );
    await cluster.settled(second, ({ state }) => state.health?.status === 'Healthy');
    assert.equal((await cluster.list('Pod', 'second'))[0].status.phase, 'Running');

    const stored = async () => (await cluster.list('Secret', undefined, 'owner=helm,name!=helmq')).length;
    const [releases, records] = [await stored(), (await cluster.records.list()).length];
    await stopPods();
    await cluster.helm('uninstall', 'helmq', '-n', system, '--wait');
    assert.ok(releases >= 12);
    assert.deepEqual([await stored(), (await cluster.records.list()).length], [releases, records]);
  });
});
