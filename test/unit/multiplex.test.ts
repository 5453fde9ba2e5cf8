import assert from 'node:assert/strict';
import { once } from 'node:events';
import { constants, createSecureServer } from 'node:http2';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { KubeClient } from '../../lib/kube/client.ts';
import { Unreachable } from '../../lib/kube/error.ts';
import { configMaps } from '../../lib/kube/types.ts';
import { startServer } from '../support/chart-servers.ts';
import { certificate } from '../support/sources.ts';

function clientOf(t, server, ca) {
  const kube = KubeClient.connect({ server, ca, isMultiplexed: true, isDistant: true, credentials: async () => ({}) });
  t.after(() => kube.close());
  return kube;
}

async function overHttp2(t, handler) {
  const tls = await certificate(t);
  const server = createSecureServer({ ...tls, settings: { maxConcurrentStreams: 100 } }, handler);
  const sessions = [];
  server.on('session', (session) => sessions.push(session));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => (server.close(), sessions.forEach((session) => session.destroy())));
  const url = `https://127.0.0.1:${server.address().port}`;
  return { sessions, url, kube: clientOf(t, url, tls.cert) };
}

const get = (kube, path, more = {}) => kube.open({ method: 'GET', path, ...more });

test('more watches than one connection allows take one more, and all are answered', async (t) => {
  const { kube, sessions } = await overHttp2(t, (_, response) => response.write('event'));
  const answers = await Promise.all(Array.from({ length: 150 }, () => get(kube, '/watch')));
  assert.deepEqual([answers.filter(({ statusCode }) => statusCode === 200).length, sessions.length], [150, 2]);
});

test('an answer that is cut, silent or aborted is an error, and the next read works', async (t) => {
  const { kube, sessions } = await overHttp2(t, ({ url, stream }, response) => {
    if (url === '/ok') response.end('fine');
    else if (url !== '/silent') response.write('half');
    if (url === '/reset') setImmediate(() => stream.close(constants.NGHTTP2_INTERNAL_ERROR));
  });
  await assert.rejects(get(kube, '/reset').then(text), /NGHTTP2_INTERNAL_ERROR/);
  await assert.rejects(get(kube, '/silent', { silenceMs: 50 }), /no answer for 0\.05s/);
  const stop = new AbortController();
  const aborted = assert.rejects(text(await get(kube, '/watch', { signal: stop.signal })), { name: 'AbortError' });
  stop.abort();
  await aborted;
  // A watch must end with its connection, and it does not matter how.
  const ended = text(await get(kube, '/watch')).catch(() => {});
  sessions.at(-1).destroy();
  await ended;
  assert.equal(await text(await get(kube, '/ok')), 'fine');
});

test('a server that is not trusted is unreachable', async (t) => {
  const { url } = await overHttp2(t, (_, response) => response.end());
  await assert.rejects(
    get(clientOf(t, url, undefined), '/'),
    (error) => error instanceof Unreachable && /certificate/.test(error.message),
  );
});

test('a server without HTTP/2 is read over HTTP/1, and its lists are asked for compressed', async (t) => {
  const tls = await certificate(t);
  const page = gzipSync(JSON.stringify({ items: ['one'], metadata: {} }));
  const api = await startServer(
    (_, response) => response.writeHead(200, { 'content-encoding': 'gzip' }).end(page),
    tls,
  );
  t.after(() => api.stop());
  const kube = clientOf(t, api.url, tls.cert);
  const lists = await Promise.all([1, 2].map(() => kube.list({ type: configMaps })));
  assert.deepEqual([lists, api.requests[0].headers['accept-encoding']], [[['one'], ['one']], 'gzip']);
});
