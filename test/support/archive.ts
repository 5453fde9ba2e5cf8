// The archive of `npm run dist`, and a root folder that holds nothing else.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { startProgram } from './helmq-process.ts';

export const checkout = join(import.meta.dirname, '../..');
export const archiveName = `helmq-linux-${process.arch.replace('x64', 'amd64')}.tar.gz`;

/** Builds it in `folder/build`, and unpacks it as `folder/helmq`. */
export function buildArchive(folder: string) {
  chmodSync(folder, 0o755);
  execFileSync(process.execPath, [join(checkout, 'scripts/dist.js'), join(folder, 'build')]);
  execFileSync('tar', ['-xzf', join(folder, 'build', archiveName), '-C', folder]);
  return join(folder, 'helmq');
}

/** The least that the Dockerfile asks of a base: this machine's glibc, /bin/sh and /bin/cat. */
export function makeBase(root: string, home: string) {
  const linked = execFileSync('ldd', ['/bin/sh', '/bin/cat', join(home, 'libexec/bin/node')], { encoding: 'utf8' });
  const libraries = [...linked.matchAll(/\s(\/\S+) \(0x/g)]
    .map(([, path]) => path)
    .filter((path) => !path.startsWith(home));
  for (const path of ['/bin/sh', '/bin/cat', ...libraries]) cpSync(realpathSync(path), join(root, path));
  for (const name of ['tmp', 'proc', 'dev', 'opt', 'var', 'etc']) mkdirSync(join(root, name));
  chmodSync(join(root, 'tmp'), 0o1777);
  return root;
}

/** The process below `pid` that is helmq's Node. */
export function nodeBelow(pid: number): number | undefined {
  if (readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('app/main.mjs')) return pid;
  const children = readdirSync(`/proc/${pid}/task`).map((task) => readFileSync(`/proc/${pid}/task/${task}/children`));
  return children.join(' ').split(' ').filter(Boolean).map(Number).map(nodeBelow).find(Boolean);
}

/** Starts a program that starts helmq, and sends its signals to helmq itself. */
export function startWrapped(...args: Parameters<typeof startProgram>) {
  const started = startProgram(...args);
  let hasEnded = false;
  void started.ended.then(() => (hasEnded = true));
  return Object.assign(started, {
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      if (!hasEnded) process.kill(nodeBelow(started.pid)!, signal);
      return started.ended;
    },
  });
}

interface Confinement {
  base: string;
  home: string;
  /** Read-only, by the path inside. */
  mounts?: Record<string, string>;
  env?: Record<string, string>;
}

/** Runs the archive as a user who is not root, with a read-only root, an empty /tmp and only the given variables. */
export function startConfined({ base, home, mounts = {}, env = {} }: Confinement, args: string[]) {
  const options = [
    ...['--ro-bind', base, '/', '--dev', '/dev', '--ro-bind', '/proc', '/proc', '--tmpfs', '/tmp'],
    ...['--tmpfs', '/opt', '--tmpfs', '/var', '--ro-bind', home, '/opt/helmq'],
    ...Object.entries(mounts).flatMap(([inside, outside]) => ['--ro-bind', outside, inside]),
    ...['--remount-ro', '/opt', '--remount-ro', '/var', '--chdir', '/', '--die-with-parent', '--clearenv'],
    ...Object.entries(env).flatMap((variable) => ['--setenv', ...variable]),
  ];
  const user = process.getuid!() === 0 ? { uid: 65_532, gid: 65_532 } : {};
  return startWrapped('bwrap', [...options, '/opt/helmq/bin/helmq', ...args], { ...user, cwd: '/' });
}
