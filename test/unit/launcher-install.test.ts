import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { findOnPath } from '../../bin/provide.js';

const os = process.platform;
const arch = process.arch.replace('x64', 'amd64');
const helmArchive = `/get.helm.sh/helm-v4.2.0-${os}-${arch}.tar.gz`;
const kustomizeFolder = '/github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv5.8.1';
const kustomizeArchive = `kustomize_v5.8.1_${os}_${arch}.tar.gz`;
const nodeName = `node-v24.16.0-${os}-${process.arch}`;

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const printing = (line) => `#!/bin/sh\necho ${line}\n`;

// In place of the CLI, so that the launcher is all that is tested.
const cli = `
  import { execFileSync } from 'node:child_process';
  const [command, ...rest] = process.argv.slice(2);
  if (command === 'render') for (const tool of ['helm', 'kustomize']) execFileSync(tool, { stdio: 'inherit' });
  if (command === 'list') console.log(JSON.stringify(rest));
  if (command === 'retry') process.exitCode = 3;
  if (command === 'watch') {
    process.on('SIGTERM', () => process.exit(7));
    setTimeout(() => console.log('outlived the launcher'), 60_000);
    console.error('watching');
  }`;

/** A copy of the launcher, an empty cache, a PATH with none of the tools and a mirror on loopback. */
async function machine(t) {
  const home = mkdtempSync(join(tmpdir(), 'helmq launcher '));
  t.after(() => rmSync(home, { recursive: true, force: true }));
  const write = (path, content) => {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), content, { mode: 0o755 });
  };
  const archive = (member, content) => {
    write(`packing/${member}`, content);
    return execFileSync('tar', ['-czf', '-', '-C', join(home, 'packing'), member]);
  };
  cpSync(join(import.meta.dirname, '../../bin'), join(home, 'bin'), { recursive: true });
  write('package.json', '{"type": "module"}');
  write('dist/lib/cli/main.js', cli);
  mkdirSync(join(home, 'path'));
  for (const program of ['tar', 'gzip']) symlinkSync(findOnPath(program), join(home, 'path', program));

  const helm = archive(`${os}-${arch}/helm`, printing('v4.2.0'));
  const kustomize = archive('kustomize', printing('v5.8.1'));
  const node = archive(`${nodeName}/bin/node`, `#!/bin/sh\nexec '${process.execPath}' "$@"\n`);
  const files = {
    [helmArchive]: helm,
    [`${helmArchive}.sha256`]: sha256(helm),
    [`${kustomizeFolder}/${kustomizeArchive}`]: kustomize,
    [`${kustomizeFolder}/checksums.txt`]: `${sha256(kustomize)}  ${kustomizeArchive}\n`,
    [`/nodejs.org/dist/v24.16.0/${nodeName}.tar.gz`]: node,
    '/nodejs.org/dist/v24.16.0/SHASUMS256.txt': `${sha256(node)}  ${nodeName}.tar.gz\n`,
  };
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    if (typeof files[url] === 'function') files[url](response);
    else response.writeHead(files[url] ? 200 : 404).end(files[url]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());

  const HELMQ_MIRROR = `http://127.0.0.1:${server.address().port}`;
  const env = { PATH: join(home, 'path'), HELMQ_CACHE: join(home, 'cache'), HELMQ_MIRROR };
  function start(args, nodeFlags = []) {
    const child = spawn(process.execPath, [...nodeFlags, join(home, 'bin/helmq.js'), ...args], { env });
    let stderr = '';
    child.stderr.on('data', (chunk) => (stderr += chunk));
    const both = Promise.all([text(child.stdout), once(child, 'close')]);
    return { child, ended: both.then(([stdout, [code]]) => ({ stdout, stderr, code })) };
  }
  const cached = () => readdirSync(join(home, 'cache/tools-v1', `${os}-${process.arch}`));
  return { write, files, requests, start, cached, helmq: (...args) => start(args).ended };
}

const asNode20 = [
  '--import',
  'data:text/javascript,Object.defineProperty(process,"version",{value:"v20.20.2"});delete process.execve',
];

describe('the launcher', { concurrency: 2 }, () => {
  test('downloads each tool once for two processes at once, and not again', async (t) => {
    const { helmq, requests } = await machine(t);
    const runs = await Promise.all([helmq('render'), helmq('render')]);
    assert.deepEqual(
      runs.map(({ stdout }) => stdout),
      ['v4.2.0\nv5.8.1\n', 'v4.2.0\nv5.8.1\n'],
    );
    assert.match(runs[0].stderr + runs[1].stderr, /installing helm 4.2.0/);
    assert.deepEqual(await helmq('render'), { stdout: 'v4.2.0\nv5.8.1\n', stderr: '', code: 0 });
    assert.equal(requests.length, 4);
  });

  test('uses a suitable tool on PATH, and passes over an old one', async (t) => {
    const { helmq, write } = await machine(t);
    write('path/helm', printing('v4.3.1'));
    write('path/kustomize', printing('v4.5.7'));
    assert.equal((await helmq('render')).stdout, 'v4.3.1\nv5.8.1\n');
  });

  test('keeps nothing of a download that is missing or has the wrong checksum', async (t) => {
    const { helmq, files, cached } = await machine(t);
    files[`${helmArchive}.sha256`] = sha256('something else');
    const wrong = await helmq('render');
    assert.match(wrong.stderr, /cannot install helm 4.2.0: .* has the SHA-256 sum \w+, but \w+ is published/);
    delete files[helmArchive];
    const missing = await helmq('render');
    assert.match(missing.stderr, /cannot download http.*helm-v4.2.0.*: HTTP 404/);
    assert.deepEqual([wrong.code, missing.code, cached()], [1, 1, []]);
  });

  test('recovers from being killed in the middle of an install', async (t) => {
    const { helmq, start, files, cached } = await machine(t);
    const whole = files[helmArchive];
    const { child, ended } = start(['render']);
    files[helmArchive] = (response) => response.write(whole.subarray(0, 20), () => child.kill('SIGKILL'));
    await ended;
    const [abandoned] = cached().filter((name) => name.startsWith('helm'));
    assert.match(abandoned, /^helm-4\.2\.0\./);
    files[helmArchive] = whole;
    assert.equal((await helmq('render')).stdout, 'v4.2.0\nv5.8.1\n');
    assert.equal(cached().includes(abandoned), false);
  });

  test('prefers conda, asks it for conda-forge alone, and downloads what it lacks', async (t) => {
    const { helmq, write, requests } = await machine(t);
    write('path/mamba', '#!/bin/sh\necho "$@"\nexit 4\n');
    const { stdout, stderr, code } = await helmq('render');
    assert.match(stderr, /--override-channels --channel conda-forge kubernetes-helm=4.2.0\n.*mamba ended with code 4/);
    assert.deepEqual([stdout, code, requests.length], ['v4.2.0\nv5.8.1\n', 0, 4]);
  });

  test('installs Node when its own is too old, and passes on arguments, exit codes and signals', async (t) => {
    const { start, requests } = await machine(t);
    assert.equal((await start(['list', 'a b', '$HOME'], asNode20).ended).stdout, '["a b","$HOME"]\n');
    assert.equal((await start(['retry'], asNode20).ended).code, 3);
    assert.equal(requests.length, 2);
    for (const [signal, code] of Object.entries({ SIGTERM: 7, SIGKILL: null })) {
      const { child, ended } = start(['watch'], asNode20);
      await once(child.stderr, 'data');
      child.kill(signal);
      assert.deepEqual(await ended, { stdout: '', stderr: 'watching\n', code });
    }
  });
});
