import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import type { ChartOrigin } from '../../lib/release/chart.ts';
import { packChart, startRepository } from '../support/chart-servers.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { startGitServer } from '../support/git-server.ts';
import { startRegistry } from '../support/registry-server.ts';
import { fails, openSources, stopping } from '../support/sources.ts';

// A download is slow after a quarter of this.
const options = { firstByteTimeout: '4s' };
const cluster = useCluster(options);

const archive = packChart(echoChart);
const isBusy = /is slow, and another release is downloading from it/;

/** Shares nothing with the others but the cluster, like one more Lambda instance. */
const instance = (more = {}) => openSources({ ...options, ...more }, { kube: cluster.kube });

/** Has a server drip the answers that `isSlow` picks, until `finish` is called. */
function drip(server: Obj, isSlow: (path: string, answer: Buffer) => boolean) {
  const dripping = { count: 0, open: 0, isFinished: false, finish: () => void (dripping.isFinished = true) };
  server.server.prependListener('request', (request, response) => {
    const end = response.end.bind(response);
    response.end = (body = '') => {
      let rest = Buffer.from(body);
      if (!isSlow(request.url, rest)) return end(body);
      dripping.count++;
      dripping.open++;
      const timer = setInterval(() => {
        if (dripping.isFinished) return end(rest);
        response.write(rest.subarray(0, 1));
        rest = rest.subarray(1);
      }, 500);
      return response.on('close', () => (clearInterval(timer), dripping.open--));
    };
  });
  return dripping;
}

async function repositoryWithChart(t) {
  const server = await stopping(t, startRepository());
  const url = server.add(archive);
  return { server, url, origin: { type: 'repository', url: server.url, chart: 'app', access: {} } as const };
}

const isArchive = (path: string) => path.endsWith('.tgz');

const slowThings: Record<string, (t) => Promise<[ChartOrigin, ReturnType<typeof drip>]>> = {
  async index(t) {
    const { server, origin } = await repositoryWithChart(t);
    return [origin, drip(server, (path) => path === '/index.yaml')];
  },
  async archive(t) {
    const { server, origin } = await repositoryWithChart(t);
    return [origin, drip(server, isArchive)];
  },
  async 'archive at a URL'(t) {
    const { server, url } = await repositoryWithChart(t);
    return [{ type: 'archive', url, access: {} }, drip(server, isArchive)];
  },
  async blob(t) {
    const server = await stopping(t, startRegistry());
    server.push('app', archive);
    const origin = { type: 'oci', url: `oci://${server.host}/app`, ref: {}, access: { plainHttp: true } } as const;
    return [origin, drip(server, (path) => path.includes('/blobs/'))];
  },
  async 'Git fetch'(t) {
    const server = await stopping(t, startGitServer());
    const { url, commit } = server.repository('charts');
    const origin = { type: 'git', url, ref: { commit: commit({ 'app.tgz': archive }) }, path: 'app.tgz' } as const;
    return [{ ...origin, access: {} }, drip(server, (_path, answer) => answer.includes('PACK'))];
  },
};

describe('a slow download', { concurrency: 3 }, () => {
  for (const [thing, start] of Object.entries(slowThings)) {
    test(`${thing}: one worker stays, and its download serves those who come back`, async (t) => {
      const [origin, dripping] = await start(t);
      const { get } = instance();
      // Each makes a chart of its own from the same bytes.
      const variants = ['1', '2', '3', '4'].map((counter) => ({ versionSuffix: { counter } }));
      const causes: string[] = [];
      const first = variants.map((each) => get(origin, each).catch(({ message }) => void causes.push(message)));
      await eventually(async () => assert.equal(causes.length, 3));
      for (const cause of causes) assert.match(cause, isBusy);
      await fails(instance().get(origin), 'Transient', isBusy);

      dripping.finish();
      assert.equal((await Promise.all(first)).filter(Boolean).length, 1);
      for (const each of variants) assert.equal((await get(origin, each)).name, 'app');
      assert.equal(dripping.count, 1);
      assert.equal((await instance().get(origin)).name, 'app');
    });
  }

  test('of instances that start together one stays, and one that is interrupted makes way', async (t) => {
    const { server, origin } = await repositoryWithChart(t);
    server.add(packChart({ 'Chart.yaml': 'apiVersion: v2\nname: other\nversion: 1.0.0\n' }));
    const dripping = drip(server, (path) => path.includes('/app-'));
    const life = new AbortController();
    const errors: Error[] = [];
    const attempts = [1, 2, 3].map(() =>
      instance()
        .get(origin, {}, life.signal)
        .catch((error) => errors.push(error)),
    );
    await eventually(async () => assert.deepEqual([errors.length, dripping.open], [2, 1]));
    assert.equal((await instance().get({ ...origin, chart: 'other' })).name, 'other');
    life.abort();
    await Promise.all(attempts);
    dripping.finish();
    assert.equal((await instance().get(origin)).name, 'app');
  });

  test('that times out gives everyone its URL and the limit', async (t) => {
    const { server, url, origin } = await repositoryWithChart(t);
    const dripping = drip(server, isArchive);
    const timedOut = new RegExp(`${url} timed out: the download took over 3s \\(--download-timeout\\)`);
    for (let again = 0; again < 2; again++)
      await fails(instance({ downloadTimeout: '3s' }).get(origin), 'Transient', timedOut);
    assert.equal(dripping.count, 1);
  });

  test('is no failure of the releases that wait for it', async (t) => {
    const { server, url } = await repositoryWithChart(t);
    const [ns, dripping] = [await cluster.namespace(), drip(server, isArchive)];
    const releases = ['a', 'b', 'c'].map((name) => helmChart(ns, name, undefined, { chart: url }));
    for (const release of releases) await cluster.apply(release);
    await eventually(async () => {
      const records = await Promise.all(releases.map((release) => cluster.record(release)));
      assert.equal(records.filter((record) => record?.finishedAt).length, 2);
    });
    dripping.finish();
    for (const release of releases) assert.deepEqual((await cluster.ready(release, 1)).state.earlierFailures, []);
    assert.equal(dripping.count, 1);
  });
});
