// Measures the synthesised functions on this machine, and prints the tables of docs/cost.md: `npm run bench:cost`.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { readHeartbeat } from '../../lib/records/heartbeat.ts';
import { mkdtempSync, rmSync } from 'node:fs';
import { cpus, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatMessage } from '../../lib/queue/messages.ts';
import { LocalStack } from '../support/aws/local-stack.ts';
import { deploymentTemplate, echoChart, helmChart } from '../support/charts.ts';
import { eventually, TestCluster } from '../support/cluster.ts';
import type { Invocation } from '../support/lambda-host.ts';
import { operand, writeWatches } from '../support/operators.ts';
import { copySettledRelease, tenObjects } from './copies.ts';
import { monthlyCosts, type Usage } from './cost-model.ts';
import { leases } from '../../lib/kube/types.ts';

const count = 10;
const chart = { ...echoChart, 'templates/deployment.yaml': deploymentTemplate };
const folder = mkdtempSync(join(tmpdir(), 'helmq-cost-'));
const [cluster, stack] = [new TestCluster(), new LocalStack()];
const names = Array.from({ length: count }, (_, index) => `web-${index}`);

/** What one function used while `work` ran, for each of `units` units of work. */
async function measure(handler: keyof LocalStack['functions'], work: () => Promise<number>): Promise<Usage> {
  const { invocations, lines } = stack.functions[handler];
  const { calls } = stack.aws;
  const requests = () => Object.values(stack.endpoints).flatMap(({ holders }) => holders.filter(isOurs)).length;
  const isOurs = (role: string) => role === stack.roles[handler];
  const [firstInvocation, firstLine, firstCall, firstRequest] = [
    invocations.length,
    lines.length,
    calls.length,
    requests(),
  ];
  const units = await work();
  const ours = invocations.slice(firstInvocation);
  const total = (part: (invocation: Invocation) => number) => ours.reduce((sum, each) => sum + part(each), 0) / units;
  return {
    invocations: ours.length / units,
    cpuMs: total(({ cpuMs }) => cpuMs),
    wallMs: total(({ durationMs, initMs = 0 }) => durationMs + initMs),
    peakMemoryMib: Math.max(...ours.map(({ peakMemoryMib }) => peakMemoryMib)),
    sqsCalls:
      calls.slice(firstCall).filter(({ role, action }) => isOurs(role) && action.startsWith('sqs:')).length / units,
    apiRequests: (requests() - firstRequest) / units,
    logBytes: Buffer.byteLength(lines.slice(firstLine).join('\n')) / units,
  };
}

const drained = () =>
  eventually(async () => {
    const { waiting, inFlight } = await stack.queues.work.depth();
    return waiting + inFlight === 0;
  });

async function rollOut(resources: object[], revision: number) {
  for (const resource of resources) {
    await cluster.ready(await cluster.apply(resource), revision);
    await cluster.settled(resource, ({ state }) => state.health.status === 'Healthy');
  }
  await drained();
  return resources.length;
}

/** Keeps one watcher running, so that no release is sent twice by an overlap. */
async function watched<T>(work: () => Promise<T>) {
  const run = stack.functions.watch.invoke({}, 15 * 60_000);
  return work().finally(() => (stack.functions.watch.stop(), run));
}

async function measureAll() {
  await cluster.start();
  // One control plane stands for every cluster of the fleet.
  const fleet = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`c${index}`, cluster]));
  const watches = writeWatches(folder, { App: { chart } });
  await stack.deploy(fleet, { clusters: Object.keys(fleet).join(), minInterval: '1s', watches });
  const entries = stack.parameters;
  const serve = async (clusters: number) => {
    stack.parameters = entries.slice(0, clusters);
    for (const each of Object.values(stack.functions)) await each.stop();
    // The heartbeat of a run that was killed would make the next one leave.
    await cluster.kube.delete({ type: leases, namespace: cluster.records.namespace, name: 'watcher' });
  };
  await serve(1);
  const { name: first } = JSON.parse(entries[0]);
  await stack.initialise();
  await serve(1);
  const key = { type: 'helmcharts.helm.cattle.io', namespace: 'default', name: 'absent' };
  const body = formatMessage({ type: 'work', cluster: first, key });
  const idle = async () => (await stack.functions.reconcile.invoke({ Records: [{ body }] }), 1);
  const coldStart = await measure('reconcile', idle);
  stack.poll(1);

  const charts = (round: number) =>
    names.map((name) => helmChart('default', name, chart, { set: { image: `app:${round}` } }));
  const { install, upgrade, sweep, poll } = await watched(async () => {
    await rollOut([helmChart('default', 'warm-up', chart)], 1);
    const install = await measure('reconcile', () => rollOut(charts(1), 1));
    const upgrade = await measure('reconcile', () => rollOut(charts(2), 2));
    await rollOut([tenObjects], 1);
    const sweep = await measure('reconcile', async () => {
      const key = await cluster.keyOf(tenObjects);
      for (let turn = 0; turn < count; turn++) {
        await stack.queues.work.send({
          type: 'work',
          cluster: first,
          key,
          dueAt: (await cluster.record(tenObjects)).dueAt,
        });
        await drained();
      }
      return count;
    });
    const annotations = { 'helm.sdk.operatorframework.io/reconcile-period': '2s' };
    const polled = operand('App', 'default', 'polled', {}, { annotations });
    await rollOut([polled], 1);
    // In Lambda the watcher has a folder polled only once.
    await sleep(5000);
    const poll = await measure('reconcile', async () => {
      const [key, { poll }] = [await cluster.keyOf(polled), await cluster.published(polled)];
      for (let turn = 0; turn < count; turn++) {
        await stack.queues.work.send({ type: 'work', cluster: first, key, poll: poll.source });
        await Promise.all([drained(), sleep(3000)]);
      }
      return count;
    });
    await cluster.delete(polled);
    await drained();
    return { install, upgrade, sweep, poll };
  });
  await serve(1);
  await copySettledRelease(cluster, 50 - (await cluster.records.list()).length);

  const warm = async (handler: 'watch' | 'deadLetters') => {
    await stack.functions[handler].invoke();
    return measure(handler, async () => (await stack.functions[handler].invoke(), 1));
  };
  const oneRun = async (clusters: number, timeoutMs?: number) => {
    await serve(clusters);
    const startedAt = stack.functions.watch.lines.length;
    const usage = await measure('watch', async () => (await stack.functions.watch.invoke({}, timeoutMs), 1));
    const lines = stack.functions.watch.lines.slice(startedAt).map((line) => JSON.parse(line));
    assert.partialDeepStrictEqual(
      lines.findLast((line) => line._aws),
      { Releases: clusters * 50, SilentClusters: 0 },
    );
    return usage;
  };
  const leaving = async () => {
    const before = (await readHeartbeat(cluster.records))?.at;
    return watched(async () => {
      await eventually(async () => (await readHeartbeat(cluster.records))?.at !== before);
      await sleep(10_000);
      return warm('watch');
    });
  };
  const deadLetters = await warm('deadLetters');
  const { environment } = stack.functions.watch.config;
  const continuous = environment.HELMQ_DEPLOYMENT;
  environment.HELMQ_DEPLOYMENT = JSON.stringify({ ...JSON.parse(continuous), looksOnce: true });
  const look = await warm('watch');
  environment.HELMQ_DEPLOYMENT = continuous;
  const watcher20 = await oneRun(20, 70_000);
  const [leave, deadLetters20] = [await leaving(), await warm('deadLetters')];
  const sockets = () => Object.values(stack.endpoints).reduce((sum, endpoint) => sum + endpoint.sockets.size, 0);
  let mostSockets = 0;
  const counting = setInterval(() => (mostSockets = Math.max(mostSockets, sockets())), 500);
  const watcher50 = await oneRun(50).finally(() => clearInterval(counting));
  console.log(`The watcher of 50 clusters had ${mostSockets} connections to them at most.`);
  return { coldStart, install, upgrade, sweep, poll, look, leave, watcher20, watcher50, deadLetters, deadLetters20 };
}

function printTable(rows: unknown[][]) {
  const [head, ...body] = rows.map((row) => `| ${row.join(' | ')} |`);
  console.log([head, `|${'---|'.repeat(rows[0].length)}`, ...body, ''].join('\n'));
}

try {
  const usage = await measureAll();
  const titles = {
    ...{ coldStart: 'Cold start, with nothing to do', install: 'Install', upgrade: 'Upgrade' },
    ...{ sweep: 'Sweep', poll: 'Poll', look: 'Watcher: one look at 1 cluster', leave: 'Watcher: a run that leaves' },
    ...{ watcher20: 'Watcher: first minute, 20 clusters', watcher50: 'Watcher: a whole run, 50 clusters' },
    ...{ deadLetters: 'Dead-letter pass, 1 cluster', deadLetters20: 'Dead-letter pass, 20 clusters' },
  };
  console.log(`${cpus().length} x ${cpus()[0].model}, load ${loadavg()[1].toFixed(1)}\n`);
  printTable([
    ['Work', 'Invocations', 'CPU, ms', 'Wall, ms', 'Node memory, MiB', 'API requests', 'SQS calls', 'Log bytes'],
    ...Object.entries(usage).map(([name, used]) => [
      titles[name],
      used.invocations.toFixed(1),
      ...[used.cpuMs, used.wallMs, used.peakMemoryMib, used.apiRequests].map(Math.round),
      used.sqsCalls.toFixed(1),
      Math.round(used.logBytes),
    ]),
  ]);
  const shapes = {
    '1 cluster of 50 releases, once a minute, no dashboard': { clusters: 1, releases: 50, isFrugal: true },
    '1 of 50': { clusters: 1, releases: 50 },
    '1 of 1,000': { clusters: 1, releases: 1000 },
    '20 of 50': { clusters: 20, releases: 1000 },
    // For docs/performance.md.
    '1 of 10,000': { clusters: 1, releases: 10_000 },
  };
  const costs = Object.values(shapes).map((shape) => monthlyCosts(usage, shape));
  printTable([
    ['US dollars a month', ...Object.keys(shapes)],
    ...Object.keys(costs[0]).map((item) => [item, ...costs.map((cost) => cost[item].toFixed(2))]),
  ]);
} finally {
  await stack.stop();
  await cluster.stop();
  rmSync(folder, { recursive: true, force: true });
}
