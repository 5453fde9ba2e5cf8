// `helmq run --contexts`: one process, two control planes and a context that leads nowhere.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { basic, packChart, startRepository } from '../support/chart-servers.ts';
import { echoChart, helmChart, secret } from '../support/charts.ts';
import { eventually, type Obj, run, helmqBin, useCluster } from '../support/cluster.ts';
import { accessTo, kubeconfigOf, startGate } from '../support/gate.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { startReceiver } from '../support/receivers.ts';

let helmq: ReturnType<typeof startHelmq>;
let gate: Awaited<ReturnType<typeof startGate>>;
after(() => helmq?.stop());
const [receiver, folder] = [await startReceiver(), scratchFolder()];
const [a, b] = [useCluster(false), useCluster(false)];
const kubeconfig = `--kubeconfig=${join(folder, 'kubeconfig')}`;
const told = (cluster: string) => receiver.accepted.filter((notice: Obj) => notice.cluster === cluster);
const valuesIn = async (cluster: typeof a) => (await cluster.find('ConfigMap', 'default', 'app')).data.values;

test('it initialises and serves each cluster that it reaches, with one release name in both', async () => {
  gate = await startGate(b);
  gate.open();
  const contexts = {
    a: await accessTo(a),
    b: { ...(await accessTo(b)), server: gate.server },
    gone: { server: 'https://127.0.0.1:1' },
  };
  writeFiles(folder, { kubeconfig: kubeconfigOf(contexts) });
  const flags = [
    '--listen=127.0.0.1:0',
    '--log-format=json',
    '--notify-window=0s',
    '--dead-letter-pass=1s',
    '--notify',
    receiver.url,
  ];
  helmq = startHelmq(['run', '--init', '--all-contexts', kubeconfig, ...flags]);
  for (const [name, cluster] of Object.entries({ a, b })) {
    await helmq.printed(new RegExp(`watching.*"cluster":"${name}"`));
    await cluster.ready(await cluster.apply(helmChart('default', 'app', echoChart, { set: { name } })), 1);
  }
  assert.deepEqual([await valuesIn(a), await valuesIn(b)], ['{"name":"a"}', '{"name":"b"}']);
});

test('a private chart that one cluster has fetched is not there for the other', async (t) => {
  const repository = await startRepository({ authorization: basic('user', 'password') });
  t.after(() => repository.stop());
  repository.add(packChart(echoChart));
  const resource = (spec = {}) =>
    helmChart('default', 'private', undefined, { repo: repository.url, chart: 'app', version: '0.1.0', ...spec });
  await a.apply(secret('default', 'login', { username: 'user', password: 'password' }));
  await a.ready(await a.apply(resource({ authSecret: { name: 'login' } })), 1);
  await b.failed(await b.apply(resource()), /401/);
  await b.delete(resource());
});

test('logs, notices, dead letters and metrics name their cluster', async () => {
  await b.failed(await b.apply(helmChart('default', 'broken', undefined)), /neither chart/);
  const { text } = await eventually(
    () => told('b').find(({ releases }: Obj) => releases[0]?.name === 'broken') ?? false,
  );
  assert.match(text, /^HelmChart default\/broken is failing in b\.\n[^]*helmq explain broken -n default --context b$/);
  assert.match(helmq.output, /"cluster":"b","release":"[^"]+\/broken"/);
  await eventually(async () => {
    const { stdout } = await run(process.execPath, [helmqBin, 'dlq', 'peek', kubeconfig]);
    assert.match(stdout, /^dead-letter +b +default\/broken /m);
  });
  const url = await helmq.printed(/"listening":"([^"]+)"/);
  const metrics = await (await fetch(`${url}/metrics`)).text();
  assert.match(metrics, /^helmq_release_failing\{cluster="b",.*name="broken"/m);
  assert.match(metrics, /^helmq_watcher_heartbeat_timestamp_seconds\{cluster="gone"\} 0$/m);
  assert.equal((await fetch(`${url}/readyz`)).status, 200);
});

test('a record that breaks the watch of one cluster breaks no other', async () => {
  const annotations = { 'helmq.dev/published': '{"key":5}' };
  const garbled = {
    apiVersion: 'helmq.dev/v1',
    kind: 'ReleaseRecord',
    metadata: { namespace: 'helmq-system', name: 'garbled', annotations },
  };
  await b.apply(garbled);
  await helmq.printed(/its watch has failed.*"cluster":"b"/);
  await a.ready(await a.apply(helmChart('default', 'unharmed', echoChart)), 1);
  await b.delete(garbled);
  await b.ready(await b.apply(helmChart('default', 'unharmed', echoChart)), 1);
});

test('a cluster that is cut off gets one notice, holds up no other, and catches up', async () => {
  const earlier = told('b').length;
  gate.close();
  for (const cluster of [a, b]) await cluster.apply(helmChart('default', 'app', echoChart, { set: { round: 2 } }));
  await a.ready(helmChart('default', 'app', undefined), 2);
  await eventually(() => told('b').length > earlier);
  gate.open();
  await b.ready(helmChart('default', 'app', undefined), 2);
  await eventually(() =>
    assert.deepEqual(
      told('b')
        .slice(earlier)
        .map(({ event }: Obj) => event),
      ['unreachable', 'reachable'],
    ),
  );
  assert.deepEqual(
    told('gone').map(({ event, count }: Obj) => [event, count]),
    [['unreachable', 0]],
  );
  assert.match(told('gone')[0].text, /^Cluster gone is unreachable\.\n.*ECONNREFUSED/);
  assert.equal(await helmq.stop(), 0);
});
