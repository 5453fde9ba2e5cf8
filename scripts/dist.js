// Builds the self-contained archive for this machine's CPU: `node scripts/dist.js [FOLDER]`.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { cachedPrefix } from '../bin/cache.js';
import { exitWithMessage, runStep, say, SetupError } from '../bin/process.js';
import { install } from '../bin/provide.js';
import { tools } from '../bin/tools.js';
import { root, setUp } from './setup.js';

/** @type {(from: string, to: string) => void} */
const copy = (from, to) => cpSync(realpathSync(from), to);

/**
 * The pinned Node, with the libraries that were installed with it. conda-forge's looks for them in `../lib`.
 * @param {string} libexec
 */
async function addNode(libexec) {
  const prefix = cachedPrefix(`node-${tools.node.version}`);
  const node = join(prefix, 'bin', 'node');
  if (!existsSync(node)) await install('node', prefix);
  copy(node, join(libexec, 'bin', 'node'));
  const linked = execFileSync('ldd', [node], { encoding: 'utf8', env: { PATH: process.env.PATH } });
  for (const [, path = ''] of linked.matchAll(/=> (.+) \(0x/g)) {
    if (path.startsWith(prefix)) copy(path, join(libexec, 'lib', basename(path)));
  }
}

/** @param {string} home */
async function fill(home) {
  const libexec = join(home, 'libexec');
  await addNode(libexec);
  await runStep('node', [join(root, 'bin/layer.js'), process.arch, libexec]);
  await runStep('node', [join(root, 'infra/archive/bundle.ts'), join(home, 'app')]);
  copy(join(root, 'infra/archive/helmq.sh'), join(home, 'bin/helmq'));
  chmodSync(join(home, 'bin/helmq'), 0o755);
  copy(join(root, 'infra/archive/helmq@.service'), join(home, 'helmq@.service'));
  copy(join(root, 'LICENSE'), join(home, 'LICENSE'));
}

async function main() {
  const arch = { x64: 'amd64', arm64: 'arm64' }[String(process.arch)];
  if (process.platform !== 'linux' || !arch) throw new SetupError('the archive is built on Linux, on x86-64 or Arm');
  await setUp([]);
  const folder = resolve(process.argv[2] ?? join(root, 'build'));
  const name = `helmq-linux-${arch}.tar.gz`;
  const stage = mkdtempSync(join(tmpdir(), 'helmq-dist-'));
  try {
    await fill(join(stage, 'helmq'));
    mkdirSync(folder, { recursive: true });
    const forAnyUser = ['--owner=0', '--group=0', '--numeric-owner', '--mode=a+rX,go-w'];
    await runStep('tar', ['-czf', join(folder, name), ...forAnyUser, '--sort=name', '-C', stage, 'helmq']);
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
  const sum = createHash('sha256').update(readFileSync(join(folder, name)));
  writeFileSync(join(folder, `${name}.sha256`), `${sum.digest('hex')}  ${name}\n`);
  say(`built ${join(folder, name)}`);
}

await main().catch(exitWithMessage);
