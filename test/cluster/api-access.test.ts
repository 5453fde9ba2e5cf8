// The server's name leads nowhere, so whatever reaches it has gone through the proxy.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test, type TestContext } from 'node:test';
import { inspect } from 'node:util';
import { render } from '../../lib/helm/render.ts';
import { KubeClient } from '../../lib/kube/client.ts';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { Unreachable } from '../../lib/kube/error.ts';
import { configMaps, namespaces } from '../../lib/kube/types.ts';
import { watchObjects } from '../../lib/kube/watch.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { packChart } from '../support/chart-servers.ts';
import { useCluster } from '../support/cluster.ts';
import { servingKey } from '../support/control-planes.ts';
import { startForwardProxy } from '../support/forward-proxy.ts';

const cluster = useCluster(false);
const password = 'hunter2@/';
const address = { type: namespaces, name: 'kube-system' };

async function through(t: TestContext, scheme: string, where: 'proxy-url' | 'HTTPS_PROXY', given = password) {
  const { server, ca = '', credentials } = cluster.kube.connection;
  const key = servingKey(cluster.sandbox);
  const certificate = scheme === 'https' ? { cert: ca, key } : undefined;
  const proxy = await startForwardProxy(Number(new URL(server).port), { login: `me:${password}`, certificate });
  const url = `${scheme}://me:${encodeURIComponent(given)}@${proxy.host}`;
  const fields = {
    server: 'https://api.invalid:6443',
    'tls-server-name': 'kubernetes',
    'certificate-authority-data': btoa(ca),
    'proxy-url': where === 'proxy-url' ? url : undefined,
  };
  const kubeconfig = join(cluster.sandbox.directory, 'through-proxy');
  const config = {
    'current-context': 'a',
    clusters: [{ name: 'a', cluster: fields }],
    users: [{ name: 'a', user: { token: (await credentials()).token } }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  // The variables do not count beside a proxy-url.
  const env = where === 'HTTPS_PROXY' ? { HTTPS_PROXY: url } : { HTTPS_PROXY: 'socks4://wrong', NO_PROXY: '*' };
  const kube = KubeClient.connect(connectionFromKubeconfig({ kubeconfig }, { env, serviceAccountFolder: '' }));
  t.after(() => (kube.close(), proxy.stop()));
  return { proxy, kube };
}

/** Has Helm read the UID of a namespace. */
async function lookUpWithHelm(kube: KubeClient) {
  const archive = packChart({ 'templates/NOTES.txt': '{{ (lookup "v1" "Namespace" "" "kube-system").metadata.uid }}' });
  const target = { name: 'a', namespace: 'default', storageNamespace: 'default', driver: 'secret' };
  const request = { action: 'install', target, chart: { archive }, values: [], validateValues: true };
  return (await render(request, { kube, settings: parseSettings({}), signal: new AbortController().signal })).info
    .notes;
}

for (const [scheme, where] of [
  ['http', 'HTTPS_PROXY'],
  ['socks5h', 'HTTPS_PROXY'],
  ['https', 'proxy-url'],
  ['socks5', 'proxy-url'],
] as const) {
  test(`helmq keeps one tunnel through ${scheme}:// in ${where}, and Helm goes the same way`, async (t) => {
    const { proxy, kube } = await through(t, scheme, where);
    const uid = (await cluster.kube.getMetadata(address)).uid;
    for (let call = 0; call < 3; call++) assert.equal((await kube.getMetadata(address)).uid, uid);
    assert.deepEqual(proxy.tunnels, ['api.invalid:6443']);
    assert.equal(await lookUpWithHelm(kube), uid);
    assert.ok(proxy.tunnels.length > 1);
  });
}

for (const [scheme, reason] of [
  ['http', /through the proxy 127.0.0.1:\d+: the proxy answered 407$/],
  ['socks5', /through the proxy 127.0.0.1:\d+: .*Authentication failed$/],
] as const) {
  test(`neither quotes the password when a ${scheme} proxy refuses it, or is down`, async (t) => {
    const { proxy, kube } = await through(t, scheme, 'proxy-url', 'wrong-hunter2');
    const failure = (pattern: RegExp) => (error) => {
      assert.match(error.message, pattern);
      assert.doesNotMatch(inspect(error), /hunter2/);
      return true;
    };
    await assert.rejects(kube.get(address), failure(reason));
    await assert.rejects(lookUpWithHelm(kube), failure(/cluster unreachable/));
    proxy.stop();
    await assert.rejects(kube.get(address), failure(/through the proxy .*ECONNREFUSED/));
    await assert.rejects(lookUpWithHelm(kube), failure(/cluster unreachable/));
  });
}

test("a proxy's 404 is no missing object", async (t) => {
  const { proxy, kube } = await through(t, 'http', 'proxy-url');
  proxy.answer = 404;
  await assert.rejects(kube.get(address), Unreachable);
  proxy.answer = 200;
  assert.ok(await kube.get(address));
});

test('the signal ends the wait for a proxy that never answers', async (t) => {
  const { proxy, kube } = await through(t, 'http', 'proxy-url');
  proxy.answer = 'never';
  const stop = new AbortController();
  void once(proxy.server, 'connection').then(() => stop.abort());
  await assert.rejects(kube.scoped({ signal: stop.signal }).get(address), /aborted/);
});

for (const scheme of ['http', 'socks5']) {
  test(`the server's certificate is checked behind a ${scheme} proxy`, async (t) => {
    const { kube } = await through(t, scheme, 'proxy-url');
    const misnamed = KubeClient.connect({ ...kube.connection, tlsServerName: undefined });
    t.after(() => misnamed.close());
    await assert.rejects(misnamed.get(address), /does not match certificate's altnames/);
  });
}

test('the server ends a quiet watch before helmq gives it up', async () => {
  const quiet = { type: configMaps, namespace: 'nothing-here' };
  const [{ metadata }] = await Array.fromAsync(cluster.kube.pages(quiet));
  const events = await Array.fromAsync(
    watchObjects(cluster.kube, quiet, { resourceVersion: metadata.resourceVersion, timeoutSeconds: 1 }),
  );
  assert.deepEqual(
    events.filter(({ type }) => type !== 'BOOKMARK'),
    [],
  );
});
