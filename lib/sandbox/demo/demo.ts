import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadDialects } from '../../dialects/dialects.ts';
import { releaseView, type ReleaseView } from '../../inspect/release-view.ts';
import { KubeClient } from '../../kube/client.ts';
import { connectionFromKubeconfig } from '../../kube/connection.ts';
import type { Log } from '../../log/log.ts';
import { RecordStore } from '../../records/store.ts';
import { initCluster } from '../../hosts/init.ts';
import { parseSettings } from '../../settings/settings.ts';
import { type Controller, startController } from '../../hosts/process/controller.ts';
import { type Sandbox, startSandbox } from '../sandbox.ts';
import { serveCharts } from './chart-repository.ts';
import { applyExamples, copyExamples, type Expectation, repositoryPort, surprises, viewFor } from './examples.ts';

export interface Demo {
  sandbox: Sandbox;
  controller: Controller;
  /** The sandbox's own copy of the examples. */
  examples: string;
  /** The releases once all have ended, and which of them did not end as expected. */
  releases: ReleaseView[];
  surprises: string[];
  stop(): Promise<void>;
}

const patienceMs = 4 * 60_000;

/** Runs the examples on a sandbox of their own. It reads no kubeconfig but the sandbox's. */
export async function startDemo(source: string, log: Log, onStage: (stage: string) => void): Promise<Demo> {
  const started = new AsyncDisposableStack();
  try {
    onStage('Starting a sandbox: a real Kubernetes control plane on loopback, with one simulated node');
    const sandbox = started.adopt(await startSandbox(), (it) => it.stop());
    const examples = join(sandbox.directory, 'examples');
    const settings = parseSettings({ watches: join(examples, 'watches.yaml') });
    const repository = started.adopt(await serveCharts(join(source, 'charts'), repositoryPort, settings), (it) =>
      it.stop(),
    );
    await copyExamples(source, examples, repository.url);

    onStage('Starting helmq: the watcher, an embedded SQS queue and the Lambda handlers');
    const connection = connectionFromKubeconfig({ kubeconfig: sandbox.kubeconfig });
    const kube = started.adopt(KubeClient.connect(connection), (it) => it.close());
    const dialects = await loadDialects(settings);
    await initCluster(kube, settings.systemNamespace, dialects);
    const controller = started.adopt(await startController({ connection, settings, log, concurrency: 4 }), (it) =>
      it.stop(),
    );

    onStage('Applying the examples');
    const expectations = await applyExamples(kube, dialects, join(examples, 'releases'));
    const releases = await untilEnded(new RecordStore(kube, settings.systemNamespace), expectations);
    const stop = (): Promise<void> => started.disposeAsync();
    return { sandbox, controller, examples, releases, surprises: surprises(expectations, releases), stop };
  } catch (error) {
    await started.disposeAsync();
    throw error;
  }
}

async function untilEnded(records: RecordStore, expectations: Expectation[]): Promise<ReleaseView[]> {
  for (const deadline = Date.now() + patienceMs; ; await sleep(200)) {
    const views = (await records.list()).map((found) => releaseView(found));
    const states = expectations.map((expectation) => viewFor(expectation, views)?.state);
    if (states.every((state) => state === 'Ready' || state === 'Failed') || Date.now() > deadline) return views;
  }
}
