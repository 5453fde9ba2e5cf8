import assert from 'node:assert/strict';
import { mkdirSync, readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { superviseProcesses } from '../../lib/sandbox/processes.ts';
import { eventually, run } from './cluster.ts';

/** What the peers' tests need of Flux, which is built outside this project. See docs/development.md. */
export function fluxPath(
  name: 'HELM_CONTROLLER' | 'SOURCE_CONTROLLER' | 'CLI' | 'CRDS' | 'EXAMPLE' | 'EXAMPLE_CHARTS',
): string {
  const path = process.env[`HELMQ_FLUX_${name}`];
  assert.ok(path, `set HELMQ_FLUX_${name}: docs/development.md says to what`);
  return path;
}

/** Installs Flux's own CRDs. Do it before `helmq init`, which then leaves them alone. */
export async function installFluxCrds(kubeconfig: string, folders = fluxPath('CRDS')) {
  const files = folders.split(delimiter).flatMap((path) => ['--filename', path]);
  for (const verb of [
    ['apply', '--server-side'],
    ['wait', '--for=condition=Established', '--timeout=2m'],
  ]) {
    const { code, stderr } = await run('kubectl', [...verb, ...files, `--kubeconfig=${kubeconfig}`, '--cache-dir=']);
    assert.equal(code, 0, stderr);
  }
}

export async function freeAddresses(count: number) {
  const servers = Array.from({ length: count }, () => createServer());
  await Promise.all(servers.map((server) => new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve))));
  const addresses = servers.map((server) => `127.0.0.1:${(server.address() as AddressInfo).port}`);
  await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
  return addresses;
}

export interface FluxOptions {
  /** Of each controller. */
  concurrency?: number;
  /** More flags for helm-controller. */
  helmFlags?: string[];
}

/** Runs helm-controller and source-controller against a sandbox that has Flux's CRDs, listening on loopback only. */
export async function startFluxControllers(kubeconfig: string, { concurrency = 4, helmFlags = [] }: FluxOptions = {}) {
  const [storage, ...addresses] = await freeAddresses(5);
  const supervisors: ReturnType<typeof superviseProcesses>[] = [];
  const stop = async () => void (await Promise.all(supervisors.map((processes) => processes.stop())));

  async function start(program: string, flagsIn: (directory: string) => string[]) {
    const [metrics, health] = addresses.splice(0, 2);
    const processes = superviseProcesses();
    supervisors.push(processes);
    const { directory } = processes;
    mkdirSync(join(directory, 'artifacts'));
    // The sandbox's tuning of Go's collector is not Flux's own, and would skew a benchmark.
    const environment = [
      '-u',
      'GOGC',
      '-u',
      'GOMEMLIMIT',
      `KUBECONFIG=${kubeconfig}`,
      `HOME=${directory}`,
      `TMPDIR=${directory}`,
    ];
    const flags = [`--metrics-addr=${metrics}`, `--health-addr=${health}`, `--concurrent=${concurrency}`];
    const pid = processes.start('env', [...environment, program, ...flags, ...flagsIn(directory)]);
    const log = () => readFileSync(join(directory, 'env.log'), 'utf8');
    await eventually(() => processes.failed.aborted || log().includes('Starting workers'), 180_000);
    processes.failed.throwIfAborted();
    return { pid, log };
  }

  try {
    const source = await start(fluxPath('SOURCE_CONTROLLER'), (directory) => [
      `--storage-path=${join(directory, 'artifacts')}`,
      `--storage-addr=${storage}`,
      `--storage-adv-addr=${storage}`,
    ]);
    const helm = await start(fluxPath('HELM_CONTROLLER'), () => [
      '--watch-label-selector=helmq.dev/managed notin (true)',
      ...helmFlags,
    ]);
    const pids = { 'helm-controller': helm.pid, 'source-controller': source.pid };
    return { pids, logs: { 'helm-controller': helm.log, 'source-controller': source.log }, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
