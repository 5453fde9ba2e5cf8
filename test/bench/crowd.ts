// How long a healthy release takes beside slow neighbours, at the default settings.
import { setTimeout as sleep } from 'node:timers/promises';
import { packChart, startServer } from '../support/chart-servers.ts';
import { deploymentTemplate, helmChart } from '../support/charts.ts';
import type { Obj } from '../support/cluster.ts';
import { drip, endlessChart, guardedChart, startWebhook } from '../support/slow-neighbours.ts';
import { startHelmq } from './contenders.ts';
import { secondsFor } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage, type Stage } from './stage.ts';

const chart = packChart({ 'templates/app.yaml': deploymentTemplate });
const many = (count: number, files: Obj, specOf: (index: number) => object = () => ({})) =>
  Array.from({ length: count }, (_, index) => helmChart('crowd', `slow-${index}`, files, specOf(index)));

const behindHungWebhook = (count: number) => async (stage: Stage) => {
  const webhook = await startWebhook({ after: (stop) => stage.until({ stop }) } as Obj, stage, 'crowd', {
    timeoutSeconds: 10,
  });
  webhook.answer = () => new Promise(() => {});
  return many(count, guardedChart, () => ({ set: { count: 24 } }));
};

const crowds: Record<string, (stage: Stage) => Promise<Obj[]>> = {
  '4 behind a hung webhook': behindHungWebhook(4),
  '100 behind a hung webhook': behindHungWebhook(100),
  async '4 dripping downloads'(stage) {
    const { url } = stage.until(await startServer(drip));
    return many(4, undefined, (index) => ({ chart: `${url}/${index}.tgz` }));
  },
  '4 endless renders': async () => many(4, endlessChart),
  '150 that fail': async () => many(150, { 'templates/a.yaml': '{{ fail "bad" }}' }),
};

/** Ten installs in another namespace: the first as soon as the crowd is there, and the rest 2 s apart. */
export async function crowd({ concurrency, only }: BenchOptions): Promise<Results> {
  const results: Results = new Map();
  for (const [name, gather] of Object.entries(crowds).filter(([row]) => only.test(row))) {
    await onStage(async (stage) => {
      await startHelmq(stage, concurrency);
      await stage.namespace('crowd');
      await stage.applyUntilReady([helmChart('default', 'warm-up', chart)]);
      await stage.applyAll(await gather(stage));
      for (let index = 0; index < 10; index++) {
        const healthy = helmChart('default', `healthy-${index}`, chart);
        record(results, name, { 'to Ready, s': await secondsFor(() => stage.applyUntilReady([healthy])) });
        await sleep(2000);
      }
    });
  }
  return results;
}
