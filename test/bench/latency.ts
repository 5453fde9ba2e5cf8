// How long one healthy release takes: alone, and behind others that are stuck.
import { setTimeout as sleep } from 'node:timers/promises';
import { packChart, startServer } from '../support/chart-servers.ts';
import { deploymentTemplate, helmChart, jobHook } from '../support/charts.ts';
import { eventually } from '../support/cluster.ts';
import { fluxAndHelmq, helmChartsOf, helmReleasesOf, startHelmq } from './contenders.ts';
import { secondsFor } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage } from './stage.ts';

const chart = packChart({ 'templates/app.yaml': deploymentTemplate });
const numbers = (count: number) => Array.from({ length: count }, (_, index) => index);

/** One change at a time, on an idle system. */
export function change({ concurrency }: BenchOptions): Promise<Results> {
  return onStage(async (stage) => {
    const results: Results = new Map();
    const { pid } = await startHelmq(stage, concurrency);
    const resource = await helmChartsOf(stage, chart);
    await stage.applyUntilReady([resource('default', {})]);
    for (const turn of numbers(21)) {
      await stage.quiet(pid);
      const seconds = await secondsFor(() => stage.applyUntilReady([resource('default', { image: `app:${turn}` })]));
      record(results, 'an upgrade', { 'to Ready, s': seconds });
    }
    return results;
  });
}

/** Ten HelmReleases, each of which depends on the one before, applied at once. */
export function chain({ runs, concurrency }: BenchOptions): Promise<Results> {
  return onStage(async (stage) => {
    const results: Results = new Map();
    const { pid } = await startHelmq(stage, concurrency);
    const resource = await helmReleasesOf(stage, chart);
    for (const namespace of await stage.namespaces(runs)) {
      const link = (index: number) =>
        resource(namespace, {}, `link-${index}`, index > 0 ? { dependsOn: [{ name: `link-${index - 1}` }] } : {});
      await stage.quiet(pid);
      record(results, 'a chain of 10', {
        'to Ready, s': await secondsFor(() => stage.applyUntilReady(numbers(10).reverse().map(link))),
      });
    }
    return results;
  });
}

/** A healthy release, sent a second after 8 that never become ready. */
export async function stuck({ runs, concurrency, only }: BenchOptions): Promise<Results> {
  const results: Results = new Map();
  for (let run = 0; run < runs; run++) {
    for (const [name, start] of fluxAndHelmq(only)) {
      await onStage(async (stage) => {
        const running = await start(stage, concurrency);
        const resource = await helmReleasesOf(stage, chart);
        await stage.applyUntilReady([resource('default', {}, 'warm-up')]);
        await stage.quiet(...running.pids());
        const hanging = (index: number) =>
          resource('default', { image: 'sim-hang' }, `stuck-${index}`, { timeout: '2m' });
        await stage.applyAll(numbers(8).map(hanging));
        await sleep(1000);
        record(results, name, {
          'to Ready, s': await secondsFor(() => stage.applyUntilReady([resource('default', {}, 'healthy')])),
        });
      });
    }
  }
  return results;
}

/** Two workers, 20 hooks that never end, and 20 releases of a repository that never answers. */
export function outage(): Promise<Results> {
  return onStage(async (stage) => {
    const results: Results = new Map();
    await startHelmq(stage, 2);
    const { url } = stage.until(await startServer(() => {}));
    const resource = await helmChartsOf(stage, chart);
    const endless = { 'templates/hook.yaml': jobHook('hook', 'pre-install', 'sim-hang') };
    const hooked = numbers(20).map((index) => helmChart('default', `hooked-${index}`, endless, { timeout: '1h' }));
    const cutOff = numbers(20).map((index) =>
      helmChart('default', `cut-off-${index}`, undefined, { repo: url, chart: `chart-${index}` }),
    );
    const showsCause = async () => {
      const shown = (await stage.list('helm.cattle.io/v1/HelmChart')).filter(({ status }) =>
        /it sent nothing/.test(JSON.stringify(status)),
      );
      return shown.length === cutOff.length;
    };
    const seconds = await secondsFor(() =>
      stage.applyAll([...hooked, ...cutOff]).then(() => eventually(showsCause, 600_000)),
    );
    record(results, 'all 20 show the cause', { s: seconds });
    for (const index of numbers(15)) {
      record(results, 'each new release is Ready', {
        s: await secondsFor(() => stage.applyUntilReady([resource('default', {}, `healthy-${index}`)])),
      });
      await sleep(2000);
    }
    return results;
  });
}
