// What helmq does when nothing has changed.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { startEmbeddedQueue } from '../../lib/hosts/process/embedded-queue.ts';
import { connectQueues } from '../../lib/queue/queues.ts';
import { annotations, fingerprintOf, publishedIn } from '../../lib/records/published.ts';
import { recordName } from '../../lib/records/record.ts';
import { formatKey } from '../../lib/release/key.ts';
import { packChart } from '../support/chart-servers.ts';
import { echoChart } from '../support/charts.ts';
import type { Obj } from '../support/cluster.ts';
import { startHelmq as startCommand } from '../support/helmq-process.ts';
import { helmChartsOf, helmReleasesOf, startHelmq } from './contenders.ts';
import { apiRequests, childPageFaults, cpuSeconds, increase, memoryMib, secondsFor } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage, type Stage } from './stage.ts';

const chart = packChart(echoChart);
const named = (count: number) => Array.from({ length: count }, (_, index) => `app-${index}`);

/** What a process does in a while. Every invocation starts by reading its record, so those reads count them. */
async function watchFor(stage: Stage, pid: number, seconds: number) {
  await stage.quiet(pid);
  const [requests, faults, cpu] = [await apiRequests(stage.kube), childPageFaults(pid), cpuSeconds(pid)];
  await sleep(seconds * 1000);
  return {
    invocations: increase(requests, await apiRequests(stage.kube))['GET releaserecords'],
    'page faults of child processes': childPageFaults(pid) - faults,
    'CPU, s': cpuSeconds(pid) - cpu,
  };
}

export async function idle({ releases, concurrency }: BenchOptions): Promise<Results> {
  const results: Results = new Map();
  await onStage(async (stage) => {
    const { pid } = await startHelmq(stage, concurrency);
    const resource = await helmChartsOf(stage, chart);
    await stage.applyUntilReady(named(releases * 5).map((name) => resource('default', {}, name)));
    record(results, `${releases * 5} HelmCharts, for 120 s`, await watchFor(stage, pid, 120));
  });
  await onStage(async (stage) => {
    const { pid } = await startHelmq(stage, concurrency);
    const resource = await helmReleasesOf(stage, chart);
    const spec = { interval: '30s', driftDetection: { mode: 'enabled' } };
    await stage.applyUntilReady(named(20).map((name) => resource('default', {}, name, spec)));
    const { requests } = resource.registry;
    requests.length = 0;
    const figures = await watchFor(stage, pid, 70);
    record(results, '20 HelmReleases at an interval of 30 s, for 70 s', {
      ...figures,
      'registry requests': requests.length,
    });
  });
  return results;
}

/** Copies of one real settled release: its resource, its release Secret's metadata and its record. */
async function copySettledRelease(stage: Stage, count: number) {
  const helmq = await startHelmq(stage, 1);
  const resource = await helmChartsOf(stage, chart);
  await stage.applyUntilReady([resource('default', {}, 'model')]);
  await stage.quiet(helmq.pid);
  await helmq.stop();
  const [model] = await stage.records.list();
  const [stored] = await stage.list('Secret', 'default', 'owner=helm');
  const create = async (object: Obj): Promise<Obj> =>
    stage.kube.create(await stage.addressOf(object), object, { metadataOnly: true });

  async function copy(name: string) {
    const renamed = (value: unknown): Obj => JSON.parse(JSON.stringify(value).replace(/\bmodel\b/g, name));
    const { metadata } = await create(resource('default', {}, name));
    const secretMetadata = renamed({
      name: stored.metadata.name,
      namespace: 'default',
      labels: stored.metadata.labels,
    });
    const secret = await create({ apiVersion: 'v1', kind: 'Secret', metadata: secretMetadata });
    const body = renamed(model.record);
    const published = {
      ...renamed(publishedIn(model.metadata)),
      key: formatKey(body.key),
      seen: fingerprintOf(metadata, true),
    };
    published.references[`secrets/default/${secretMetadata.name}`] = secret.metadata.resourceVersion;
    const recordMetadata = {
      name: recordName(body.key),
      namespace: stage.records.namespace,
      annotations: { [annotations.published]: JSON.stringify(published) },
    };
    await create({ ...model, metadata: recordMetadata, record: body });
  }
  await pMap(named(count - 1), copy, { concurrency: 8 });
  return resource;
}

/** A cold start of `helmq watch`, until it has sent the one release that changed while it was away. */
export function watcher({ releases, runs }: BenchOptions): Promise<Results> {
  return onStage(async (stage) => {
    const results: Results = new Map();
    const resource = await copySettledRelease(stage, releases * 50);
    await stage.apply(resource('default', { changed: true }, `app-${releases * 50 - 2}`));
    const { location } = stage.until(await startEmbeddedQueue());
    const queues = connectQueues(location);
    for (let run = 0; run < runs; run++) {
      await stage.quiet();
      const flags = [
        `--kubeconfig=${stage.sandbox.kubeconfig}`,
        `--queue-url=${location.queueUrl}`,
        `--dead-letter-url=${location.deadLetterUrl}`,
      ];
      const child = stage.until(startCommand(['watch', ...flags]));
      const received: Obj[] = [];
      const seconds = await secondsFor(async () => {
        for (let turn = 0; received.length === 0 && turn < 10; turn++)
          received.push(...(await queues.work.receive({ max: 10, waitSeconds: 20 })));
      });
      await sleep(30_000);
      received.push(...(await queues.work.receive({ max: 10, waitSeconds: 0 })));
      assert.equal(new Set(received.map(({ body }) => body)).size, 1, 'only the changed release is sent');
      record(results, `${releases * 50} records`, {
        'to watching, s': seconds,
        'peak memory, MiB': memoryMib(child.pid, 'VmHWM'),
        'CPU in all, s': cpuSeconds(child.pid),
      });
      await child.stop();
    }
    queues.close();
    return results;
  });
}
