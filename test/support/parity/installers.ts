import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defaultSystemNamespace } from '../../../lib/settings/settings.ts';
import { metadataOf, startRepository, unpackChart } from '../chart-servers.ts';
import { helmChart } from '../charts.ts';
import { eventually, type Obj, type TestCluster } from '../cluster.ts';
import { helmWithSettledCrds } from './settled-crds.ts';

export const release = 'parity';
export const namespace = 'parity';
export const patienceMs = 10 * 60_000;

export interface Deployment {
  archive: Buffer;
  values: string;
}

/** What an installer says of one step. */
export interface Outcome {
  error?: string;
  /** Helm was told to apply client-side, or helmq warned that it did. */
  fellBack?: boolean;
}

export interface Installer {
  deploy(deployment: Deployment, index: number): Promise<Outcome>;
  uninstall(): Promise<Outcome>;
  stop?(): Promise<void>;
}

export type InstallerFactory = (cluster: TestCluster) => Promise<Installer>;

/** The Helm CLI, with `--server-side=false` at one step if that is given. Helm's later upgrades then follow suit. */
export function withHelm(clientSideAt?: number): InstallerFactory {
  function outcomeOf({ code, stderr }: { code: number; stderr: string }): Outcome {
    if (code === 0) return {};
    const error = /^Error: (.*)/ms.exec(stderr)?.[1].trim();
    if (!error) throw new Error(`Helm ended without a verdict: ${stderr}`);
    return { error };
  }

  return async (cluster) => ({
    async deploy({ archive, values }, index) {
      const [chart, valuesFile] = ['chart.tgz', 'values.yaml'].map((name) => join(cluster.sandbox.directory, name));
      await writeFile(chart, archive);
      await writeFile(valuesFile, values);
      const fellBack = index === clientSideAt;
      const args = ['upgrade', '--install', '--reset-values', release, chart, '-n', namespace, '-f', valuesFile];
      if (fellBack) args.push('--server-side=false');
      const installsCrds = index === 0 && Object.keys(unpackChart(archive)).some((path) => /(^|\/)crds\//.test(path));
      const result = await (installsCrds ? helmWithSettledCrds(cluster, args) : cluster.run('helm', args));
      return { ...outcomeOf(result), fellBack };
    },
    uninstall: async () => outcomeOf(await cluster.run('helm', ['uninstall', release, '-n', namespace])),
  });
}

/** helmq with its default limits, through a HelmChart and a Helm repository. Like Helm, it leaves a failure as it is. */
export const withHelmq: InstallerFactory = async (cluster) => {
  const repository = await startRepository();
  await cluster.runHelmq();
  let resource: Obj;
  const hasFailed = (failure: Obj) => failure && (failure.kind !== 'Transient' || failure.deadLetteredAt);
  return {
    async deploy({ archive, values }) {
      repository.add(archive);
      const { name, version } = metadataOf(archive);
      const source = { repo: repository.url, chart: name, version };
      const spec = { ...source, targetNamespace: namespace, valuesContent: values, failurePolicy: 'abort' };
      resource = await cluster.apply(helmChart(defaultSystemNamespace, release, undefined, spec));
      const isOver = ({ verdict, state }: Obj) => verdict.status === 'True' || hasFailed(state.failure);
      const { verdict } = await cluster.settled(resource, isOver, patienceMs);
      if (verdict.status !== 'True') return { error: verdict.message };
      return { fellBack: (await cluster.condition(resource)).message.includes('applied client-side') };
    },
    async uninstall() {
      await cluster.kube.delete(await cluster.addressOf(resource));
      try {
        await eventually(async () => !(await cluster.get(resource)), patienceMs);
        return {};
      } catch {
        return { error: `the HelmChart is still there: ${(await cluster.condition(resource))?.message}` };
      }
    },
    async stop() {
      await cluster.stopHelmq();
      await repository.stop();
    },
  };
};
