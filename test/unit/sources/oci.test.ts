import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { sha256 } from '../../../lib/util/json.ts';
import { writeTar } from '../../../lib/sources/chart/tar.ts';
import { isEcrHost, loginFor } from '../../../lib/sources/oci/login.ts';
import { basic, chartYaml, packChart } from '../../support/chart-servers.ts';
import { chartLayer, startRegistry } from '../../support/registry-server.ts';
import { fails, openSources, stopping, template } from '../../support/sources.ts';

const chartOf = (version) => packChart({ 'Chart.yaml': chartYaml('app', version) });
const from = ({ host }, ref = {}, access = {}, suffix = '') =>
  ({ type: 'oci', url: `oci://${host}/charts/app${suffix}`, ref, access: { plainHttp: true, ...access } }) as const;

test('tags, ranges over several pages, filters and digests', async (t) => {
  const registry = await stopping(t, startRegistry());
  const versions = ['1.0.0', '1.1.0+build', '1.2.0', '2.0.0', '9.0.0', '9.1.0-beta.1', '9.1.0-rc.1'];
  const [digest] = versions.map((version) => registry.push('charts/app', chartOf(version)));
  registry.push('charts/app', chartOf('1.2.0'), 'latest');
  const { get, resolve } = openSources();
  const cases: [object, string, string?][] = [
    [{}, '9.0.0'],
    [{ tag: 'latest' }, '1.2.0'],
    [{ tag: '1.1.0+build' }, '1.1.0+build'],
    [{ semver: '1.1.0' }, '1.1.0+build'],
    [{ semver: '1.x', tag: 'ignored' }, '1.2.0'],
    [{ semver: '>=0.0.0-0', semverFilter: '(?i)BETA' }, '9.1.0-beta.1'],
    [{ digest, semver: '2.x' }, '1.0.0'],
    [{}, '2.0.0', ':2.0.0'],
    [{}, '1.0.0', `@${digest}`],
  ];
  for (const [ref, version, suffix] of cases)
    assert.equal((await get(from(registry, ref, {}, suffix))).version, version);

  registry.requests.length = 0;
  assert.equal((await resolve(from(registry, { semver: '1.0.0' }))).revision, `1.0.0@${digest}`);
  assert.equal((await resolve(from(registry, { digest }), { pollMs: 1 })).nextPollAt, undefined);
  assert.deepEqual(
    registry.requests.map(({ method }) => method),
    ['HEAD'],
  );

  await fails(get(from(registry, { semver: '3.x' })), 'Permanent', /"3.x"; the newest are 9.1.0-rc.1, /);
  await fails(get(from(registry, { tag: 'next' })), 'Permanent', /no tag "next"; .*latest/);
  await fails(get(from(registry, {}, {}, 's')), 'Permanent', /charts\/apps does not exist/);
  await fails(get(from(registry, { tag: '../x' })), 'Permanent', /not a valid tag/);
  await fails(get(from(registry, { semver: '*', semverFilter: '(' })), 'Permanent', /semverFilter "\(" cannot be used/);
  registry.push('charts/app', chartOf('1.0.0'), 'a'.repeat(100));
  await fails(get(from(registry, { semver: '*', semverFilter: '(a+)+b' })), 'Permanent', /semverFilter .* timed out/);
});

test("a digest becomes Flux's version suffix, and a version tag must match the chart", async (t) => {
  const registry = await stopping(t, startRegistry());
  const digest = registry.push('charts/app', chartOf('1.0.0+own'));
  for (const tag of ['latest', '2.0.0']) registry.push('charts/app', chartOf('1.0.0+own'), tag);
  const get = (ref) => openSources().get(from(registry, ref), { versionSuffix: { revision: true } });
  for (const ref of [{ semver: '1.x' }, { tag: 'latest' }, { digest }])
    assert.equal((await get(ref)).version, `1.0.0+${digest.slice(7, 19)}`);
  await fails(get({ tag: '2.0.0' }), 'Permanent', /the tag 2.0.0 does not match the chart's version, 1.0.0\+own/);
});

test('layers are chosen by type and verified', async (t) => {
  const registry = await stopping(t, startRegistry());
  const folder = gzipSync(writeTar([{ name: 'Chart.yaml', data: Buffer.from(chartYaml('bare')) }]));
  const archive = chartOf('1.0.0');
  const digest = registry.pushLayers('charts/app', '1.0.0', { 'application/x-folder': folder, [chartLayer]: archive });
  const get = (layerMediaType?) => openSources().get({ ...from(registry), layerMediaType });
  assert.deepEqual((await get()).archive, archive);
  const bare = await get('application/x-folder');
  assert.equal(bare.name, 'bare');
  await template(t, bare.archive);
  await fails(get('text/plain'), 'Permanent', /no layer of the type text\/plain; it has application\/x-folder/);
  registry.blobs.set(`sha256:${sha256(archive)}`, chartOf('6.6.6'));
  await fails(get(), 'Permanent', /blobs\/.* has the digest/);
  registry.blobs.set(digest, Buffer.from('{}'));
  await fails(get(), 'Permanent', /manifests\/.* has the digest/);
});

test('a login is traded for one token, and a cached chart needs the same login', async (t) => {
  const registry = await stopping(t, startRegistry({ authorization: basic('me', 'secret') }));
  const digest = registry.push('charts/app', chartOf('1.0.0'));
  const { get } = openSources();
  const config = (server, login) => ({ dockerConfig: `\ufeff${JSON.stringify({ auths: { [server]: login } })}` });
  await get(from(registry, {}, { username: 'me', password: 'secret' }));
  assert.equal(registry.requests.filter(({ path }) => path.startsWith('/token')).length, 1);
  await get(from(registry, {}, config(`https://${registry.host}/v1/`, { auth: btoa('me:secret') })));
  await get(from(registry, {}, config(registry.host, { username: 'me', password: 'secret' })));
  for (const access of [
    {},
    { username: 'me', password: 'wrong' },
    config('other.example', { auth: btoa('me:secret') }),
  ]) {
    await fails(get(from(registry, { digest }, access)), 'Permanent', /401/);
  }
  await fails(get(from(registry, {}, { dockerConfig: '{secret' })), 'Permanent', /dockerconfigjson is not valid JSON$/);
});

test('the AWS login goes to ECR alone', async () => {
  const ecr = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
  const hosts = [
    ecr,
    '123456789012.dkr-ecr.us-gov-west-1.on.aws',
    `${ecr}.example.com`,
    `x${ecr}`,
    '123456789012.dkr.ecr.s3.amazonaws.com',
  ];
  assert.deepEqual(hosts.map(isEcrHost), [true, true, false, false, false]);
  const asked: string[] = [];
  const awsLogin = async (host) => (asked.push(host), { username: 'AWS', password: 'token' });
  assert.equal((await loginFor(ecr, { awsLogin: true }, awsLogin)).authorization, basic('AWS', 'token'));
  assert.equal((await loginFor(ecr, {}, awsLogin)).authorization, undefined);
  await assert.rejects(loginFor('example.com', { awsLogin: true }, awsLogin), /only to ECR/);
  await assert.rejects(loginFor(ecr, { awsLogin: true, skipTlsVerify: true }, awsLogin), /only to ECR/);
  assert.deepEqual(asked, [ecr]);
});
