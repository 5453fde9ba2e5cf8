// A process that outlasts restarts and rotations, and overlaps with a newer helmq.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { crds } from '../../lib/kube/types.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { accessTo, kubeconfigOf, startGate, tokenOf } from '../support/gate.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';

const cluster = useCluster(false);

test('run --init is alive and not ready without its API server, and rides out a restart with new credentials', async (t) => {
  const [gate, folder] = [await startGate(cluster), scratchFolder()];
  const logInAs = async (name: string) => {
    await cluster.run('kubectl', ['create', 'serviceaccount', name]);
    await cluster.run('kubectl', [
      'create',
      'clusterrolebinding',
      name,
      '--clusterrole=cluster-admin',
      `--serviceaccount=default:${name}`,
    ]);
    const access = {
      ...(await accessTo(cluster)),
      server: gate.server,
      token: await tokenOf(cluster, 'default', name),
    };
    writeFiles(folder, { kubeconfig: kubeconfigOf({ default: access }) });
  };
  await logInAs('first');
  const args = ['run', '--init', '--kubeconfig', join(folder, 'kubeconfig'), '--log-format=json'];
  const [helmq, impatient] = [startHelmq([...args, '--listen=127.0.0.1:0']), startHelmq(args)];
  t.after(() => Promise.all([helmq.stop(), impatient.stop()]));
  await impatient.printed(/waiting for the cluster/);
  assert.equal(await impatient.stop('SIGTERM'), 0);
  const url = await helmq.printed(/"listening":"([^"]+)"/);
  const statuses = () => Promise.all(['/healthz', '/readyz'].map(async (path) => (await fetch(url + path)).status));
  assert.deepEqual(await statuses(), [200, 503]);
  gate.open();
  await eventually(async () => assert.deepEqual(await statuses(), [200, 200]));
  await cluster.ready(await cluster.apply(helmChart('default', 'app', echoChart)), 1);

  gate.close();
  await cluster.run('kubectl', ['delete', 'clusterrolebinding', 'first']);
  await logInAs('second');
  const changed = await cluster.apply(helmChart('default', 'app', echoChart, { set: { a: 1 } }));
  gate.open();
  await cluster.ready(changed, 2);
  assert.equal(await helmq.stop(), 0);
});

test('a record of a later format is left alone, with its release, and every part says so', async () => {
  await cluster.init();
  await cluster.runHelmq();
  const later = await cluster.apply(helmChart('default', 'later', echoChart));
  await cluster.ready(later, 1);
  const address = cluster.records.addressOf(await cluster.keyOf(later));
  const written = await cluster.kube.patch<Obj>(address, 'merge', {
    record: { formatVersion: 2, state: null, newer: true },
  });
  await cluster.apply(helmChart('default', 'later', echoChart, { set: { a: 1 } }));
  await eventually(() =>
    cluster.logs.some((line) => /left alone, since a newer helmq has it.*format version 2/.test(line)),
  );

  const rival = { ...helmChart('kube-system', 'later', echoChart, { targetNamespace: 'default' }) };
  await cluster.failed(await cluster.apply(rival), /default\/later/, 'Blocked');
  await cluster.ready(await cluster.apply(helmChart('default', 'other', echoChart)), 1);
  const { code, stdout, stderr } = await cluster.helmq('list');
  assert.match(stdout, /^\S*other +.*Ready/m);
  assert.match(stderr, /left out a release: .* has format version 2, and this helmq reads 1: upgrade helmq/);
  assert.match((await cluster.helmq('doctor')).stdout, /^releases +warning .* has format version 2/m);
  assert.match((await cluster.helmq('uninstall', '--yes')).stderr, /has format version 2/);
  assert.deepEqual(
    [code, await cluster.kube.get(address), await cluster.history('default', 'later')],
    [1, written, ['1:deployed']],
  );
});

test("init leaves a newer helmq's CRD alone", async () => {
  const address = { type: crds, name: 'releaserecords.helmq.dev' };
  const newer = await cluster.kube.patch(address, 'merge', {
    metadata: { annotations: { 'helmq.dev/crd-revision': '999' } },
  });
  assert.match((await cluster.helmq('init')).stdout, /releaserecords\.helmq\.dev left to a newer helmq/);
  assert.deepEqual(await cluster.kube.get(address), newer);
});
