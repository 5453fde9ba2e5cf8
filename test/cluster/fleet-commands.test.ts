import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { readPauses } from '../../lib/records/pauses.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { startServer } from '../support/chart-servers.ts';
import { eventually, helmqBin, type Obj, run, TestCluster } from '../support/cluster.ts';
import { cells } from '../support/commands.ts';
import { madeUpRecord } from '../support/records.ts';

// No helmq runs in these, so their records stay as the tests write them.
const [east, west] = [new TestCluster(), new TestCluster()];
const stops: (() => unknown)[] = [];
const token = 'a-secret-token';
const impatient = '--cluster-timeout=3s';
let kubeconfig: string;
let pluginPid: string;

async function served(starting: Promise<Obj>) {
  const server = await starting;
  stops.push(server.stop);
  return { server: server.url ?? server.connection.server };
}

async function accessTo({ kube: { connection } }: TestCluster) {
  const { token, cert, key } = await connection.credentials();
  const base64 = (text?: string) => text && btoa(text);
  return {
    cluster: { server: connection.server, 'certificate-authority-data': base64(connection.ca) },
    user: { token, 'client-certificate-data': base64(cert), 'client-key-data': base64(key) },
  };
}

/** Servers on loopback that fail in each way. Those that write, write to `west`. */
async function faultyServers() {
  const closed = await startServer(() => {});
  await closed.stop();
  const mute = createServer((socket) => socket.on('error', () => {}).resume());
  await once(mute.listen(0, '127.0.0.1'), 'listening');
  stops.push(() => mute.close());
  const { connection } = west.kube;
  // The proxy cannot relay a review, which has no name. helmq does without one.
  const isReview = ({ path }) => path.endsWith('/selfsubjectreviews');
  const holding = (isHeld) =>
    startApiProxy(
      connection,
      (call) => (isReview(call) ? 403 : undefined),
      async (call) => (isHeld(call) ? new Promise(() => {}) : undefined),
    );
  const isOrder = ({ isWrite, path }) => isWrite && /releaserecords|configmaps/.test(path);
  return {
    closed: { server: `https://me:${token}@${closed.host}` },
    frozen: { server: `https://127.0.0.1:${(mute.address() as AddressInfo).port}` },
    bare: await served(startServer((_, response) => response.writeHead(404).end())),
    stalled: await served(startServer((_, response) => response.write('{'))),
    slow: await served(startServer(trickle)),
    lossy: await served(holding(isOrder)),
    fading: await served(holding(({ path }) => path !== '/version')),
    readonly: await served(startApiProxy(connection, (call) => (isOrder(call) || isReview(call) ? 403 : undefined))),
  };
}

/** A list of one record that takes longer than `impatient` allows a silence to. */
async function trickle(request, response) {
  if (!request.url.includes('releaserecords')) return response.writeHead(404).end();
  for (let count = 0; count < 20; count++) {
    response.write(' ');
    await sleep(200);
  }
  response.end(JSON.stringify({ items: [madeUpRecord('default', 'late')], metadata: {} }));
}

before(async () => {
  await Promise.all([east, west].map(async (cluster) => (await cluster.start()).init()));
  const lacksSecret = (namespace) => ({ cause: `Secret ${namespace}/values does not exist` });
  for (const [cluster, ...record] of [
    [east, 'apps', 'web'],
    [east, 'apps', 'api', lacksSecret('apps')],
    [east, 'apps', 'old', { cause: 'a nil pointer' }],
    [west, 'shop', 'web'],
    [west, 'shop', 'api', lacksSecret('shop')],
    [west, 'other', 'db'],
  ] as Obj) {
    await cluster.kube.create(cluster.records.addressOf(), madeUpRecord(...record));
  }
  const [toEast, toWest] = await Promise.all([east, west].map(accessTo));
  kubeconfig = join(east.sandbox.directory, 'fleet');
  pluginPid = join(east.sandbox.directory, 'plugin-pid');
  const plugin = { command: 'sh', args: ['-c', 'echo $$ > "$0"; exec sleep 600', pluginPid] };
  const entries: Obj[] = Object.entries({
    east: { ...toEast, namespace: 'apps' },
    west: { ...toWest, namespace: 'shop' },
    stranger: { ...toEast, user: { token } },
    nobody: { ...toEast, user: { ...toEast.user, as: 'nobody' } },
    plugin: { ...toEast, user: { exec: plugin } },
    broken: { cluster: {} },
  });
  for (const [name, cluster] of Object.entries(await faultyServers())) entries.push([name, { cluster }]);
  const config = {
    'current-context': 'east',
    clusters: entries.map(([name, { cluster }]) => ({ name, cluster })),
    users: entries.map(([name, { user }]) => ({ name, user })),
    contexts: entries.map(([name, { namespace }]) => ({ name, context: { cluster: name, user: name, namespace } })),
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
});

after(async () => {
  await Promise.all(stops.map((stop) => stop()));
  await Promise.all([east.stop(), west.stop()]);
});

/** Runs a command line, which must end with this exit code. */
async function helmq(code: number, line: string) {
  const result = await run(process.execPath, [helmqBin, ...line.split(' ')], { KUBECONFIG: kubeconfig });
  assert.equal(result.code, code, result.stdout + result.stderr);
  assert.doesNotMatch(result.stdout + result.stderr, new RegExp(`${token}|\\n +at |Warning:`));
  return result;
}

const json = async (code: number, line: string) => JSON.parse((await helmq(code, `${line} -o json`)).stdout);
const titles = (items: Obj[]) => items.map(({ cluster, namespace, name }) => `${cluster} ${namespace}/${name}`);
/** The RESULT of each cluster, from the table that ends a change. */
const results = (stdout: string) => Object.fromEntries(cells(stdout.slice(stdout.indexOf('CLUSTER '))).slice(1));
const paused = async () => titles((await json(0, 'list -A --contexts east,west --state paused')).items);

describe('reading several clusters', { concurrency: 2 }, () => {
  test('each fault is a row with its cause, and the other clusters are listed in full', async () => {
    const { stdout, stderr } = await helmq(1, `list --all-contexts ${impatient}`);
    const [header, ...rows] = cells(stdout);
    assert.deepEqual(header.slice(0, 5), ['CLUSTER', 'NAMESPACE', 'NAME', 'KIND', 'STATE']);
    const faults = {
      bare: /^Error this cluster has no ReleaseRecord CRD/,
      broken: /^Error cluster "broken" .* has no server/,
      closed: /^Unreachable .*ECONNREFUSED/,
      fading: /^Unreachable .*no answer for 3s/,
      frozen: /^Unreachable .*no answer for 3s/,
      nobody: /^Error .*forbidden/,
      plugin: /^Unreachable .*credential plugin gave no answer for 3s/,
      stalled: /^Unreachable .*no answer for 3s/,
      stranger: /^Error .*does not accept the kubeconfig's credentials/,
    };
    const failed = rows.filter((row) => row[2] === '-');
    assert.deepEqual(
      failed.map(([name]) => name),
      Object.keys(faults),
    );
    for (const row of failed) {
      assert.match(`${row[4]} ${row.at(-1)}`, faults[row[0]]);
      assert.ok(stderr.includes(`error: ${row[0]}: ${row.at(-1)}\n`), stderr);
    }
    assert.deepEqual(
      rows.filter((row) => row[2] !== '-').map((row) => row.slice(0, 3).join(' ')),
      ['east apps api', 'east apps old', 'east apps web', 'slow default late', 'west shop api', 'west shop web'],
    );
    assert.match(stderr, /^warning: west: helmq is not running/m);
    const pid = Number(readFileSync(pluginPid, 'utf8'));
    await eventually(async () => /^Z?\W*$/.test((await run('ps', ['-o', 'state=', '-p', String(pid)])).stdout));
  });

  test('a filter hides no fault, and scripts get the clusters', async () => {
    const { items, clusters } = parse(
      (await helmq(1, 'list -A --state ready --contexts west,closed,east -o yaml')).stdout,
    );
    assert.deepEqual(titles(items), ['west other/db', 'west shop/web', 'east apps/web']);
    assert.deepEqual(clusters[0], { name: 'west', status: 'Answered', fault: null });
    assert.deepEqual(
      clusters.map(({ status }) => status),
      ['Answered', 'Unreachable', 'Answered'],
    );
    const changes = cells((await helmq(1, 'list -n shop --since 3650d --contexts closed,west --no-headers')).stdout);
    assert.deepEqual(
      changes.map((row) => `${row[0]} ${row[7]}`),
      ['west failed', 'west deployed', 'closed Unreachable'],
    );
  });

  test('without the flags nothing names a cluster', async () => {
    for (const [code, line] of [
      [0, 'list -o json'],
      [0, 'dlq list --by-cause -o yaml'],
      [1, 'doctor -o json'],
    ] as const) {
      assert.doesNotMatch((await helmq(code, line)).stdout, /^[ -]*"?clusters?"?:/m);
    }
    assert.match((await helmq(1, `list ${impatient}`)).stderr, /goes with --contexts/);
  });

  test('doctor checks each cluster, and one that falls silent is an error', async () => {
    const { healthy, checks, clusters } = await json(1, `doctor --contexts east,broken,fading ${impatient}`);
    const reach = checks.filter(({ name }) => name === 'cluster').map(({ cluster, status }) => `${cluster} ${status}`);
    assert.deepEqual([healthy, reach], [false, ['east ok', 'broken error', 'fading error']]);
    assert.match(clusters.map(({ fault }) => fault).join('\n'), /never run.*\n.*has no server\n.*no answer for 3s/);
    const { stdout } = await helmq(1, 'doctor --contexts west,closed');
    assert.match(stdout, /^west +releases +warning +1 Failed, 2 Ready/m);
    assert.match(stdout, /^closed +cluster +error +cannot reach/m);
  });
});

test('a pause reaches the clusters that answer, and names those that it did not', async () => {
  const { stdout, stderr } = await helmq(1, `pause --all -A --contexts frozen,east,readonly,bare ${impatient}`);
  assert.match(stdout, /^east: the whole cluster paused/m);
  assert.deepEqual(results(stdout), {
    frozen: 'NOT paused',
    east: 'paused',
    readonly: 'NOT paused',
    bare: 'NOT paused',
  });
  assert.match(stdout, /^readonly +NOT paused +an injected fault$/m);
  assert.match(stderr, /^error: NOT paused: frozen, readonly, bare$/m);
  assert.deepEqual([(await readPauses(east.records)).length, (await readPauses(west.records)).length], [1, 0]);
  assert.match((await helmq(0, 'list --contexts east,west')).stderr, /^note: east: the whole cluster is paused/m);
  const resumed = await helmq(0, 'resume --all -A --contexts east,west');
  assert.deepEqual(results(resumed.stdout), { east: 'resumed', west: 'skipped' });
  assert.deepEqual(await paused(), []);
});

test('a write that gets no answer leaves its cluster in doubt', async () => {
  const both = ['web -n shop', '--all -n other'].map((what) => helmq(1, `pause ${what} --contexts lossy ${impatient}`));
  for (const { stdout, stderr } of await Promise.all(both)) {
    assert.deepEqual(results(stdout), { lossy: 'IN DOUBT' }, stdout);
    assert.match(stderr, /^error: IN DOUBT: lossy$/m);
  }
  assert.deepEqual(await paused(), ['west other/db', 'west shop/web']);
  await helmq(0, 'resume --all -A --contexts west');
});

test('a name need not be in every cluster, but must be in one', async () => {
  const dry = await helmq(0, 'pause old --contexts east,west --dry-run');
  assert.deepEqual(results(dry.stdout), { east: 'would be paused', west: 'skipped' });
  assert.match(dry.stdout, /no release "old" in namespace shop/);
  const { stderr } = await helmq(1, 'pause web typo --contexts east,west');
  assert.match(stderr, /^error: no cluster has a match for "typo"$/m);
  assert.deepEqual(await paused(), ['east apps/web', 'west shop/web']);
  await helmq(0, 'resume web --contexts east,west');
});

test('one cause is one group across clusters, and its ID selects them all', async () => {
  const [shared, single] = (await json(0, 'dlq list --by-cause --contexts east,west')).items;
  assert.deepEqual(
    [shared.clusters, titles(shared.releases)],
    [
      ['east', 'west'],
      ['east apps/api', 'west shop/api'],
    ],
  );
  const rows = cells((await helmq(1, 'dlq list --by-cause --contexts east,west,closed')).stdout);
  assert.deepEqual(
    rows.map((row) => row.slice(0, 4).join(' ')),
    [
      'CLUSTERS ID RELEASES FAILURE',
      `east,west ${shared.id} 2 Permanent`,
      `east ${single.id} 1 Permanent`,
      'closed - - Unreachable',
    ],
  );
  assert.deepEqual(titles((await json(0, 'dlq show old --contexts east,west')).items), ['east apps/old']);
  const shown = await helmq(1, `dlq show --cause ${shared.id} --contexts east,closed,west`);
  assert.deepEqual(shown.stdout.match(/(?<=^Cluster: +)\w+/gm), ['east', 'west', 'closed']);

  const redriven = await helmq(1, `dlq redrive --cause ${shared.id} --contexts east,readonly`);
  assert.deepEqual(results(redriven.stdout), { east: 'redriven', readonly: 'NOT redriven' });
  assert.match(redriven.stderr, /^error: readonly: HelmChart shop\/api is unchanged: an injected fault$/m);
  const purged = await helmq(1, 'dlq purge --all --contexts east,readonly');
  assert.deepEqual(results(purged.stdout), { east: 'purged', readonly: 'NOT purged' });
  const last = await helmq(0, `dlq purge --cause ${shared.id} --contexts east,west`);
  assert.match(last.stdout, /^west: HelmChart shop\/api purged$/m);
  assert.match((await helmq(1, `dlq show --cause ${shared.id} --contexts east,west`)).stderr, /no cluster has a match/);
  assert.deepEqual((await json(0, 'dlq list --contexts east,west')).items, []);
});
