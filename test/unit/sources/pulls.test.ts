import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { loginByHost, loginByPath } from '../../../lib/sources/oci/docker-config.ts';
import { basic, chartYaml, packChart, startRepository, startServer } from '../../support/chart-servers.ts';
import { chartLayer, startRegistry } from '../../support/registry-server.ts';
import { fails, folderWith, helm, openSources, stopping } from '../../support/sources.ts';

const chartOf = (name = 'app') => packChart({ 'Chart.yaml': chartYaml(name, '1.0.0') });
const inRegistry = ({ host }, ref, access = {}) =>
  ({ type: 'oci', url: `oci://${host}/charts/app`, ref, access: { plainHttp: true, ...access } }) as const;

test('an archive is asked for as Helm asks, also after a redirect and when it is revalidated', async (t) => {
  const repository = await stopping(t, startRepository());
  const location = repository.add(chartOf());
  const front = await stopping(
    t,
    startServer((_request, response) => response.writeHead(302, { location }).end()),
  );
  const url = `${front.url}/app-1.0.0.tgz`;
  await helm(folderWith(t), 'pull', url);
  const { get } = openSources();
  await get({ type: 'repository', url: repository.url, chart: 'app', access: {} });
  for (let again = 0; again < 2; again++) await get({ type: 'archive', url, access: {} });

  const [helms, ...ours] = repository.requests.filter(({ path }) => path.endsWith('.tgz'));
  const expected = (status) => [status, helms!.headers.accept, helms!.headers['user-agent']!.split('/')[0]];
  assert.deepEqual(
    ours.map(({ status, headers }) => [status, headers.accept, headers['user-agent']!.split('/')[0]]),
    [expected(200), expected(200), expected(304)],
  );
});

test('a chart is found below an image index, as Helm finds it', async (t) => {
  const registry = await stopping(t, startRegistry());
  const archive = chartOf();
  const chart = registry.push('charts/app', archive, 'plain');
  const image = registry.pushLayers('charts/app', 'image', { 'application/x-image': Buffer.from('image') });
  const proof = registry.pushLayers('charts/app', 'proof', { 'application/vnd.in-toto+json': Buffer.from('{}') });
  const attestation = { annotations: { 'vnd.docker.reference.type': 'attestation-manifest' } };
  const arm = { platform: { os: 'linux', architecture: 'arm64' } };
  const index = (tag, ...entries) => registry.pushIndex('charts/app', tag, entries);
  const layouts = {
    '1.0.1': index('1.0.1', [chart]),
    '1.0.2': index('1.0.2', [proof, attestation], [image], [chart]),
    '1.0.3': index('1.0.3', [index('images', [image])], [index('charts', [chart, arm], [proof, attestation])]),
  };
  const folder = folderWith(t);
  for (const [tag, digest] of Object.entries(layouts)) {
    await helm(folder, 'pull', `oci://${registry.host}/charts/app`, '--version', tag, '--plain-http');
    assert.deepEqual(readFileSync(join(folder, `app-${tag}.tgz`)), archive);
    for (const ref of [{ tag }, { digest }]) {
      const got = await openSources().get(inRegistry(registry, ref));
      assert.deepEqual(got.archive, archive, tag);
      assert.ok(got.resolved.revision!.endsWith(digest), "the revision is the index's own digest");
    }
  }

  const get = (tag, more = {}) => openSources().get({ ...inRegistry(registry, { tag }), ...more });
  // Flux takes the first entry for linux/amd64 or for no platform.
  const [second, third] = ['second', 'third'].map((name) => registry.push('charts/app', chartOf(name), name));
  index('several', [chart, arm], [second, { platform: { os: 'linux', architecture: 'amd64' } }], [third]);
  assert.equal((await get('several')).name, 'second');

  index('only-proof', [proof, attestation]);
  await fails(get('only-proof'), 'Permanent', /has no layer of the type .*helm.*; it has none$/);
  await fails(get('images', { layerMediaType: chartLayer }), 'Permanent', /; it has application\/x-image$/);
  index('endless', ...Array(60).fill([image]));
  await fails(get('endless'), 'Permanent', /no chart in the first 50 entries of its index/);
  registry.blobs.set(chart, registry.blobs.get(second!)!);
  await fails(get('1.0.1'), 'Permanent', /manifests\/.* has the digest/);
});

test('a registry that refuses HEAD is asked with GET', async (t) => {
  const registry = await stopping(t, startRegistry());
  const digest = registry.push('charts/app', chartOf());
  for (const status of [403, 405, 501]) {
    registry.intercept = ({ method }, response) =>
      method === 'HEAD' ? response.writeHead(status).end() : response.end(registry.blobs.get(digest));
    assert.equal((await openSources().resolve(inRegistry(registry, { tag: '1.0.0' }))).revision, `1.0.0@${digest}`);
  }
});

test("a Docker config's login is chosen by the kubelet's rule or by Helm's", () => {
  const cases: [servers: string[], repository: string, byPath?: string, byHost?: string][] = [
    [['r.io/a', 'r.io/b', 'r.io/b/c'], 'r.io/b/c/app', 'r.io/b/c', 'r.io/a'],
    [['r.io/a', 'r.io'], 'r.io/b/app', 'r.io', 'r.io'],
    [['r.io', 'https://r.io/a'], 'r.io/a/app', 'https://r.io/a', 'r.io'],
    [['r.io/a'], 'r.io/b/app', undefined, 'r.io/a'],
    [['r.io/team'], 'r.io/teams/app', 'r.io/team', 'r.io/team'],
    [['http://r.io/v2/a', 'r.io/v1/'], 'r.io/a/app', 'http://r.io/v2/a', 'http://r.io/v2/a'],
    [['r.io/'], 'r.io/app', 'r.io/', 'r.io/'],
    [['*.r.io'], 'eu.r.io/app', '*.r.io'],
    [['*.r.io'], 'a.eu.r.io/app'],
    [['*.r.io'], 'r.io/app'],
    [['e*-*1.*.io'], 'eu-west-1.r.io/app', 'e*-*1.*.io'],
    [['eu*u.r.io', 'x*.r.io', 'e*x*.r.io'], 'eu.r.io/app'],
    [['eu.r.io', '*.r.io/app'], 'eu.r.io/app', 'eu.r.io', 'eu.r.io'],
    [['r.io', 'r.*', 'r.io:*'], 'r.io:5000/app'],
    [['r.io:5000'], 'r.io/app'],
    [['*.io:5000'], 'r.io:5000/app', '*.io:5000'],
    [['index.docker.io/v1/'], 'registry-1.docker.io/me/app', 'index.docker.io/v1/', 'index.docker.io/v1/'],
  ];
  for (const [servers, repository, byPath, byHost] of cases) {
    const config = JSON.stringify({ auths: Object.fromEntries(servers.map((server) => [server, server])) });
    const [host = '', ...path] = repository.split('/');
    const chosen = [loginByPath(config, host, path.join('/')), loginByHost(config, host)];
    assert.deepEqual(chosen, [byPath, byHost], `${repository} among ${servers}`);
  }
});

test('a login by path serves no release that logs in by host', async (t) => {
  const registry = await stopping(t, startRegistry({ authorization: basic('charts', 'secret') }));
  const digest = registry.push('charts/app', chartOf());
  const auths = Object.fromEntries(
    ['images', 'charts'].map((username) => [`${registry.host}/${username}`, { username, password: 'secret' }]),
  );
  const origin = inRegistry(registry, { digest }, { dockerConfig: JSON.stringify({ auths }) });
  const { get } = openSources();
  assert.equal((await get(origin, { rules: { loginByPath: true } })).name, 'app');
  await fails(get(origin), 'Permanent', /401/);
});

test('an archive with a wrong digest goes only to the release that allows it', async (t) => {
  const repository = await stopping(t, startRepository());
  repository.add(chartOf(), { digest: '0'.repeat(64) });
  const origin = { type: 'repository', url: repository.url, chart: 'app', access: {} } as const;
  const { get } = openSources();
  const allowed = () => get(origin, { pollMs: 60_000, rules: { allowDigestMismatch: true } });
  const refused = () => fails(get(origin, { pollMs: 60_000 }), 'Permanent', /the repository's index gives sha256:0+$/);
  const [chart] = await Promise.all([allowed(), refused()]);
  assert.equal(chart.name, 'app');
  await refused();
  await allowed();
});

test('an archive that was published again since the last poll is checked against the present index', async (t) => {
  const repository = await stopping(t, startRepository());
  repository.add(chartOf());
  const origin = { type: 'repository', url: repository.url, chart: 'app', access: {} } as const;
  const { get, resolve } = openSources();
  await resolve(origin, { pollMs: 60_000 });
  const later = packChart({ 'Chart.yaml': chartYaml('app', '1.0.0'), 'README.md': 'More' });
  repository.add(later);
  assert.deepEqual((await get(origin, { pollMs: 60_000 })).archive, later);
});
