import assert from 'node:assert/strict';
import { describe, test, type TestContext } from 'node:test';
import { LockLost } from '../../lib/failures/failure.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { retryDelayMs } from '../../lib/kube/transport.ts';
import { configMaps } from '../../lib/kube/types.ts';
import { watchObjects } from '../../lib/kube/watch.ts';
import { type Handler, startServer } from '../support/chart-servers.ts';

const address = { type: configMaps, namespace: 'a', name: 'b' };

async function serving(t: TestContext, handler: Handler) {
  const api = await startServer(handler);
  const kube = KubeClient.connect({ server: api.url, credentials: async () => ({}) });
  t.after(() => (kube.close(), api.stop()));
  return { api, kube };
}

const throttle = (seconds: number) => (_, response) =>
  response.writeHead(429, { 'retry-after': seconds, 'content-type': 'application/json' }).end('Too many requests');

describe('Retry-After', { concurrency: true }, () => {
  test('counts on a 429 or a 5xx, up to a minute', () => {
    const cases: [code: number, header: string | undefined, attempt: number, delay: number | undefined][] = [
      [429, '1', 1, 1000],
      [500, '60', 10, 60_000],
      [503, '61', 1, undefined],
      [409, '1', 1, undefined],
      [503, undefined, 1, undefined],
      [503, 'Tue, 29 Dec 2026 10:00:00 GMT', 1, undefined],
      [429, undefined, 2, 200],
      [429, '-1', 3, undefined],
    ];
    for (const [code, header, attempt, delay] of cases) assert.equal(retryDelayMs(code, header, attempt), delay);
  });

  test('is waited for, and the same write is sent again', async (t) => {
    const times: number[] = [];
    const { kube } = await serving(t, (request, response) =>
      times.push(performance.now()) === 1 ? throttle(1)(request, response) : request.pipe(response),
    );
    assert.deepEqual(await kube.replace(address, { a: 1 }), { a: 1 });
    assert.ok(times.length === 2 && times[1] - times[0] > 990, String(times));
  });

  test('is followed ten times', async (t) => {
    const { api, kube } = await serving(t, throttle(0));
    await assert.rejects(kube.get(address), { code: 429, message: 'Too many requests' });
    assert.equal(api.requests.length, 11);
  });

  test('ends with the signal', async (t) => {
    const { api, kube } = await serving(t, throttle(60));
    await assert.rejects(kube.scoped({ signal: AbortSignal.timeout(1000) }).get(address), /aborted/);
    assert.ok(api.requests.length <= 1);
  });

  test('lets nothing be written once the lock has run out', async (t) => {
    const { api, kube } = await serving(t, throttle(0));
    const beforeWrite = () => {
      if (api.requests.length > 0) throw new LockLost('ran out');
    };
    await assert.rejects(kube.scoped({ beforeWrite }).replace(address, {}), LockLost);
    await kube.get(address).catch(() => {});
    assert.deepEqual(
      api.requests.map(({ method }) => method),
      ['PUT', ...Array(11).fill('GET')],
    );
  });
});

describe('a watch without a bookmark', { concurrency: true }, () => {
  const watch = (kube, timeoutSeconds) =>
    Array.fromAsync(watchObjects(kube, { type: configMaps }, { resourceVersion: '1', timeoutSeconds }));

  test('may stay silent for longer than the server is asked to keep it', async (t) => {
    const { api, kube } = await serving(t, (_, response) => response.end());
    const open = t.mock.method(kube, 'open');
    await watch(kube, undefined);
    const seconds = Number(/timeoutSeconds=(\d+)/.exec(api.requests[0].path)[1]);
    assert.ok(open.mock.calls[0].arguments[0].silenceMs >= (seconds + 10) * 1000);
  });

  test('is dead if the server does not end it', async (t) => {
    const { kube } = await serving(t, (_, response) => response.flushHeaders());
    await assert.rejects(watch(kube, 1), /^Error: cannot reach the API server at \S+: no answer for 3.1s$/);
  });

  test('just ends when a load balancer cuts it', async (t) => {
    const { kube } = await serving(t, (_, response) => {
      response.flushHeaders();
      setTimeout(() => response.destroy(), 3000);
    });
    assert.deepEqual(await watch(kube, 60), []);
  });
});

test('a request to an http:// server goes to its proxy whole', async (t) => {
  const proxy = await startServer((_, response) => response.end('{}'));
  const proxyUrl = `http://me:p%40ss@${proxy.host}`;
  const kube = KubeClient.connect({ server: 'http://api.invalid:8080', proxyUrl, credentials: async () => ({}) });
  t.after(() => (kube.close(), proxy.stop()));
  await kube.replace(address, {});
  const [{ path, headers }] = proxy.requests;
  assert.equal(path, 'http://api.invalid:8080/api/v1/namespaces/a/configmaps/b');
  assert.equal(headers['proxy-authorization'], `Basic ${btoa('me:p@ss')}`);
});
