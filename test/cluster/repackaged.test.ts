import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { recordName } from '../../lib/records/record.ts';
import { writeTar } from '../../lib/sources/chart/tar.ts';
import { chartYaml, type Files, startRepository } from '../support/chart-servers.ts';
import { echoChart, helmChart, jobHook } from '../support/charts.ts';
import { type Obj, useCluster } from '../support/cluster.ts';
import * as flux from '../support/flux.ts';
import { startRegistry } from '../support/registry-server.ts';
import { stopping } from '../support/sources.ts';

const cluster = useCluster();

const configMap = (name: string, text: string) =>
  `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-${name}"}, data: {text: "${text}"}}`;

let builds = 0;

/** Other bytes each time: the top folder's name counts for nothing, and neither does the order. */
function archiveOf(files: Files): Buffer {
  const folder = `build-${++builds}`;
  const entries = Object.entries(files).map(([path, data]) => ({ name: `${folder}/${path}`, data: Buffer.from(data) }));
  return gzipSync(writeTar(builds % 4 < 2 ? entries : entries.reverse()));
}

/** Packages a chart whose subchart renders differently each time. */
const build = (files: Files = {}, inSubchart = 'one') =>
  archiveOf({
    ...echoChart,
    'Chart.yaml': chartYaml('app', '1.0.0'),
    'Chart.lock': `generated: "${new Date().toISOString()}"\n`,
    'templates/hook.yaml': jobHook('migrate', 'pre-upgrade'),
    'charts/db-0.1.0.tgz': archiveOf({
      'Chart.yaml': chartYaml('db'),
      'templates/random.yaml': configMap('random', '{{ randAlpha 12 }}'),
      'templates/plain.yaml': configMap('plain', inSubchart),
    }),
    ...files,
  });

const historyOf = ({ metadata }: Obj) => cluster.history(metadata.namespace, metadata.name);

/** Waits until a pass has seen the source at another revision than `record` did, and has come to rest. */
const hasLookedSince = (resource: Obj, record: Obj, status = 'True') =>
  cluster.settled(
    resource,
    ({ state, verdict }) => state.chart?.revision !== record.state.chart.revision && verdict.status === status,
  );

async function recordAddress(resource: Obj) {
  const metadata = { namespace: 'helmq-system', name: recordName(await cluster.keyOf(resource)) };
  return { apiVersion: 'helmq.dev/v1', kind: 'ReleaseRecord', metadata };
}

async function polled(t, archive: Buffer, spec: object = {}) {
  const [ns, server] = [await cluster.namespace(), await stopping(t, startRepository())];
  server.add(archive);
  const source = await cluster.apply(flux.helmRepository(ns, 'charts', server.url, { interval: '1s' }));
  const chart = flux.fromRepository(source, 'app', { version: '1.x' });
  const release = await cluster.apply(flux.helmRelease(ns, 'app', { ...chart, ...spec }));
  t.after(() => cluster.patch(release, { spec: { suspend: true } }));
  return { ns, server, release };
}

describe('the same files packaged again', { concurrency: 3 }, () => {
  test('are no upgrade, while other files under the same version are one', async (t) => {
    const { ns, server, release } = await polled(t, build());
    const first = await cluster.ready(release, 1);
    server.add(build());
    await hasLookedSince(release, first);
    assert.deepEqual([await historyOf(release), await cluster.list('batch/v1/Job', ns)], [['1:deployed'], []]);
    server.add(build({}, 'two'));
    await cluster.ready(release, 2);
  });

  test('abandon no rollout, and give a failed release no new attempt', async (t) => {
    const hook = { 'templates/slow.yaml': jobHook('slow', 'pre-install', 'sim-hang') };
    const { ns, server, release } = await polled(t, build(hook));
    const waiting = await cluster.settled(release, ({ state }) => state.rollout?.hook?.phase === 'running');
    server.add(build(hook));
    const later = await hasLookedSince(release, waiting, 'Unknown');
    assert.deepEqual([later.state.rollout.id, later.state.rollout.step], [waiting.state.rollout.id, 'pre-hooks']);

    await cluster.delete(await cluster.find('batch/v1/Job', ns, 'app-slow'));
    const failed = await cluster.settled(release, ({ state }) => state.failure?.final && !state.rollout);
    server.add(build(hook));
    assert.deepEqual((await hasLookedSince(release, failed, 'False')).state.failure, failed.state.failure);
    assert.deepEqual(await historyOf(release), ['1:failed']);
  });

  test("do not undo a person's rollback", async (t) => {
    const { ns, server, release } = await polled(t, build());
    await cluster.ready(release, 1);
    await cluster.helm('rollback', 'app', '1', '-n', ns);
    await cluster.failed(release, /someone else wrote revision 2/);
    const blocked = await cluster.record(release);
    server.add(build());
    await hasLookedSince(release, blocked, 'False');
    assert.deepEqual(await historyOf(release), ['1:superseded', '2:deployed']);
  });

  test('are no upgrade in a registry, at a URL or inline, and helmq diff agrees', async (t) => {
    const ns = await cluster.namespace();
    const [server, registry] = [await stopping(t, startRepository()), await stopping(t, startRegistry())];
    const publish = () => {
      registry.push('app', build());
      return [
        helmChart(ns, 'url', undefined, { chart: server.add(build()) }),
        helmChart(ns, 'oci', undefined, { chart: `oci://${registry.host}/app`, plainHTTP: true }),
        helmChart(ns, 'inline', build()),
      ];
    };
    for (const resource of publish()) await cluster.ready(await cluster.apply(resource), 1);
    for (const resource of publish()) {
      await cluster.ready(await cluster.apply({ ...resource, spec: { ...resource.spec, timeout: '7m' } }));
      assert.deepEqual(await historyOf(resource), ['1:deployed'], resource.metadata.name);
    }
    const { stdout } = await cluster.helmq('diff', 'url', '-n', ns, '-o', 'json');
    assert.match(stdout, /"action": "none"/);
  });
});

/** Takes out of the record and the mark what older versions of helmq did not store. */
async function makeOld(resource: Obj) {
  const { namespace, name } = resource.metadata;
  const older = (text: string) => text.replace(/,?"package":\{[^}]*\}/g, '');
  const stored = await cluster.find('Secret', namespace, `sh.helm.release.v1.${name}.v1`);
  const annotations = { 'helmq.dev/mark': older(stored.metadata.annotations['helmq.dev/mark']) };
  await cluster.patch(stored, { metadata: { annotations } });
  const revisions = JSON.parse(older(JSON.stringify((await cluster.record(resource)).state.revisions)));
  await cluster.patch(await recordAddress(resource), { record: { state: { revisions } } });
}

test('a restart, a lost record or a revision of an older helmq changes nothing, and costs one download', async (t) => {
  const [ns, server, changing] = [
    await cluster.namespace(),
    await stopping(t, startRepository()),
    await stopping(t, startRepository()),
  ];
  const fromServer = async ({ url }: Obj, source: string, name: string) => {
    const repository = await cluster.apply(flux.helmRepository(ns, source, url, { interval: '1s' }));
    return cluster.apply(flux.helmRelease(ns, name, flux.fromRepository(repository, 'app')));
  };
  for (const each of [server, changing]) each.add(build());
  const releases = [];
  for (const name of ['kept', 'lost', 'old', 'old-lost']) releases.push(await fromServer(server, 'same', name));
  const changed = await fromServer(changing, 'changing', 'old-changed');
  const first = await Promise.all([...releases, changed].map((release) => cluster.ready(release, 1)));

  await cluster.stopHelmq();
  for (const release of [...releases, changed]) {
    if (release.metadata.name.includes('old')) await makeOld(release);
    if (release.metadata.name.includes('lost')) await cluster.delete(await recordAddress(release));
  }
  server.add(build());
  changing.add(build({}, 'two'));
  server.requests.length = 0;
  await cluster.runHelmq();
  for (const [index, release] of releases.entries()) await hasLookedSince(release, first[index]);
  await cluster.ready(changed, 2);

  await cluster.runHelmq();
  const restartedAt = Date.now();
  for (const release of releases) {
    await flux.requestReconcile(cluster, release);
    await cluster.settled(release, ({ state }) => state.chart.lookedAt > restartedAt && state.inSync);
    assert.deepEqual(await historyOf(release), ['1:deployed'], release.metadata.name);
  }
  assert.equal(server.requests.filter(({ path }) => path.endsWith('.tgz')).length, 1);
  const jobs = await cluster.list('batch/v1/Job', ns);
  assert.deepEqual(
    jobs.map(({ metadata }) => metadata.name),
    ['old-changed-migrate'],
  );
});
