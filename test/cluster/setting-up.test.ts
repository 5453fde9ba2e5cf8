// The tests follow one cluster from empty to running, in order.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { helmCharts } from '../../lib/dialects/k3s/schema.ts';
import { buildCrd, openObject } from '../../lib/kube/crds.ts';
import { startEmbeddedQueue } from '../../lib/hosts/process/embedded-queue.ts';
import { connectQueues } from '../../lib/queue/queues.ts';
import { readHeartbeat, writeHeartbeat } from '../../lib/records/heartbeat.ts';
import { echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { startHelmq } from '../support/helmq-process.ts';

const cluster = useCluster(false);
const start = (t, ...args) => {
  const started = startHelmq(args, { KUBECONFIG: cluster.sandbox.kubeconfig });
  t.after(() => started.stop());
  return started;
};

function optedIn(name, spec = {}) {
  const resource = helmChart('default', name, echoChart, spec);
  return {
    ...resource,
    metadata: { ...resource.metadata, annotations: { 'helmcharts.cattle.io/managed-by': 'helmq' } },
  };
}

test('before init, the commands say to run it', async () => {
  for (const line of ['list', 'status web', 'wait web', 'dlq peek', 'ui', 'run', 'doctor']) {
    const { code, stdout, stderr } = await cluster.helmq(...line.split(' '));
    assert.match(stdout + stderr, /run helmq init/, line);
    assert.equal(code, 1, line);
  }
});

test("init creates what is missing, never replaces another controller's CRD, and changes nothing a second time", async () => {
  const crd = buildCrd({ type: helmCharts, schema: openObject('As k3s has it.'), hasStatus: true });
  const foreign = await cluster.apply({ ...crd, metadata: { name: crd.metadata.name } });
  const before = await cluster.get(foreign);

  const { code, stdout } = await cluster.helmq('init');
  assert.equal(code, 0);
  assert.match(
    stdout,
    /^namespace\/helmq-system created\ncustomresourcedefinition\/releaserecords\.helmq\.dev created\n/,
  );
  assert.match(stdout, /helmcharts\.helm\.cattle\.io left to another controller/);
  assert.deepEqual(await cluster.records.list(), []);
  assert.doesNotMatch((await cluster.helmq('init')).stdout, /created|updated/);
  const { metadata, spec } = await cluster.get(foreign);
  assert.deepEqual([metadata.generation, metadata.labels, spec], [1, undefined, before.spec]);
});

test('doctor and list say that nothing runs', async () => {
  const doctor = await cluster.helmq('doctor');
  assert.match(doctor.stdout, /^watcher +error +it has never run/m);
  assert.match(doctor.stdout, /helmcharts\.helm\.cattle\.io: helmq serves those that opt in/);
  assert.equal(doctor.code, 1);
  const list = await cluster.helmq('list');
  assert.match(list.stderr, /^No releases found in namespace default\.\nwarning: helmq is not running/);
  assert.deepEqual([list.code, list.stdout], [0, '']);
});

test('watch only sends, and run on the same queues then installs what has opted in', async (t) => {
  const embedded = await startEmbeddedQueue();
  const queues = connectQueues(embedded.location);
  t.after(() => embedded.stop().then(queues.close));
  const flags = ['--queue-url', queues.work.url, '--dead-letter-url', queues.deadLetters.url];
  const ours = await cluster.apply(optedIn('ours'));
  const theirs = await cluster.apply(helmChart('default', 'theirs', echoChart));

  const watcher = start(t, 'watch', ...flags);
  await eventually(async () => {
    const { stdout } = await cluster.helmq('doctor');
    assert.match(stdout, /no pass has finished yet; 0 running; 1 waiting[^]*work: [1-9]\d* waiting/);
  });
  assert.equal(await watcher.stop('SIGTERM'), 0);
  assert.deepEqual(await cluster.records.list(), []);

  const run = start(t, 'run', '--concurrency', '1', ...flags);
  await cluster.ready(ours);
  assert.equal(await run.stop(), 0);
  assert.match(run.output, /INFO +helmcharts\.helm\.cattle\.io\/default\/ours Revision 1 of app 0\.1\.0 is deployed/);
  assert.equal(await cluster.record(theirs), undefined);
  assert.match((await cluster.helmq('wait', 'theirs')).stderr, /is another controller's/);
});

test('wait and disown do not take an old verdict for a new one while nothing runs', async (t) => {
  await cluster.apply(secret('default', 'values', { 'values.yaml': 'a: 1' }));
  const resource = await cluster.apply(
    optedIn('stale', { valuesSecrets: [{ name: 'values', keys: ['values.yaml'] }] }),
  );
  const run = start(t, 'run');
  await cluster.ready(resource);
  await run.stop();
  assert.equal((await cluster.helmq('wait', 'stale', '--timeout', '0')).code, 0);

  await cluster.apply(secret('default', 'values', { 'values.yaml': 'a: 2' }));
  const waited = await cluster.helmq('wait', 'stale', '--timeout', '0');
  assert.match(waited.stderr, /not ready .*: waiting for a worker/);
  const disowned = await cluster.helmq('disown', 'ours', '--timeout', '0');
  assert.match(disowned.stderr, /has not let go .* do not delete it yet/);
  assert.deepEqual([waited.code, disowned.code], [2, 2]);

  await writeHeartbeat(cluster.records, {
    ...(await readHeartbeat(cluster.records)),
    at: new Date(Date.now() - 600_000).toISOString(),
  });
  const { stdout } = await cluster.helmq('doctor');
  assert.match(stdout, /^watcher +error +not running, last heartbeat 1\dm ago/m);
  assert.match(stdout, /^queues +warning +cannot read http:\/\/127\.0\.0\.1/m);
});

test('doctor names the permissions that the watcher and the user lack', async (t) => {
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'no-secrets' } };
  const groups = ['helmq.dev', 'helm.cattle.io', 'coordination.k8s.io', 'apiextensions.k8s.io'];
  const rules = [
    { apiGroups: groups, resources: ['*'], verbs: ['*'] },
    { apiGroups: [''], resources: ['namespaces', 'configmaps'], verbs: ['*'] },
  ];
  await cluster.apply({ ...rbac, kind: 'ClusterRole', rules });
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'no-secrets' };
  await cluster.apply({ ...rbac, kind: 'ClusterRoleBinding', roleRef, subjects: [{ kind: 'User', name: 'limited' }] });
  const config = JSON.parse(readFileSync(cluster.sandbox.kubeconfig, 'utf8'));
  config.users[0].user.as = 'limited';
  const kubeconfig = join(cluster.sandbox.directory, 'limited.kubeconfig');
  writeFileSync(kubeconfig, JSON.stringify(config));

  await start(t, 'run', '--kubeconfig', kubeconfig).printed(/cannot watch secrets/);
  await eventually(async () => {
    const { code, stdout } = await cluster.helmq('doctor', '--kubeconfig', kubeconfig);
    assert.match(stdout, /^watcher +error +cannot watch secrets: .*User "limited" cannot list/m);
    assert.match(stdout, /^permissions +warning +for run, you lack: watch secrets/m);
    assert.equal(code, 1);
  });
});
