import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dialect } from '../../dialects/dialect.ts';
import { loadDialects } from '../../dialects/dialects.ts';
import { releaseView, type ReleaseView } from '../../inspect/release-view.ts';
import { KubeClient } from '../../kube/client.ts';
import { connectionFromKubeconfig } from '../../kube/connection.ts';
import type { Log } from '../../log/log.ts';
import { RecordStore } from '../../records/store.ts';
import { initCluster } from '../../hosts/init.ts';
import { parseSettings, type Settings } from '../../settings/settings.ts';
import { type Fleet, startFleet } from '../../hosts/process/controller.ts';
import { type Sandbox, startSandbox } from '../sandbox.ts';
import { serveCharts } from './chart-repository.ts';
import {
  applyExamples,
  type Expectation,
  repositoryPort,
  setWebMinorVersion,
  surprises,
  useRepository,
  viewFor,
} from './examples.ts';
import { writeFleetKubeconfig } from './kubeconfig.ts';

/** A sandbox that is ready for helmq. */
interface PreparedCluster {
  /** Its context, if the demo has several. */
  name: string;
  sandbox: Sandbox;
  /** The sandbox's own copy of the examples. */
  examples: string;
  services: { kube: KubeClient; settings: Settings; dialects: Dialect[] };
}

export interface DemoCluster extends PreparedCluster {
  /** The releases once all have ended, and which of them did not end as expected. */
  releases: ReleaseView[];
  surprises: string[];
}

export interface Demo {
  clusters: [DemoCluster, ...DemoCluster[]];
  /** The path of a kubeconfig with a context for each cluster. */
  kubeconfig: string;
  /** Settles when helmq has ended, which it does by itself only on a fault of its own. */
  ended: Promise<unknown>;
  stop(): Promise<void>;
}

const patienceMs = 4 * 60_000;

/** Runs the examples on `count` sandboxes of their own. It reads no kubeconfig but theirs. */
export async function startDemo(
  source: string,
  count: number,
  log: Log,
  onStage: (stage: string) => void,
): Promise<Demo> {
  const started = new AsyncDisposableStack();
  try {
    const what = count > 1 ? `${count} sandboxes: each` : 'a sandbox:';
    onStage(`Starting ${what} a real Kubernetes control plane on loopback, with one simulated node`);
    const prepared = await allEnded(
      Array.from({ length: count }, (_, index) => prepareCluster(source, index, started)),
    );

    onStage('Starting helmq: the watcher, an embedded SQS queue and the Lambda handlers');
    const { ended } = await startHelmq(prepared, log, started);

    onStage('Applying the examples');
    const clusters = (await allEnded(prepared.map(runExamples))) as Demo['clusters'];
    const [{ sandbox }] = clusters;
    const kubeconfig = count > 1 ? join(sandbox.directory, 'fleet.kubeconfig') : sandbox.kubeconfig;
    if (count > 1) await writeFleetKubeconfig(kubeconfig, clusters);
    return { clusters, kubeconfig, ended, stop: () => started.disposeAsync() };
  } catch (error) {
    await started.disposeAsync();
    throw error;
  }
}

/** As `Promise.all`, but it fails only when all have ended, so that nothing starts after the clean-up. */
async function allEnded<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

async function prepareCluster(source: string, index: number, started: AsyncDisposableStack): Promise<PreparedCluster> {
  const sandbox = started.adopt(await startSandbox(), (it) => it.stop());
  const examples = join(sandbox.directory, 'examples');
  await cp(source, examples, { recursive: true });
  if (index > 0) await setWebMinorVersion(examples, index);
  const settings = parseSettings({ watches: join(examples, 'watches.yaml') });
  const repository = await serveCharts(join(examples, 'charts'), index > 0 ? 0 : repositoryPort, settings);
  started.defer(() => repository.stop());
  await useRepository(examples, repository.url);

  const connection = connectionFromKubeconfig({ kubeconfig: sandbox.kubeconfig });
  const kube = started.adopt(KubeClient.connect(connection), (it) => it.close());
  const dialects = await loadDialects(settings);
  await initCluster(kube, settings.systemNamespace, dialects);
  return { name: `sandbox-${index + 1}`, sandbox, examples, services: { kube, settings, dialects } };
}

/** One helmq for all the clusters. Each serves the watches file of its own copy of the examples. */
async function startHelmq(clusters: PreparedCluster[], log: Log, started: AsyncDisposableStack): Promise<Fleet> {
  const choices = clusters.map(({ name, services: { kube, settings } }) => ({
    name: clusters.length > 1 ? name : undefined,
    connect: () => kube.connection,
    settings,
  }));
  const fleet = await startFleet({ clusters: choices, settings: parseSettings({}), log, concurrency: 4 });
  return started.adopt(fleet, (it) => it.stop());
}

async function runExamples(cluster: PreparedCluster): Promise<DemoCluster> {
  const { kube, settings, dialects } = cluster.services;
  const expectations = await applyExamples(kube, dialects, join(cluster.examples, 'releases'));
  const releases = await untilEnded(new RecordStore(kube, settings.systemNamespace), expectations);
  return { ...cluster, releases, surprises: surprises(expectations, releases) };
}

async function untilEnded(records: RecordStore, expectations: Expectation[]): Promise<ReleaseView[]> {
  for (const deadline = Date.now() + patienceMs; ; await sleep(200)) {
    const views = (await records.list()).map((found) => releaseView(found));
    const states = expectations.map((expectation) => viewFor(expectation, views)?.state);
    if (states.every((state) => state === 'Ready' || state === 'Failed') || Date.now() > deadline) return views;
  }
}
