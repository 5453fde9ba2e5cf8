// One page for several clusters.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readPauses } from '../../lib/records/pauses.ts';
import { pendingRetry } from '../../lib/records/published.ts';
import { RecordStore } from '../../lib/records/store.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { startServer } from '../support/chart-servers.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, type TestCluster, useCluster } from '../support/cluster.ts';
import { beat, createRecords, frozen, phone, usePages } from '../support/page.ts';
import { madeUpRecord } from '../support/records.ts';

const [first, second] = [useCluster(false), useCluster(false)];
const { openPage } = usePages(first);
const arn = 'arn:aws:eks:eu-west-1:111122223333:cluster/eu';
const us = '<b>us</b> #1&2';

function accessTo({ sandbox }: TestCluster) {
  const { clusters, users } = JSON.parse(readFileSync(sandbox.kubeconfig, 'utf8'));
  return { cluster: clusters[0].cluster, user: users[0].user };
}

/** Writes a kubeconfig with these contexts, and gives the flags that show all of them. */
function fleetOf(contexts: Record<string, Obj>) {
  const all = Object.entries(contexts);
  const file = join(first.sandbox.directory, 'fleet.kubeconfig');
  const config = {
    clusters: all.flatMap(([name, { cluster }]) => (cluster ? { name, cluster } : [])),
    users: all.map(([name, { user = {} }]) => ({ name, user })),
    contexts: all.map(([name]) => ({ name, context: { cluster: name, user: name } })),
  };
  writeFileSync(file, JSON.stringify(config));
  return ['--kubeconfig', file, '--all-contexts'];
}

/** A namespace for helmq that no controller serves. */
async function fill(cluster: TestCluster, namespace: string, records: Obj[]) {
  await cluster.init();
  await cluster.namespace(namespace);
  await createRecords(cluster, namespace, records);
  await beat(cluster, namespace);
  return new RecordStore(cluster.kube, namespace);
}

/** The record of a release with these revisions of a chart, the newest first, as `1.0.0:deployed`. */
function deployed(name: string, chartName: string, ...revisions: string[]) {
  const record = madeUpRecord('apps', name);
  const [model] = record.record.state.revisions;
  record.record.state.revisions = revisions.map((text, index) => {
    const [chartVersion, status = 'deployed'] = text.split(':');
    return { ...model, number: revisions.length - index, chartName, chartVersion, status };
  });
  return record;
}

const dead = madeUpRecord('apps', 'web', { cause: 'a cause' });
const isRedriven = async (store: RecordStore) => !!pendingRetry((await store.get(dead.record.key)).metadata);
const rowOf = (cluster: string) => `.clusters tbody:has(th:has-text("${cluster}"))`;
const confirm = (page, name) => page.getByRole('dialog').getByRole('button', { name, exact: true }).click();

// The second cluster has no helmq until this test gives it one.
test('clusters that cannot be read at the start are rows that say why, and come back by themselves', async (t) => {
  const namespace = await first.namespace();
  await fill(first, namespace, [dead]);
  const gone = await startServer(() => {});
  await gone.stop();
  const thaw = Promise.withResolvers<void>();
  const silent = await startApiProxy(first.kube.connection, undefined, () => thaw.promise);
  t.after(() => silent.stop());
  const contexts = {
    bare: accessTo(second),
    frozen: { cluster: { server: silent.connection.server } },
    good: accessTo(first),
    incomplete: {},
    locked: { ...accessTo(first), user: { token: 'MARKER-wrong' } },
    refused: { cluster: { server: gone.url } },
  };
  const flags = [...fleetOf(contexts), '--system-namespace', namespace];
  const { page, ui, badge, says, shows } = await openPage(t, '', ...flags);

  await shows('td.cluster', ['good ']);
  await says(rowOf('good'), /ReachableRunning1 Failedno$/);
  await says(rowOf('bare'), /Unavailable.*no ReleaseRecord CRD\. Run helmq init/);
  await says(rowOf('incomplete'), /Unavailable.*Cannot read the cluster: .*"incomplete"/);
  await says(rowOf('locked'), /Unavailable.*does not accept your credentials/);
  await says(rowOf('refused'), /Unavailable.*does not answer: .*ECONNREFUSED/);
  await says(rowOf('frozen'), /Unavailableunknownunknownunknown.*The cluster does not answer\.$/);
  await badge('1 of 6 live');
  assert.doesNotMatch(await page.content(), /MARKER/);

  thaw.resolve();
  fleetOf({ ...contexts, locked: accessTo(first) });
  await second.init();
  await shows('td.cluster', ['frozen ', 'good ', 'locked ']);
  await says(rowOf('bare'), /ReachableNot runningnone/);
  assert.equal(await ui.stop(), 1);
  assert.deepEqual(ui.output.match(/^error: \w+/gm), ['error: incomplete', 'error: refused']);
});

test('releases of one name stay apart, a cause and a chart span clusters, and a frozen one holds up no other', async (t) => {
  const namespace = await first.namespace();
  const eu = await fill(first, namespace, [
    dead,
    deployed('api', 'api', '1.10.0'),
    deployed('cache', 'cache', '3.0.0:failed', '2.0.0'),
  ]);
  const other = await fill(second, namespace, [
    dead,
    deployed('api', 'api', '1.9.0'),
    deployed('canary', 'api', '1.10.0-rc.1'),
    deployed('cache', 'cache', '2.0.0'),
    deployed('mail', 'mail', '1.0.0'),
  ]);
  const flags = [...fleetOf({ [arn]: accessTo(first), [us]: accessTo(second) }), '--system-namespace', namespace];
  const { page, ui, badge, says, shows, click, open, press } = await openPage(t, '', ...flags);
  await badge('Live');
  await shows('.clusters tbody th', [us, arn]);
  await shows('.clusters .counts', ['1 Failed4 Ready', '1 Failed2 Ready']);
  await shows('.cause a', [`apps/web and 1 more in ${us} and ${arn}`]);
  await shows('td.name small', []);

  await open('Chart versions');
  await shows('.charts tbody :is(th, td)', [
    ...['api3 versions', '1.10.0-rc.1 1 release, behind1.9.0 1 release, behind', '1.10.0 1 release'],
    ...['cache', '2.0.0 1 release', '2.0.0 1 release'],
    ...['mail', '1.0.0 1 release', 'none'],
  ]);
  await open('1.9.0 1 release, behind');
  await page.reload();
  await shows('td:is(.name, .cluster)', ['api', `${us} `]);
  await open('api');
  await says('#panel', /HelmChart in apps · <b>us<\/b> #1&2[^]*Chartapi 1\.9\.0/);
  await click('Pause');
  await shows('#confirm', [`Pause apps/api in ${us}?`]);
  await confirm(page, 'Pause');
  await shows('.clusters .paused', ['1 release', 'no']);
  await click(`Resume apps/api in ${us}`);
  await confirm(page, 'Resume');
  await shows('.clusters .paused', ['no', 'no']);
  await press('Escape', 'Escape');

  await page.getByRole('combobox', { name: 'Cluster' }).selectOption(arn);
  await shows('td.name', ['web', 'api', 'cache']);
  await click('Pause the cluster');
  await shows('#confirm', [`Pause all of ${arn}?`]);
  await confirm(page, 'Pause 3 releases');
  await shows('.clusters .paused', ['no', 'the whole cluster']);
  assert.deepEqual([(await readPauses(eu)).length, (await readPauses(other)).length], [1, 0]);
  await click(`Resume all of ${arn}`);
  await confirm(page, 'Resume 3 releases');
  await shows('.hold', []);
  await press('Escape');

  await frozen(second.sandbox.pids['kube-apiserver'], async () => {
    await createRecords(first, namespace, [madeUpRecord('apps', 'meanwhile')]);
    await shows('td.name:has-text("meanwhile")', ['meanwhile']);
    await badge('1 of 2 live');
    await says(rowOf('#1&2'), /Out of dateunknown1 Failed4 Ready.*What you see of it is from/);
    await shows('tr.old td.cluster', Array(5).fill(`${us} old`));
    await click(`Redrive apps/web in ${arn}`);
    await eventually(() => isRedriven(eu));
    await click('Pause 2 clusters');
    await says('.plan .refused', /^<b>us<\/b> #1&2: the whole cluster: left unchanged\. The cluster/);
    await confirm(page, 'Pause 4 releases');
    await says('.notice.fault', /cluster\/eu: the whole cluster: paused\n<b>us.*left unchanged/);
  });

  await badge('Live');
  await shows('.old-mark', []);
  await shows('.clusters .paused', ['no', 'the whole cluster']);
  assert.equal(await isRedriven(other), false);

  await createRecords(second, namespace, [{ ...madeUpRecord('apps', 'newer'), record: { formatVersion: 2 } }]);
  await says('.left-out', /^<b>us<\/b> #1&2: This page leaves out 1 release that a newer helmq wrote\..*upgrade helmq/);
  await page.setViewportSize(phone);
  assert.ok(await page.locator('main').evaluate((main) => main.scrollWidth <= main.clientWidth));
  assert.equal(await ui.stop(), 0);
});

test('each cluster has its own history, and one order rolls each release back to its own revision', async (t) => {
  const namespace = await first.namespace();
  const webWith = (size) => helmChart(namespace, 'web', echoChart, { set: { size } });
  async function install(cluster: TestCluster, sizes: string[]) {
    await cluster.init();
    await cluster.runHelmq();
    await cluster.namespace(namespace);
    for (const [index, size] of sizes.entries()) await cluster.ready(await cluster.apply(webWith(size)), index + 1);
  }
  await Promise.all([install(first, ['eu-1', 'eu-2']), install(second, ['us-1', 'us-2', 'us-3'])]);
  const [, kubeconfig] = fleetOf({ eu: accessTo(first), us: accessTo(second), unasked: accessTo(second) });
  const flags = ['--kubeconfig', kubeconfig, '--contexts', 'eu,us'];
  const { page, ui, shows, click } = await openPage(t, '#search=web', ...flags);

  await page.locator('tr:has(td.cluster:has-text("us")) a').click();
  await shows('.revision b', ['Revision 3', 'Revision 2', 'Revision 1']);
  await page.locator('tr:has(td.cluster:has-text("eu")) a').click();
  await shows('.revision b', ['Revision 2', 'Revision 1']);
  await click('Changes in revision 2');
  await shows('.diff li:first-child span', ['-size: "eu-1"', '+size: "eu-2"']);

  await click('Roll back these');
  await shows('#confirm', [`Roll back ${namespace}/web and 1 more in eu and us?`]);
  await shows('.plan li', [
    `eu: ${namespace}/web: will be rolled back to revision 1`,
    `us: ${namespace}/web: will be rolled back to revision 2`,
  ]);
  await confirm(page, 'Roll back 2 releases');
  await shows('td.state', ['RolledBack', 'RolledBack']);
  const sizeIn = async (cluster) => JSON.parse((await cluster.find('ConfigMap', namespace, 'web')).data.values).size;
  await eventually(async () => assert.deepEqual([await sizeIn(first), await sizeIn(second)], ['eu-1', 'us-2']));

  const headers = { authorization: `Bearer ${new URL(ui.url).searchParams.get('token')}` };
  const post = (path, body) => fetch(new URL(path, ui.url), { method: 'POST', headers, body: JSON.stringify(body) });
  for (const all of [{}, { clusters: [] }, { clusters: ['eu', 'unasked'] }]) {
    assert.equal((await post('/api/order', { action: 'pause', all })).status, 400);
  }
  const withoutCluster = await post('/api/redrive', { ids: [`helmcharts.helm.cattle.io/${namespace}/web`] });
  assert.deepEqual(await withoutCluster.json(), { redriven: 0, fault: 'helmq has no such release' });
  assert.deepEqual(await readPauses(first.records), []);
});
