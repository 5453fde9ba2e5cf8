// Each case is a folder of files and a KUBECONFIG. The real kubectl says what they mean.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after, describe, test } from 'node:test';
import { rootCertificates } from 'node:tls';
import { inspect, promisify } from 'node:util';
import { stringify } from 'yaml';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import { kubeconfigOf } from '../support/gate.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';

interface Case {
  files: Record<string, string | Buffer | object>;
  /** Paths within the folder. The default is every file, in order, and null leaves the variable unset. */
  KUBECONFIG?: string | null;
  kubeconfig?: string;
  context?: string;
  env?: Record<string, string>;
}

const root = mkdtempSync(join(tmpdir(), 'helmq-kubeconfig-'));
after(() => rmSync(root, { recursive: true }));

const secret = 'hunter2';
const pem = (label) => `-----BEGIN ${label}-----\nAAAA\n-----END ${label}-----\n`;
const base64 = (text) => Buffer.from(text).toString('base64');
// Nothing is ever sent to these.
const serverOf = (label) => `https://127.0.0.1:1/${label}`;

/** A whole kubeconfig. Its entries are called `name`, and their values tell which `label` they came from. */
function config(label, { name = label, cluster = {}, user = { token: `${secret}-${label}` }, context = {} } = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server: serverOf(label), ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, ...context } }],
  };
}
const [a, b] = [config('a'), config('b')];
const withUser = (user) => config('a', { user });
const exec = (command, more = {}) => ({
  exec: { apiVersion: 'client.authentication.k8s.io/v1beta1', command, ...more },
});

function setUp({ files, KUBECONFIG = Object.keys(files).join(':'), kubeconfig, context, env: more }: Case) {
  const folder = mkdtempSync(join(root, 'case-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    const isText = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(join(folder, name), isText ? content : stringify(content), { mode: 0o700 });
  }
  const inFolder = (list) => list?.replace(/[^:]+/g, (name) => join(folder, name));
  const env = { PATH: process.env.PATH, HOME: folder, KUBECONFIG: inFolder(KUBECONFIG), ...more };
  const choice = { kubeconfig: inFolder(kubeconfig), context };
  const connect = () => connectionFromKubeconfig(choice, { env, serviceAccountFolder: join(folder, 'pod') });
  return {
    folder,
    connect,
    async helmq() {
      const { credentials, ...connection } = connect();
      return { ...connection, ...(await credentials()) };
    },
    env,
    async kubectl(...args) {
      const flags = Object.entries(choice).flatMap(([flag, value]) => (value ? `--${flag}=${value}` : []));
      return (await promisify(execFile)('kubectl', ['config', ...args, ...flags], { env })).stdout;
    },
  };
}

const view = ['view', '--minify', '--raw', '--flatten', '--output=json'];

function connectionIn(viewed: string) {
  const { clusters, users, contexts } = JSON.parse(viewed);
  const [{ cluster }, { user = {} } = {}, { context }] = [clusters[0], users?.[0], contexts[0]];
  const decoded = (data) => data && Buffer.from(data, 'base64').toString();
  return {
    server: cluster.server,
    ca: decoded(cluster['certificate-authority-data']),
    skipTlsVerify: cluster['insecure-skip-tls-verify'] ?? false,
    tlsServerName: cluster['tls-server-name'],
    proxyUrl: cluster['proxy-url'],
    namespace: context.namespace,
    token: user.token,
    cert: decoded(user['client-certificate-data']),
    key: decoded(user['client-key-data']),
    impersonate: user.as,
  };
}

const defined = (object) => JSON.parse(JSON.stringify(object));

/** The message must match, and no part of the error may hold a secret. */
function refusal(pattern: RegExp) {
  return (error) => {
    assert.match(error.message, pattern);
    assert.doesNotMatch(inspect(error), new RegExp(`${secret}|${base64(secret).slice(0, 8)}`));
    return true;
  };
}

describe('helmq connects as kubectl does', { concurrency: 2 }, () => {
  const rich = {
    name: 'a',
    cluster: { 'tls-server-name': 'api', 'insecure-skip-tls-verify': true, 'proxy-url': 'http://127.0.0.1:1' },
    user: { token: secret, as: 'admin' },
    context: { namespace: 'apps' },
  };
  const { clusters, users, contexts } = config('a', {
    cluster: { 'certificate-authority': 'ca.pem' },
    user: { 'client-certificate': './tls/cert.pem', 'client-key': '../key.pem' },
  });
  // The label of the cluster that must win, and the case.
  const cases: Record<string, [string, Case]> = {
    'the first current-context wins': ['a', { files: { a, b } }],
    'in either order': ['b', { files: { b, a } }],
    'an empty current-context does not count': ['b', { files: { a: { ...a, 'current-context': '' }, b } }],
    'the current context may be in a later file': ['b', { files: { a: { ...a, 'current-context': 'b' }, b } }],
    'the first of two equal names wins whole': ['a', { files: { a, b: config('b', rich) } }],
    'with all of its fields': ['b', { files: { b: config('b', rich), a } }],
    'even if it is empty': ['a', { files: { first: { users: [{ name: 'a', user: {} }] }, a } }],
    'a file may be named twice': ['a', { files: { a }, KUBECONFIG: 'a:a' }],
    'missing files and empty entries are passed over': ['b', { files: { a, b }, KUBECONFIG: ':gone::b:no/file:a:' }],
    'so are files with nothing in them': [
      'a',
      { files: { empty: '', blank: '\n', comment: '# none\n', nulls: 'clusters: null\nusers:\ncontexts: []\n', a } },
    ],
    'unfinished entries that are not used do no harm': [
      'a',
      { files: { first: { clusters: [{ name: 'x', cluster: {} }, null], contexts: [{ name: 'x' }] }, a } },
    ],
    'a context may use the cluster and the user of other files': [
      'b',
      { files: { c: config('c', { context: { cluster: 'b', user: 'a' } }), a, b } },
    ],
    'a context may have no user': ['a', { files: { a: config('a', { context: { user: '' } }) } }],
    'paths start at the file that holds them': [
      'a',
      {
        KUBECONFIG: 'main:x/clusters:y/users',
        files: {
          main: { 'current-context': 'a', contexts },
          'ca.pem': pem('WRONG'),
          'x/clusters': { clusters },
          'x/ca.pem': pem('CA'),
          'y/users': { users },
          'y/tls/cert.pem': pem('CERTIFICATE'),
          'key.pem': pem('KEY'),
        },
      },
    ],
    'certificates may be inline': [
      'a',
      {
        files: {
          a: config('a', {
            cluster: { 'certificate-authority-data': base64(pem('CA')) },
            user: { 'client-certificate-data': base64(pem('CERTIFICATE')), 'client-key-data': base64(pem('KEY')) },
          }),
        },
      },
    ],
    '--context chooses among all files': ['b', { files: { a, b }, context: 'b' }],
    '--kubeconfig hides KUBECONFIG': ['b', { files: { a, b }, kubeconfig: 'b' }],
    'KUBECONFIG hides ~/.kube/config': ['b', { files: { '.kube/config': a, b }, KUBECONFIG: 'b' }],
    'unless it is empty': ['a', { files: { '.kube/config': a }, KUBECONFIG: '' }],
    'or not set': ['a', { files: { '.kube/config': a }, KUBECONFIG: null }],
    'CRLF, a BOM and comments': [
      'a',
      { files: { a: `\uFEFF# mine\n---\n${stringify(a)}`.replaceAll('\n', ' # note\r\n') } },
    ],
    'JSON with tabs': ['a', { files: { a: JSON.stringify(a, undefined, '\t') } }],
    'only the first document counts': ['a', { files: { a: `${stringify(a)}---\n${stringify(b)}` } }],
    'of two files joined by cat, the last keys count': ['b', { files: { a: stringify(a) + stringify(b) } }],
  };
  for (const [name, [label, given]] of Object.entries(cases)) {
    test(name, async () => {
      const { helmq, kubectl } = setUp(given);
      const ours = await helmq();
      assert.equal(ours.server, serverOf(label));
      assert.deepEqual(defined(ours), defined(connectionIn(await kubectl(...view))));
    });
  }
});

describe('helmq refuses what kubectl refuses', { concurrency: 2 }, () => {
  const cases: Record<string, [RegExp, Case]> = {
    'only missing files, with no fall back to ~/.kube/config': [
      /^no kubeconfig found: no file of KUBECONFIG=\S+\/gone:\S+\/lost exists$/,
      { files: { '.kube/config': a }, KUBECONFIG: 'gone:lost' },
    ],
    'no file at all': [/^no kubeconfig found: set KUBECONFIG/, { files: {}, KUBECONFIG: null }],
    'a missing --kubeconfig': [/kubeconfig \S+\/gone: no such file$/, { files: { a }, kubeconfig: 'gone' }],
    'a list in --kubeconfig': [/--kubeconfig takes one file/, { files: { a, b }, kubeconfig: 'a:b' }],
    'no current-context': [/no current-context in the kubeconfig \S+\/empty/, { files: { empty: '' } }],
    'a first current-context that is nowhere': [
      /no context "old" in the kubeconfig \S+\/a or the kubeconfig \S+\/b$/,
      { files: { a: { 'current-context': 'old' }, b } },
    ],
    'an unknown --context': [/no context "c" in/, { files: { a, b }, context: 'c' }],
    'an unknown cluster': [/no cluster "a" in/, { files: { a: { ...a, clusters: [] } } }],
    'an unknown user': [/no user "a" in/, { files: { a: { ...a, users: [] } } }],
    'equal names in one file': [
      /\/a: two users are named "a"$/,
      { files: { a: { ...a, users: [...a.users, ...a.users] } } },
    ],
    'a folder': [/\/x: illegal operation on a directory$/, { files: { a, 'x/y': '' }, KUBECONFIG: 'a:x' }],
    'broken YAML in a later file': [/kubeconfig \S+\/b: line \d: /, { files: { a, b: `token: ${secret}\n  x: [` } }],
    'a bare token': [/\/b: it is not a YAML or JSON map$/, { files: { a, b: secret } }],
    'another kind of object': [/\/b: kind: expected Config$/, { files: { a, b: { apiVersion: 'v1', kind: 'Pod' } } }],
    'a wrong type': [/\/a: users\[0\]\.user\.token: expected string/, { files: { a: withUser({ token: [secret] }) } }],
    'a key where its path belongs': [
      /^cannot read the client-key of user "a" in the kubeconfig \S+\/a: no such file/,
      { files: { a: withUser({ 'client-certificate-data': base64(pem('CERTIFICATE')), 'client-key': secret }) } },
    ],
    'a certificate that is not in base64': [
      /^the certificate-authority-data of cluster "a" in .* is not PEM in base64$/,
      { files: { a: config('a', { cluster: { 'certificate-authority-data': pem('CA') } }) } },
    ],
    'a certificate given twice': [
      /has both certificate-authority and certificate-authority-data/,
      {
        files: { a: config('a', { cluster: { 'certificate-authority': 'a', 'certificate-authority-data': 'AAAA' } }) },
      },
    ],
    'content in KUBECONFIG': [/^KUBECONFIG must be a path/, { files: {}, env: { KUBECONFIG: stringify(a) } }],
    'as JSON': [/^KUBECONFIG must be a path/, { files: {}, env: { KUBECONFIG: JSON.stringify(a) } }],
    'or in base64': [/^KUBECONFIG must be a path/, { files: {}, env: { KUBECONFIG: base64(stringify(a)) } }],
  };
  for (const [name, [pattern, given]] of Object.entries(cases)) {
    test(name, async () => {
      const { helmq, kubectl } = setUp(given);
      await assert.rejects(helmq(), refusal(pattern));
      await assert.rejects(kubectl(...view), { code: 1 });
    });
  }
});

// `kubectl config` neither reads a tokenFile nor runs a plugin, so it cannot judge the rest.
describe('credentials', () => {
  const plugin = `#!/bin/sh\necho '{"status": {"token": "'"$1$SUFFIX"'"}}'\n`;
  const tokens: Record<string, [string | undefined, Case['files']]> = {
    'a tokenFile is beside its kubeconfig': ['one', { 'x/a': withUser({ tokenFile: 't' }), 'x/t': '\uFEFFone\r\n' }],
    'a tokenFile wins over a token': ['one', { 'x/a': withUser({ token: 'two', tokenFile: 't' }), 'x/t': 'one' }],
    'the token stands in for a missing tokenFile': ['two', { 'x/a': withUser({ token: 'two', tokenFile: 't' }) }],
    'a command with a slash is beside its kubeconfig': [
      'one!',
      {
        'x/a': withUser(exec('bin/login', { args: ['one'], env: [{ name: 'SUFFIX', value: '!' }] })),
        'x/bin/login': plugin,
      },
    ],
    'a command without one is on PATH': [
      'one',
      { 'x/a': withUser(exec('echo', { args: ['{"status": {"token": "one"}}'], env: null })), 'x/echo': plugin },
    ],
    'no plugin runs for a user with a token': ['two', { 'x/a': withUser({ token: 'two', ...exec('false') }) }],
    'an OIDC token is used while it is valid': [
      'e30.eyJleHAiOjk5OTk5OTk5OTl9.x',
      {
        'x/a': withUser({
          'auth-provider': { name: 'oidc', config: { 'id-token': 'e30.eyJleHAiOjk5OTk5OTk5OTl9.x' } },
        }),
      },
    ],
    'none go over plain HTTP': [undefined, { 'x/a': config('a', { cluster: { server: 'http://127.0.0.1:1' } }) }],
  };
  for (const [name, [token, files]] of Object.entries(tokens)) {
    test(name, async () => assert.equal((await setUp({ files, KUBECONFIG: 'x/a' }).helmq()).token, token));
  }

  test('a tokenFile is read again, and the last token outlasts a gap', async (t) => {
    t.mock.timers.enable({ apis: ['Date'] });
    const { folder, connect } = setUp({ files: { a: withUser({ tokenFile: 't' }), t: 'one' }, KUBECONFIG: 'a' });
    const { credentials } = connect();
    const tokenAfter = async (change: (path: string) => void) => {
      change(join(folder, 't'));
      t.mock.timers.tick(10_000);
      return (await credentials()).token;
    };
    assert.equal((await credentials()).token, 'one');
    assert.equal(await tokenAfter((path) => writeFileSync(path, 'two')), 'two');
    assert.equal(await tokenAfter((path) => writeFileSync(path, '')), 'two');
    assert.equal(await tokenAfter(rmSync), 'two');
    assert.equal(await tokenAfter((path) => writeFileSync(path, 'three')), 'three');
  });
});

describe('a plugin gets the KUBERNETES_EXEC_INFO that kubectl gives it', () => {
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a', n: [1] } }];
  const rich = {
    'tls-server-name': 'api',
    'proxy-url': 'socks5://127.0.0.1:1',
    'disable-compression': true,
    extensions,
  };
  const v1 = { apiVersion: 'client.authentication.k8s.io/v1', interactiveMode: 'IfAvailable' };
  const cases: Record<string, [more: object, cluster: object]> = {
    'without the cluster': [{ env: [{ name: 'KUBERNETES_EXEC_INFO', value: 'stale' }] }, rich],
    'with a plain cluster': [{ provideClusterInfo: true }, { 'insecure-skip-tls-verify': true }],
    'with every field': [
      { ...v1, provideClusterInfo: true },
      { ...rich, 'certificate-authority': 'ca.pem' },
    ],
  };
  for (const [name, [more, cluster]] of Object.entries(cases)) {
    test(name, async () => {
      // The plugin fails, so no request follows.
      const login = '#!/bin/sh\nprintf %s "$KUBERNETES_EXEC_INFO" > "$0.info"\nfalse\n';
      const files = { a: config('a', { cluster, user: exec('./login', more) }), login, 'ca.pem': rootCertificates[0] };
      const { folder, env, helmq } = setUp({ files, KUBECONFIG: 'a' });
      const infoAfter = async (attempt: Promise<unknown>) => {
        await assert.rejects(attempt, /exec/);
        const info = JSON.parse(readFileSync(join(folder, 'login.info'), 'utf8'));
        rmSync(join(folder, 'login.info'));
        return info;
      };
      const expected = await infoAfter(promisify(execFile)('kubectl', ['get', '--raw=/'], { env }));
      assert.deepEqual(await infoAfter(helmq()), expected);
    });
  }
});

describe('a fault names its cause and its file, and no secret', () => {
  const withCluster = (cluster) => config('a', { cluster });
  const faults: [RegExp, Case['files']][] = [
    [
      /^cannot read the tokenFile of user "a" in the kubeconfig \S+\/a: no such/,
      { a: withUser({ tokenFile: secret }) },
    ],
    [/^the tokenFile of user "a" in .* is empty$/, { a: withUser({ tokenFile: 't' }), t: '\n' }],
    [/^the exec plugin of .* failed: its answer is not JSON$/, { a: withUser(exec('echo', { args: [secret] })) }],
    [/^the exec plugin of .* failed: log in$/, { a: withUser(exec('sh', { args: ['-c', 'echo log in >&2; false'] })) }],
    [/^the exec plugin of .* failed: spawn \S+\/gone ENOENT$/, { a: withUser(exec('./gone', { args: [secret] })) }],
    [/has a client certificate, but no client-key$/, { a: withUser({ 'client-certificate-data': base64(pem('C')) }) }],
    [/^cluster "a" in .* has no server$/, { a: withCluster({ server: '' }) }],
    [/^the server of cluster "a" in .* is not an https/, { a: withCluster({ server: `me:${secret}@127.0.0.1:1` }) }],
    [/^the proxy-url of .* is not a URL$/, { a: withCluster({ 'proxy-url': `http://me:${secret}@127.0.0.1:port` }) }],
    [/\/a: not UTF-8 text: save it as UTF-8$/, { a: Buffer.from(`\uFEFF${stringify(a)}`, 'utf16le') }],
  ];
  for (const [pattern, files] of faults) {
    test(pattern.source, () => assert.rejects(setUp({ files, KUBECONFIG: 'a' }).helmq(), refusal(pattern)));
  }
});

describe('in a Pod', () => {
  const inPod = (given: Partial<Case>, host = '127.0.0.1') =>
    setUp({
      files: { a, empty: '', 'pod/token': 'own', 'pod/ca.crt': pem('CA'), 'pod/namespace': 'apps\n' },
      env: { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: '1' },
      KUBECONFIG: null,
      ...given,
    }).helmq();

  test('the ServiceAccount is used when no file chooses a context', async () => {
    const own = { server: 'https://127.0.0.1:1', ca: pem('CA'), skipTlsVerify: false, namespace: 'apps', token: 'own' };
    for (const KUBECONFIG of [null, 'gone', 'empty']) assert.deepEqual(defined(await inPod({ KUBECONFIG })), own);
    assert.equal((await inPod({}, '::1')).server, 'https://[::1]:1');
  });

  test('the proxy variables do not count, with the ServiceAccount or with a file', async () => {
    const HTTPS_PROXY = 'http://127.0.0.1:1';
    const env = { HTTPS_PROXY, KUBERNETES_SERVICE_HOST: 'api.invalid', KUBERNETES_SERVICE_PORT: '1' };
    const files = { a: config('a', { cluster: { server: 'https://api.invalid' } }) };
    assert.equal((await inPod({ env })).proxyUrl, undefined);
    assert.equal((await setUp({ files, env }).helmq()).proxyUrl, undefined);
    assert.equal((await setUp({ files, env: { HTTPS_PROXY } }).helmq()).proxyUrl, HTTPS_PROXY);
  });

  test('and not in place of a file or a context that was asked for', async () => {
    assert.equal((await inPod({ KUBECONFIG: 'a' })).server, serverOf('a'));
    await assert.rejects(inPod({ context: 'a' }), /no kubeconfig found/);
    await assert.rejects(inPod({ kubeconfig: 'empty' }), /no current-context/);
  });
});

test('a kubeconfig given as text is the only one', async () => {
  const env = { KUBECONFIG: join(setUp({ files: { a } }).folder, 'a') };
  const connection = connectionFromKubeconfig({ text: stringify(b) }, { env, serviceAccountFolder: root });
  assert.equal(connection.server, serverOf('b'));
  assert.equal((await connection.credentials()).token, `${secret}-b`);
});

test('a rewritten kubeconfig gives new credentials and a new authority, but never another cluster', async (t) => {
  t.mock.timers.enable({ apis: ['Date'] });
  const folder = scratchFolder();
  const entry = (name: string, server = 'https://127.0.0.1:1') => ({ server, ca: `-----BEGIN ${name}`, token: name });
  const write = (text: string) => join(writeFiles(folder, { config: text }), 'config');
  const connection = connectionFromKubeconfig({ kubeconfig: write(kubeconfigOf({ own: entry('first') })) });
  const after = async (text: string) => {
    write(text);
    t.mock.timers.tick(10_000);
    return `${(await connection.credentials()).token} ${connection.ca}`;
  };
  const seen = [
    await after(kubeconfigOf({ other: entry('other'), own: entry('second') })),
    await after('clusters: ['),
    await after(kubeconfigOf({ own: entry('moved', 'https://127.0.0.1:2') })),
  ];
  assert.deepEqual(seen, Array(3).fill('second -----BEGIN second'));
});
