import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { proxyFromEnvironment } from '../../lib/kube/proxy.ts';

// Nothing is sent to any of these.
const proxy = 'http://proxy.invalid:3128';
const server = 'https://api.example.com';

test('the variable follows the scheme, and upper case wins', () => {
  const cases: [server: string, env: NodeJS.ProcessEnv, expected: string | undefined][] = [
    [server, { HTTPS_PROXY: proxy, https_proxy: 'http://other' }, proxy],
    [server, { HTTPS_PROXY: '', https_proxy: proxy }, proxy],
    [server, { HTTP_PROXY: proxy, ALL_PROXY: proxy }, undefined],
    ['http://api', { http_proxy: proxy, HTTPS_PROXY: 'http://other' }, proxy],
    [server, { HTTPS_PROXY: 'proxy.invalid:3128' }, proxy],
    [server, { HTTPS_PROXY: `${proxy}/\r` }, proxy],
    [server, { HTTPS_PROXY: 'socks5h://me:p^w@proxy.invalid' }, 'socks5://me:p%5Ew@proxy.invalid'],
    [server, { HTTPS_PROXY: proxy, no_proxy: 'example.com' }, undefined],
    [server, { HTTPS_PROXY: proxy, NO_PROXY: 'other', no_proxy: 'example.com' }, proxy],
    [server, { HTTPS_PROXY: 'socks4://unused', NO_PROXY: '*' }, undefined],
  ];
  for (const [server, env, expected] of cases) {
    assert.equal(proxyFromEnvironment(server, env), expected, JSON.stringify(env));
  }
});

test('NO_PROXY is read as Go reads it', () => {
  const cases: [NO_PROXY: string, direct: string[], proxied: string[]][] = [
    ['', ['localhost:6443', '127.0.0.1', '127.9.9.9', '[::1]'], ['Localhost', 'a.localhost', '10.0.0.1']],
    ['a, * ,b', ['api', '10.0.0.1'], []],
    ['Example.com', ['example.com', 'API.example.com:6443'], ['badexample.com', 'example.com.au']],
    ['.example.com', ['api.example.com'], ['example.com']],
    ['*.example.com', ['api.example.com'], ['example.com']],
    ['a:6443, b:443', ['a:6443', 'b'], ['a', 'b:6443']],
    ['10.0.0.0/8,fd00::/8', ['10.2.3.4:6443', '[fd12::1]'], ['11.0.0.1', '[fe00::1]', '10.example.com']],
    ['10.0.0.1,10.0.0.2:6443', ['10.0.0.1:1', '10.0.0.2:6443'], ['10.0.0.2', '110.0.0.1']],
    ['fd00:0::1,[fd00::2]:6443', ['[fd00::1]', '[fd00::2]:6443'], ['[fd00::2]']],
    [',:443,10.0.0.0/99,x/8,0.1,10.*', [], ['api', '10.0.0.1']],
  ];
  for (const [NO_PROXY, direct, proxied] of cases) {
    const isDirect = (host) => !proxyFromEnvironment(`https://${host}`, { HTTPS_PROXY: proxy, NO_PROXY });
    assert.deepEqual([...direct, ...proxied].filter(isDirect), direct, NO_PROXY);
  }
});

test('a wrong proxy is refused by the name of its variable, and not quoted', () => {
  const encode = 'is not a URL: percent-encode the symbols in its user name and password';
  for (const [https_proxy, reason] of [
    ['http://me:hunter2@proxy:port', 'is not a URL'],
    ['socks4://me:hunter2@proxy', 'must start with http://, https:// or socks5://'],
    ['http://me:2024#hunter2@proxy', encode],
    ['http://me:100%hunter2@proxy', encode],
  ]) {
    assert.throws(() => proxyFromEnvironment(server, { https_proxy }), { message: `https_proxy ${reason}` });
  }
});

test("Lambda's kubeconfig ignores the variables, and keeps its proxy-url", () => {
  const proxyOf = (cluster: object) => {
    const text = JSON.stringify({
      'current-context': 'a',
      clusters: [{ name: 'a', cluster: { server, ...cluster } }],
      contexts: [{ name: 'a', context: { cluster: 'a' } }],
    });
    return connectionFromKubeconfig({ text }, { env: { HTTPS_PROXY: 'http://other' }, serviceAccountFolder: '' })
      .proxyUrl;
  };
  assert.deepEqual([proxyOf({}), proxyOf({ 'proxy-url': proxy })], [undefined, proxy]);
});
