// The ways of getting one chart deployed as many releases, each behind the same interface.
import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pMap from 'p-map';
import { metadataOf, startRepository } from '../support/chart-servers.ts';
import { helmChart } from '../support/charts.ts';
import { installFluxCrds, startFluxControllers } from '../support/flux-controllers.ts';
import { fromRegistry, helmRelease, ociRepository } from '../support/flux.ts';
import { startRegistry } from '../support/registry-server.ts';
import { helmqBin } from '../support/cluster.ts';
import { buildArchive } from '../support/archive.ts';
import { startProgram } from '../support/helmq-process.ts';
import { childCpuSeconds, cpuSeconds, type Figures, sum } from './measure.ts';
import type { Stage } from './stage.ts';

export interface Running {
  /** Installs or upgrades the release `app` in each namespace, and resolves once all are done. */
  deploy(namespaces: string[], values: object): Promise<unknown>;
  pids(): number[];
  /** Seconds used so far. */
  cpu(): Figures;
}

export type Contender = (stage: Stage, chart: Buffer, concurrency: number) => Promise<Running>;

const helmCli: Contender = async (stage, chart, concurrency) => {
  const { directory, kubeconfig } = stage.sandbox;
  writeFileSync(`${directory}/chart.tgz`, chart);
  const env = { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: `${directory}/cache` };
  const running = new Set<number>();
  let action = 'install';
  async function helm(namespace: string) {
    const args = [action, 'app', './chart.tgz', '--namespace', namespace, '--values', 'values.json'];
    const ended = promisify(execFile)('helm', args, { cwd: directory, env });
    running.add(ended.child.pid!);
    await ended.finally(() => running.delete(ended.child.pid!));
  }
  return {
    async deploy(namespaces, values) {
      writeFileSync(`${directory}/values.json`, JSON.stringify(values));
      await pMap(namespaces, helm, { concurrency });
      action = 'upgrade';
    },
    pids: () => [...running],
    cpu: () => ({ Helm: childCpuSeconds(process.pid) }),
  };
};

async function start(command: () => string[], stage: Stage, concurrency: number, ...flags: string[]) {
  await stage.init();
  const [program, ...first] = command();
  const args = ['run', `--kubeconfig=${stage.sandbox.kubeconfig}`, `--concurrency=${concurrency}`, ...flags];
  const helmq = stage.until(startProgram(program, [...first, ...args]));
  await helmq.printed(/watching/);
  const { pid } = helmq;
  return { ...helmq, pids: () => [pid], cpu: () => ({ controller: cpuSeconds(pid), Helm: childCpuSeconds(pid) }) };
}

export const startHelmq = start.bind(null, () => [process.execPath, helmqBin]);

let archive: string | undefined;

/** Built when it is first needed. */
export const startArchive = start.bind(null, () => {
  if (!archive) {
    const folder = mkdtempSync(join(tmpdir(), 'helmq-bench-'));
    process.once('exit', () => rmSync(folder, { recursive: true }));
    archive = buildArchive(folder);
  }
  return [join(archive, 'bin/helmq')];
});

const baseline = process.env.HELMQ_BENCH_BASELINE;

export const hasFlux = Boolean(process.env.HELMQ_FLUX_HELM_CONTROLLER);

export async function startFlux(stage: Stage, concurrency: number) {
  await installFluxCrds(stage.sandbox.kubeconfig);
  const { pids } = stage.until(await startFluxControllers(stage.sandbox.kubeconfig, { concurrency }));
  const all = Object.values(pids) as number[];
  return { pids: () => all, cpu: () => ({ controller: sum(all.map(cpuSeconds)) }) };
}

/** HelmCharts of a chart in a Helm repository. */
export async function helmChartsOf(stage: Stage, chart: Buffer) {
  const repository = stage.until(await startRepository());
  repository.add(chart);
  const { name, version } = metadataOf(chart);
  return (namespace: string, values: object, release = 'app') =>
    helmChart(namespace, release, undefined, { repo: repository.url, chart: name, version, values });
}

/** HelmReleases that share one OCIRepository, which is the least work for Flux. */
export async function helmReleasesOf(stage: Stage, chart: Buffer, sourceSpec: object = {}) {
  const registry = stage.until(await startRegistry());
  const { name, version } = metadataOf(chart);
  registry.push(name, chart);
  const layerSelector = { operation: 'copy' };
  const source = ociRepository('default', name, `oci://${registry.host}/${name}`, {
    ref: { tag: version },
    layerSelector,
    ...sourceSpec,
  });
  await stage.apply(source);
  const resource = (namespace: string, values: object, release = 'app', spec: object = {}) =>
    helmRelease(namespace, release, { ...fromRegistry(source), values, ...spec });
  return Object.assign(resource, { registry });
}

// Neither the CLI nor a HelmChart waits for readiness, so the same work means that a HelmRelease does not either.
export const unawaitedReleasesOf: typeof helmChartsOf = async (stage, chart) => {
  const resource = await helmReleasesOf(stage, chart);
  const noWait = { install: { disableWait: true }, upgrade: { disableWait: true } };
  return (namespace, values) => resource(namespace, values, 'app', noWait);
};

const inlineChartsOf: typeof helmChartsOf = async (_, chart) => (namespace, values) =>
  helmChart(namespace, 'app', chart, { values });

function controller(start: typeof startFlux, resourcesOf: typeof helmChartsOf): Contender {
  return async (stage, chart, concurrency) => {
    const running = await start(stage, concurrency);
    const resource = await resourcesOf(stage, chart);
    const deploy = (namespaces: string[], values: object) =>
      stage.applyUntilReady(namespaces.map((namespace) => resource(namespace, values)));
    return { ...running, deploy };
  };
}

export const contenders: Record<string, Contender> = {
  'Helm CLI': helmCli,
  'helmq, HelmChart': controller(startHelmq, inlineChartsOf),
  'helmq, HelmRelease': controller(startHelmq, unawaitedReleasesOf),
  archive: controller(startArchive, unawaitedReleasesOf),
  'archive, 300 MiB': controller((...given) => startArchive(...given, '--memory-limit-mib=300'), unawaitedReleasesOf),
  ...(baseline && {
    'baseline, HelmRelease': controller(
      start.bind(null, () => [process.execPath, `${baseline}/bin/helmq.js`]),
      unawaitedReleasesOf,
    ),
  }),
  ...(hasFlux && { Flux: controller(startFlux, unawaitedReleasesOf) }),
};

/** The controllers that take HelmReleases, and whose names match. */
export function fluxAndHelmq(only: RegExp) {
  return Object.entries({ helmq: startHelmq, ...(hasFlux && { Flux: startFlux }) }).filter(([name]) => only.test(name));
}
