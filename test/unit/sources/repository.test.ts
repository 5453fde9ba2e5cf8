import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { stringify } from 'yaml';
import { IndexFile } from '../../../lib/sources/repository/index-file.ts';
import { outlineJson, outlineYaml } from '../../../lib/sources/repository/outline.ts';
import { basic, chartYaml, packChart, startRepository, startServer } from '../../support/chart-servers.ts';
import { startRegistry } from '../../support/registry-server.ts';
import { fails, openSources, stopping } from '../../support/sources.ts';

const chartOf = (name, version = '0.1.0') => packChart({ 'Chart.yaml': chartYaml(name, version) });
const from = ({ url }, chart = 'app', more = {}) => ({ type: 'repository', url, chart, access: {}, ...more }) as const;
const log = ({ requests }) => requests.splice(0).map(({ path, status }) => `${status} ${path}`);

test('an index gives the same entries however it is laid out', async () => {
  const entry = (name, version) => ({
    description: `Not a key:\napp:\n- version: 9.9.9\n"}] \\`,
    dependencies: [{ name: 'app', version: '8.8.8' }],
    version,
    urls: [`${name}-${version}.tgz`],
  });
  const entries = {
    'app-2': [entry('app-2', '5.0.0')],
    none: [],
    app: [entry('app', '2.0.0'), entry('app', '1.0.0')],
    z: [entry('z', '6.0.0')],
  };
  const index = { annotations: { entries: { app: [] } }, apiVersion: 'v1', entries, generated: 'now' };
  const helmStyle = stringify(index, { indentSeq: false });
  const cut = [
    helmStyle,
    stringify(index, { indent: 4 }),
    stringify(index, { defaultKeyType: 'QUOTE_DOUBLE' }),
    `# comment\n---\n${helmStyle.replace('\n  app:\n', '\n\n# comment\n  app: # comment\n')}`.replaceAll('\n', '\r\n'),
    JSON.stringify(index),
    JSON.stringify(index, null, '\t'),
  ];
  for (const text of cut) {
    const outline = await (text.startsWith('{') ? outlineJson : outlineYaml)(Buffer.from(text));
    assert.deepEqual(
      [...outline!].map(([name, spans]) => `${name} ${spans.length}`),
      ['app-2 1', 'none 0', 'app 2', 'z 1'],
    );
  }
  const whole = [
    stringify(index, { collectionStyle: 'flow' }),
    stringify({ ...index, entries: { first: entries.app, ...entries } }),
  ];
  for (const text of [...cut, ...whole, `\ufeff${helmStyle}`, `\ufeff${JSON.stringify(index)}`]) {
    const file = new IndexFile(Buffer.from(text));
    assert.deepEqual(
      (await file.entriesOf('app'))?.map(({ version, url }) => `${version} ${url}`),
      ['2.0.0 app-2.0.0.tgz', '1.0.0 app-1.0.0.tgz'],
      text,
    );
    assert.equal(await file.entriesOf('absent'), undefined);
  }
});

test('one download of the index serves every release, and resolving downloads no chart', async (t) => {
  const repository = await stopping(t, startRepository());
  for (const name of ['a', 'b', 'c']) repository.add(chartOf(name));
  const { get, resolve } = openSources();
  await Promise.all(['a', 'a', 'b', 'b'].map((name) => resolve(from(repository, name))));
  assert.equal(
    log(repository)
      .filter((line) => line !== '304 /index.yaml')
      .join(),
    '200 /index.yaml',
  );
  await Promise.all([get(from(repository, 'c')), get(from(repository, 'c'))]);
  await get(from(repository, 'c'));
  assert.deepEqual(log(repository), ['304 /index.yaml', '200 /charts/c-0.1.0.tgz', '304 /index.yaml']);
});

test('a gzipped index is revalidated by its date, and limited by its unpacked size', async (t) => {
  const modified = 'Mon, 01 Jan 2024 00:00:00 GMT';
  const index = gzipSync(
    `apiVersion: v1\nentries:\n  app:\n  - {version: 1.0.0, urls: [a.tgz]}\n#${' '.repeat(2 << 20)}`,
  );
  const server = await stopping(
    t,
    startServer(({ headers }, response) =>
      headers['if-modified-since'] === modified
        ? response.writeHead(304).end()
        : response.writeHead(200, { 'content-encoding': 'gzip', 'last-modified': modified }).end(index),
    ),
  );
  const { resolve } = openSources();
  assert.deepEqual([(await resolve(from(server))).version, (await resolve(from(server))).version], ['1.0.0', '1.0.0']);
  assert.deepEqual(log(server), ['200 /index.yaml', '304 /index.yaml']);
  await fails(
    openSources({ maxIndexMib: 1 }).resolve(from(server)),
    'Permanent',
    /index.yaml: .*1 MiB \(--max-index-mib\)/,
  );
});

test('what is missing or wrong is named', async (t) => {
  const repository = await stopping(t, startRepository());
  for (const version of ['1.0.0', '1.10.0', '1.9.0']) repository.add(chartOf('app', version));
  repository.add(chartOf('forged'), { digest: '0'.repeat(64) });
  repository.add(chartOf('gone'), { urls: ['gone.tgz'] });
  const { get } = openSources();
  await fails(get(from(repository, 'ap')), 'Permanent', /index.yaml has no chart named "ap"/);
  await fails(
    get(from(repository, 'app', { version: '2.x' })),
    'Permanent',
    /matches "2.x"; the newest are 1.10.0, 1.9.0, 1.0.0$/,
  );
  await fails(get(from(repository, 'app', { version: 'latest' })), 'Permanent', /"latest" is neither/);
  await fails(
    get(from(repository, 'forged')),
    'Permanent',
    /forged-0.1.0.tgz has the digest sha256:\w+, but .* sha256:0{64}/,
  );
  await fails(get(from(repository, 'gone')), 'Permanent', /gone.tgz answered 404/);
  await fails(get(from({ url: 'charts.example.com' })), 'Permanent', /not an http or https URL/);
  repository.intercept = (_request, response) => response.end('<html>Sign in</html>');
  await fails(get(from(repository)), 'Permanent', /index.yaml: not a Helm repository's index/);
});

test('credentials go to another server only with passCredentials, and guard the cache', async (t) => {
  const authorization = basic('me', 'secret');
  const [repository, other] = [
    await stopping(t, startRepository({ authorization })),
    await stopping(t, startRepository({ authorization })),
  ];
  repository.add(chartOf('app'));
  repository.add(chartOf('far'), { urls: [other.add(chartOf('far'))] });
  const { get } = openSources();
  const access = { username: 'me', password: 'secret' };
  await get(from(repository, 'app', { access }));
  await get(from({ url: `http://me:secret@${repository.host}/?key=1` }));
  assert.equal(repository.requests.at(-1)?.path, '/charts/app-0.1.0.tgz?key=1');
  await fails(get(from(repository)), 'Permanent', /401/);
  await get(from(repository, 'far', { access: { ...access, passCredentials: true } }));
  await fails(get(from(repository, 'far', { access })), 'Permanent', /far-0.1.0.tgz answered 401/);
  assert.deepEqual(
    other.requests.map(({ headers }) => headers.authorization),
    [authorization, undefined],
  );
});

test('an entry may point into a registry', async (t) => {
  const [repository, registry] = [await stopping(t, startRepository()), await stopping(t, startRegistry())];
  const archive = chartOf('app');
  registry.push('charts/app', archive);
  repository.add(archive, { urls: [`oci://${registry.host}/charts/app:0.1.0`] });
  assert.deepEqual(
    (await openSources().get(from(repository, 'app', { access: { plainHttp: true } }))).archive,
    archive,
  );
});

test('an archive that keeps failing does not stop the other charts', async (t) => {
  const repository = await stopping(t, startRepository());
  const broken = await stopping(
    t,
    startServer((_request, response) => response.writeHead(500).end()),
  );
  repository.add(chartOf('good'));
  repository.add(chartOf('bad'), { urls: [broken.url] });
  const { get } = openSources({ retryDelay: '1h' });
  for (let release = 0; release < 3; release++) await fails(get(from(repository, 'bad')), 'Transient', /answered 500/);
  assert.equal(broken.requests.length, 1);
  await fails(get(from(repository, 'bad'), { refreshToken: 'now' }), 'Transient', /answered 500/);
  assert.equal(broken.requests.length, 2);
  assert.equal((await get(from(repository, 'good'))).name, 'good');
});
