// What a controller does when nothing has changed.
import { setTimeout as sleep } from 'node:timers/promises';
import { packChart } from '../support/chart-servers.ts';
import { deploymentTemplate, echoChart } from '../support/charts.ts';
import { fluxAndHelmq, helmReleasesOf } from './contenders.ts';
import { apiRequests, increase, sum } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage, type Stage } from './stage.ts';

const chart = packChart({ ...echoChart, 'templates/app.yaml': `${deploymentTemplate}  replicas: 0\n` });
const idleMs = 5 * 60_000;

/** Settled releases with drift repair. They and their source have an interval of one minute. */
export async function idle({ releases, concurrency, only, requests: isListed }: BenchOptions): Promise<Results> {
  const results: Results = new Map();
  for (const [name, start] of fluxAndHelmq(only)) {
    await onStage(async (stage) => {
      const running = await start(stage, concurrency);
      const resource = await helmReleasesOf(stage, chart, { interval: '1m' });
      const spec = { interval: '1m', driftDetection: { mode: 'enabled' }, install: { disableWait: true } };
      const all = Array.from({ length: releases * 5 }, (_, index) => resource('default', {}, `app-${index}`, spec));
      await stage.applyUntilReady(all);
      await sleep(30_000);

      const [before, cpu, startedAt] = [await apiRequests(stage.kube), running.cpu(), Date.now()];
      resource.registry.requests.length = 0;
      await sleep(idleMs);
      const requests = increase(before, await apiRequests(stage.kube));
      if (isListed) console.error(Object.entries(requests).filter(([, count]) => count > 0));
      record(results, `${all.length} HelmReleases for 5 minutes: ${name}`, {
        'API requests': sum(Object.values(requests)),
        'CPU, s': sum(Object.values(increase(cpu, running.cpu()))),
        'registry requests': resource.registry.requests.length,
        ...(name === 'helmq' && { 'releases with a pass': await passesSince(stage, startedAt) }),
      });
    });
  }
  return results;
}

async function passesSince(stage: Stage, time: number) {
  return (await stage.records.list()).filter(({ record }) => Date.parse(record.finishedAt!) >= time).length;
}
