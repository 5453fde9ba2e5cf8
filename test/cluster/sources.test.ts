import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { KubeClient } from '../../lib/kube/client.ts';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { configMaps, namespaces } from '../../lib/kube/types.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { pruneSourceStates } from '../../lib/sources/sources.ts';
import { basic, chartYaml, packChart, startRepository } from '../support/chart-servers.ts';
import { fails, inline, openSources, stopping } from '../support/sources.ts';
import { borrowSandbox } from '../support/control-planes.ts';

const sandbox = await borrowSandbox();
const kube = KubeClient.connect(connectionFromKubeconfig({ kubeconfig: sandbox.kubeconfig }));
after(async () => {
  kube.close();
  await sandbox.stop();
});

const minute = 60_000;
const chartOf = (name, version = '0.1.0') => packChart({ 'Chart.yaml': chartYaml(name, version) });

let count = 0;

/** A repository, a namespace for what is known of it, and a clock that only the test moves. */
async function setUp(t, serverOptions = {}) {
  const systemNamespace = `sources-${++count}`;
  await kube.create({ type: namespaces }, { metadata: { name: systemNamespace } });
  const repository = await stopping(t, startRepository(serverOptions));
  for (const name of ['a', 'b']) repository.add(chartOf(name));
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  return {
    repository,
    settings: parseSettings({ systemNamespace }),
    /** Shares nothing with the others but the cluster, like one more Lambda instance. */
    worker: (options = {}) => openSources({ systemNamespace, ...options }, { kube }),
    chart: (name = 'a', access = {}) => ({ type: 'repository', url: repository.url, chart: name, access }) as const,
    stored: () =>
      kube.list({ type: configMaps, namespace: systemNamespace }, { labelSelector: 'helmq.dev/kind=source' }),
  };
}

test('a polled source is asked once per interval, whatever the number of releases and workers', async (t) => {
  const { repository, worker, chart } = await setUp(t);
  const polled = { pollMs: minute };
  const many = (name, more = {}) =>
    Promise.all(Array.from({ length: 6 }, () => worker().resolve(chart(name), { ...polled, ...more })));
  const first = await worker().resolve(chart('a'), polled);
  await worker().resolve(chart('b'), polled);
  assert.equal(first.nextPollAt, Date.now() + minute);
  repository.requests.length = 0;
  assert.deepEqual(new Set((await many('a')).map(({ id }) => id)), new Set([first.id]));
  assert.equal(repository.requests.length, 0);

  t.mock.timers.tick(minute);
  await many('a');
  await many('b');
  assert.equal(repository.requests.length, 1);

  repository.add(chartOf('a', '0.2.0'));
  assert.equal((await worker().resolve(chart('a'), polled)).version, '0.1.0');
  assert.equal((await worker().resolve(chart('a'), { ...polled, refreshToken: 'now' })).version, '0.2.0');
  await many('a', { refreshToken: 'now' });
  assert.equal((await worker().get(chart('a'), polled)).version, '0.2.0');
  assert.deepEqual(
    repository.requests.map(({ path }) => path),
    ['/index.yaml', '/index.yaml', '/charts/a-0.2.0.tgz'],
  );
});

test('a dead repository is probed by one worker, and the others take its cause at once', async (t) => {
  const { repository, worker, chart } = await setUp(t);
  const timedOut = /index.yaml timed out: it sent nothing for 0.5s/;
  repository.intercept = () => t.mock.timers.tick(500);
  const cause = await fails(worker({ firstByteTimeout: '500ms' }).resolve(chart()), 'Transient', timedOut);
  t.mock.timers.tick(1900);
  assert.equal(await fails(worker().resolve(chart('b')), 'Transient', timedOut), cause);
  assert.equal(repository.requests.length, 1);

  // The probe hangs until the other five have their answer.
  t.mock.timers.tick(100);
  const probe = new Promise<{ destroy(): void }>(
    (resolve) => (repository.intercept = (request) => resolve(request.socket)),
  );
  const causes: string[] = [];
  const attempt = async () => {
    if (causes.push(await fails(worker().resolve(chart()), 'Transient', /./)) === 5) (await probe).destroy();
  };
  await Promise.all(Array.from({ length: 6 }, attempt));
  assert.deepEqual(causes.slice(0, 5), Array(5).fill(cause));
  assert.equal(repository.requests.length, 2);

  repository.intercept = (_request, response) => response.writeHead(503).end();
  await fails(worker().resolve(chart()), 'Transient', /socket hang up/);
  for (let again = 0; again < 2; again++)
    await fails(worker().resolve(chart(), { refreshToken: '1' }), 'Transient', /503/);
  assert.equal(repository.requests.length, 3);

  repository.intercept = undefined;
  await worker().resolve(chart(), { refreshToken: '2' });
  assert.equal((await worker().get(chart('b'))).name, 'b');
});

test('a probe whose worker died is taken over', async (t) => {
  const { repository, worker, chart, settings } = await setUp(t);
  repository.intercept = (_request, response) => response.writeHead(500).end();
  await fails(worker().resolve(chart()), 'Transient', /500/);
  t.mock.timers.tick(minute);
  const life = new AbortController();
  repository.intercept = () => life.abort();
  await assert.rejects(worker().resolve(chart(), {}, life.signal), { name: 'AbortError' });
  repository.intercept = undefined;
  await fails(worker().resolve(chart()), 'Transient', /500/);
  t.mock.timers.tick(settings.downloadTimeout);
  assert.equal((await worker().resolve(chart())).version, '0.1.0');
});

test('a healthy source costs one read, and a local one nothing', async (t) => {
  const { worker, chart } = await setUp(t);
  await worker().resolve(chart(), { pollMs: minute });
  const { mock } = t.mock.method(KubeClient.prototype, 'open');
  await worker().get(inline({}));
  await worker().resolve(chart());
  await worker().resolve(chart(), { pollMs: minute });
  const ours = mock.calls.map((call) => call.arguments[0]).filter(({ path }) => path.includes('/configmaps'));
  assert.deepEqual(
    ours.map(({ method }) => method),
    ['GET', 'GET'],
  );
});

test('what is stored holds no secret, serves only the same credentials, and is pruned after a week', async (t) => {
  const { repository, worker, chart, stored, settings } = await setUp(t, { authorization: basic('me', 'hunter2') });
  repository.add(chartOf('a'), { urls: ['charts/a-0.1.0.tgz?signature=hunter2'] });
  const polled = { pollMs: minute, refreshToken: 'hunter2' };
  assert.equal((await worker().get(chart('a', { username: 'me', password: 'hunter2' }), polled)).name, 'a');
  await fails(worker().resolve(chart(), polled), 'Permanent', /401/);
  t.mock.timers.tick(24 * 60 * minute);
  await worker().resolve({ ...chart(), url: `http://me:hunter2@${repository.host}?key=hunter2` }, polled);
  assert.doesNotMatch(JSON.stringify(await stored()), /hunter2/);
  assert.equal((await stored()).length, 2);

  t.mock.timers.tick(6.5 * 24 * 60 * minute);
  assert.equal(await pruneSourceStates(kube, settings, Date.now()), 1);
  const [left] = await stored();
  await kube.patch({ type: configMaps, ...left!.metadata }, 'merge', { data: { state: '{garbled' } });
  assert.equal(
    (await worker().resolve({ ...chart(), url: `http://me:hunter2@${repository.host}?key=hunter2` }, polled)).version,
    '0.1.0',
  );
});
