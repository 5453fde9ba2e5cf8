import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { endHeartbeat, readHeartbeat, writeHeartbeat } from '../../lib/records/heartbeat.ts';
import { chartYaml, packChart, startRepository } from '../support/chart-servers.ts';
import { echoChart, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, helmqBin, useCluster } from '../support/cluster.ts';
import { commandsOn } from '../support/commands.ts';
import { configMap, fromRepository, helmRelease, helmRepository } from '../support/flux.ts';
import { operand, scratchFolder, writeFiles, writeWatches } from '../support/operators.ts';
import { ownChart } from '../support/own-chart.ts';

const watches = writeWatches(scratchFolder(), { Echo: { chart: echoChart } });
const cluster = useCluster({ watches });
const { helmq } = commandsOn(cluster);
const repository = await startRepository();
after(() => repository.stop());
repository.add(packChart(echoChart));

const [ns, system] = ['apps', 'helmq-system'];
const source = helmRepository(ns, 'charts', repository.url);
const settled = [
  helmChart(ns, 'k3s', echoChart),
  helmRelease(ns, 'flux', fromRepository(source, 'app')),
  operand('Echo', ns, 'operand', {}),
];
const slow = helmChart(ns, 'slow', { ...echoChart, 'templates/hook.yaml': jobHook('hook', 'pre-install', 'sim-hang') });
const broken = helmChart(ns, 'broken', undefined);
const crds = async () =>
  (await cluster.list('apiextensions.k8s.io/v1/CustomResourceDefinition')).map(({ metadata }) => metadata.name);
const finalizersOf = async (resource: object) => (await cluster.get(resource)).metadata.finalizers;

/** Releases of every kind, one in the middle of a rollout and one that has failed, all paused. */
async function populate() {
  await cluster.namespace(ns);
  for (const resource of [source, ...settled, slow, broken]) await cluster.apply(resource);
  for (const resource of settled) await cluster.ready(resource, 1);
  await cluster.failed(broken, /neither chart/);
  await eventually(async () => Boolean(await cluster.find('batch/v1/Job', ns, 'slow-hook')));
  await helmq('pause', '--all', '-n', ns);
}

test('it shows its plan, and changes nothing without a yes', async () => {
  await populate();
  const plan = await helmq('uninstall', '--dry-run');
  assert.match(
    plan,
    /running outside the cluster: stop it first\n[^]* free Echo apps\/operand, and leave its release installed\n/,
  );
  assert.match(
    plan,
    /keep CustomResourceDefinition helmcharts\.helm\.cattle\.io: it has 3 resources\n[^]* delete Namespace helmq-system\n/,
  );
  for (const answer of ['', 'no\n']) {
    const { code, stdout, stderr } = await cluster.run(process.execPath, [helmqBin, 'uninstall'], answer);
    assert.deepEqual(
      [code, stdout.split('\n').length, stderr],
      [1, plan.split('\n').length, 'Go on? [y/N] error: nothing was changed: answer yes, or pass --yes\n'],
    );
  }
  assert.doesNotMatch(await helmq('uninstall', '--dry-run', '--system-namespace=elsewhere'), /free |delete /);
  assert.equal((await cluster.records.list()).length, 5);
});

test('it refuses while a helmq that it cannot stop is running', async () => {
  let isDone = false;
  const refusal = cluster.helmq('uninstall', '--yes').finally(() => (isDone = true));
  // In place of waiting for the next heartbeat.
  await eventually(async () => {
    await writeHeartbeat(cluster.records, { ...(await readHeartbeat(cluster.records))!, at: new Date().toISOString() });
    return isDone;
  });
  const { code, stderr } = await refusal;
  assert.match(stderr, /helmq is still running, and would take the resources back: stop helmq run/);
  assert.deepEqual([code, await finalizersOf(settled[0])], [1, ['helmq.dev/uninstall']]);
});

test('it stops the chart, and deletes nothing while a rollout has not ended', async () => {
  await cluster.stopHelmq();
  await endHeartbeat(cluster.records, (await readHeartbeat(cluster.records))!);
  await cluster.helm('install', 'helmq', ownChart, '-n', system, '--wait', '--set=image.repository=helmq');
  const { code, stderr } = await cluster.helmq('uninstall', '--yes', '--timeout=20s');
  assert.match(stderr, /HelmChart apps\/slow is not free yet: .*\n.*helmq is stopped and nothing is deleted/);
  assert.deepEqual(
    [code, await cluster.list('Pod', system), await cluster.history(system, 'helmq')],
    [2, [], ['1:deployed']],
  );
  assert.deepEqual([(await cluster.records.list()).length, await finalizersOf(slow)], [5, ['helmq.dev/uninstall']]);
});

test('it frees every resource and removes its own objects, but no namespace or CRD that holds anything', async () => {
  const [pod] = await cluster.list('Pod', ns);
  const address = { ...(await cluster.addressOf({ ...pod, apiVersion: 'v1', kind: 'Pod' })), subresource: 'status' };
  await cluster.kube.patch(address, 'merge', { status: { phase: 'Succeeded' } });
  await cluster.apply(secret(system, 'mine', {}));
  await cluster.apply(configMap(system, 'mine', {}));
  const { code, stdout, stderr } = await cluster.run(process.execPath, [helmqBin, 'uninstall'], 'y\r\n');
  assert.equal(code, 0, stdout + stderr);
  assert.match(
    stdout,
    /kept Namespace helmq-system: it holds (ConfigMap|Secret) helmq-system\/mine and 1 other object\n/,
  );
  await eventually(async () =>
    assert.deepEqual(await crds(), [
      'echos.apps.example.com',
      'helmcharts.helm.cattle.io',
      'helmreleases.helm.toolkit.fluxcd.io',
      'helmrepositories.source.toolkit.fluxcd.io',
    ]),
  );
  for (const kind of ['apps/v1/Deployment', 'rbac.authorization.k8s.io/v1/ClusterRoleBinding']) {
    assert.deepEqual(await cluster.list(kind, undefined, 'app.kubernetes.io/name=helmq'), []);
  }
  assert.deepEqual(await cluster.history(system, 'helmq'), []);
});

test('every release outlives its resource, and the Helm CLI upgrades it', async () => {
  const chart = writeFiles(scratchFolder(), { 'Chart.yaml': chartYaml(), ...echoChart });
  await cluster.delete(broken);
  for (const resource of [...settled, slow]) {
    const { name } = resource.metadata;
    await cluster.delete(resource);
    assert.equal((await cluster.find('ConfigMap', ns, name)).metadata.ownerReferences, undefined);
    await cluster.helm('upgrade', name, chart, '-n', ns, '--set=by=hand');
    assert.deepEqual(await cluster.history(ns, name), ['1:superseded', '2:deployed']);
    assert.equal((await cluster.find('ConfigMap', ns, name)).data.values, '{"by":"hand"}');
  }
});

test('run again, it removes what has become empty', async () => {
  for (const object of [source, secret(system, 'mine', {}), configMap(system, 'mine', {})])
    await cluster.delete(object);
  assert.match(await helmq('uninstall', '--yes'), /deleted Namespace helmq-system\n/);
  await eventually(async () => assert.deepEqual(await crds(), []));
});

test("it frees the resources even after helmq's namespace was deleted", async () => {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: system } };
  await cluster.delete(namespace);
  await cluster.init();
  await cluster.runHelmq();
  const orphan = await cluster.apply(helmChart(ns, 'orphan', echoChart));
  await cluster.ready(orphan, 1);
  await cluster.stopHelmq();
  await cluster.delete(namespace);
  assert.match(await helmq('uninstall', '--yes'), /freed 1 resource\n[^]*deleted Namespace helmq-system\n/);
  await cluster.delete(orphan);
  assert.deepEqual(await cluster.history(ns, 'orphan'), ['1:deployed']);
});
