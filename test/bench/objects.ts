// How soon a controller acts on a change to a release's objects, and what one that never stops changing costs.
import { setTimeout as sleep } from 'node:timers/promises';
import { packChart } from '../support/chart-servers.ts';
import { deploymentTemplate, echoChart } from '../support/charts.ts';
import { eventually, type Obj } from '../support/cluster.ts';
import { configMap, echoed } from '../support/flux.ts';
import { fluxAndHelmq, helmReleasesOf, startHelmq } from './contenders.ts';
import { median, secondsFor } from './measure.ts';
import { record, type Results } from './report.ts';
import { type BenchOptions, onStage, type Stage } from './stage.ts';

const chart = packChart({ ...echoChart, 'templates/app.yaml': deploymentTemplate });
const repaired = { driftDetection: { mode: 'enabled' } };
const trials = 9;
const patienceMs = 60_000;

const deployment = (stage: Stage, namespace: string) => stage.find('apps/v1/Deployment', namespace, 'app');
const until = (check: () => Promise<unknown>, timeoutMs = patienceMs) =>
  eventually(
    async () => Boolean(await check()),
    timeoutMs,
    () => sleep(25),
  );

/** A deleted and an edited object, at an interval of an hour. A controller that takes over a minute is not waited for. */
export async function repair({ concurrency, only }: BenchOptions): Promise<Results> {
  const results: Results = new Map();
  for (const [name, start] of fluxAndHelmq(only)) {
    await onStage(async (stage) => {
      const running = await start(stage, concurrency);
      const resource = await helmReleasesOf(stage, chart);
      const namespaces = await stage.namespaces(trials);
      await stage.applyUntilReady(namespaces.map((namespace) => resource(namespace, {}, 'app', repaired)));
      const changes = {
        'a deleted Deployment': async (namespace: string) => {
          await stage.kube.delete(await stage.addressOf(await deployment(stage, namespace)));
          await until(() => deployment(stage, namespace));
        },
        'an edited ConfigMap': async (namespace: string) => {
          await stage.patch(configMap(namespace, 'app', {}), { data: { values: '"edited"' } });
          await until(async () => (await echoed(stage, namespace)) !== 'edited');
        },
      };
      for (const [what, change] of Object.entries(changes)) {
        for (const namespace of namespaces) {
          await stage.quiet(...running.pids());
          const seconds = await secondsFor(() => change(namespace)).catch(() => undefined);
          record(
            results,
            `${what}: ${name}`,
            seconds ? { 'to repaired, s': seconds } : { 'not within, s': patienceMs / 1000 },
          );
          if (!seconds) break;
        }
      }
    });
  }
  return results;
}

/** From the moment that a Pod's status shows a crash, until the release's condition names it. */
export function health({ concurrency }: BenchOptions): Promise<Results> {
  return onStage(async (stage) => {
    const results: Results = new Map();
    await startHelmq(stage, concurrency);
    const resource = await helmReleasesOf(stage, chart);
    for (const namespace of await stage.namespaces(trials)) {
      // The Deployment's own status never shows this crash, as its Pod was not ready before it either.
      const release = resource(namespace, { image: 'sim-slow-3-sim-crash' }, 'app', { install: { disableWait: true } });
      await stage.applyUntilReady([release]);
      const shows = (found: Obj) => JSON.stringify(found ?? '').includes('CrashLoopBackOff');
      await until(async () => shows(await stage.list('Pod', namespace)));
      const seconds = await secondsFor(() => until(async () => shows(await stage.condition(release, 'Healthy'))));
      record(results, 'a crashing Pod', { 'to the condition, s': seconds });
    }
    return results;
  });
}

/** From the moment that a Deployment turns available after about two minutes, until its release is Ready. */
export async function ready({ concurrency, only }: BenchOptions): Promise<Results> {
  const results: Results = new Map();
  for (const [name, start] of fluxAndHelmq(only)) {
    await onStage(async (stage) => {
      await start(stage, concurrency);
      const resource = await helmReleasesOf(stage, chart);
      const trial = async (namespace: string, index: number) => {
        const seconds = 120 + 7 * index;
        const release = await stage.apply(resource(namespace, { image: `sim-slow-${seconds}` }));
        await sleep((seconds - 1) * 1000);
        await until(async () => (await deployment(stage, namespace)).status.availableReplicas);
        const isReady = async () => (await stage.condition(release)).status === 'True';
        record(results, name, { 'to Ready, s': await secondsFor(() => until(isReady)) });
      };
      // Flux's workers are held by their waits.
      await Promise.all((await stage.namespaces(concurrency)).map(trial));
    });
  }
  return results;
}

/** One object is rewritten ten times a second for two minutes, while another release is upgraded every 5 s. */
export function restless({ concurrency }: BenchOptions): Promise<Results> {
  return onStage(async (stage) => {
    const results: Results = new Map();
    await startHelmq(stage, concurrency);
    const resource = await helmReleasesOf(stage, packChart(echoChart));
    const [other, ...namespaces] = await stage.namespaces(4);
    let turn = 0;
    const upgrade = () => stage.applyUntilReady([resource(other, { turn: ++turn })]);
    for (let warmUp = 0; warmUp < 5; warmUp++) await upgrade();
    const rewrites = {
      'an object that no release has, for comparison': (beat: string) => ({ metadata: { annotations: { beat } } }),
      'an annotation': (beat: string) => ({ metadata: { annotations: { beat } } }),
      'a field that the chart sets': (beat: string) => ({ data: { values: beat } }),
    };
    for (const [index, [what, rewrite]] of Object.entries(rewrites).entries()) {
      const release = resource(namespaces[index], {}, 'app', repaired);
      await stage.applyUntilReady([release]);
      const object = configMap(namespaces[index], index === 0 ? 'stranger' : 'app', {});
      if (index === 0) await stage.apply(object);
      await stage.quiet();
      const passes = new Set<string>();
      const times: number[] = [];
      const [startedAt, endsAt] = [Date.now(), Date.now() + 120_000];
      const repeat = async (ms: number, work: () => Promise<unknown>) => {
        while (Date.now() < endsAt) await Promise.all([work(), sleep(ms)]);
      };
      await Promise.all([
        repeat(100, () => stage.patch(object, rewrite(String(Date.now())))),
        repeat(50, async () => passes.add((await stage.record(release)).finishedAt)),
        repeat(5000, async () => times.push(await secondsFor(upgrade))),
      ]);
      const ends = [...passes].map(Date.parse).filter((at) => at >= startedAt);
      const inMinuteFrom = (from: number) => ends.filter((at) => at >= from && at < from + 60_000).length;
      record(results, what, {
        'most passes in a minute': Math.max(0, ...ends.map(inMinuteFrom)),
        "another release's upgrade, s": median(times),
      });
    }
    return results;
  });
}
