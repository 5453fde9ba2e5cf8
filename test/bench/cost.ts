// Measures the synthesised functions on this machine, and prints the tables of docs/cost.md: `npm run bench:cost`.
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

const count = 10;
const chart = { ...echoChart, 'templates/deployment.yaml': deploymentTemplate };
const folder = mkdtempSync(join(tmpdir(), 'helmq-cost-'));
const [cluster, stack] = [new TestCluster(), new LocalStack()];
const names = Array.from({ length: count }, (_, index) => `web-${index}`);

/** What one function used while `work` ran, for each of `units` units of work. */
async function measure(handler: keyof LocalStack['functions'], work: () => Promise<number>): Promise<Usage> {
  const { invocations, lines, config } = stack.functions[handler];
  const { calls } = stack.aws;
  const { holders } = stack.endpoint;
  const [firstInvocation, firstLine, firstCall, firstRequest] = [invocations, lines, calls, holders].map(
    (all) => all.length,
  );
  const units = await work();
  const ours = invocations.slice(firstInvocation);
  const total = (part: (invocation: Invocation) => number) => ours.reduce((sum, each) => sum + part(each), 0) / units;
  const isOurs = (role: string) => role === stack.roles[handler];
  return {
    memoryMib: config.memoryMib,
    invocations: ours.length / units,
    cpuMs: total(({ cpuMs }) => cpuMs),
    wallMs: total(({ durationMs, initMs = 0 }) => durationMs + initMs),
    peakMemoryMib: Math.max(...ours.map(({ peakMemoryMib }) => peakMemoryMib)),
    sqsCalls:
      calls.slice(firstCall).filter(({ role, action }) => isOurs(role) && action.startsWith('sqs:')).length / units,
    apiRequests: holders.slice(firstRequest).filter(isOurs).length / units,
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
  await stack.deploy(cluster, {
    cluster: 'demo',
    minInterval: '1s',
    watches: writeWatches(folder, { App: { chart } }),
  });
  await stack.initialise();
  const key = { type: 'helmcharts.helm.cattle.io', namespace: 'default', name: 'absent' };
  const body = formatMessage({ type: 'work', key });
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
        await stack.queues.work.send({ type: 'work', key, dueAt: (await cluster.record(tenObjects)).dueAt });
        await drained();
      }
      return count;
    });
    const annotations = { 'helm.sdk.operatorframework.io/reconcile-period': '2s' };
    const polled = operand('App', 'default', 'polled', {}, { annotations });
    await rollOut([polled], 1);
    const poll = await measure('reconcile', async () => {
      const { invocations } = stack.functions.reconcile;
      const first = invocations.length;
      await eventually(() => invocations.length >= first + count);
      return invocations.length - first;
    });
    await cluster.delete(polled);
    await drained();
    return { install, upgrade, sweep, poll };
  });
  await copySettledRelease(cluster, 1000);

  const warmRun = async (handler: 'watch' | 'deadLetters') => {
    await stack.functions[handler].invoke({}, 20_000);
    return measure(handler, async () => (await stack.functions[handler].invoke(), 1));
  };
  return {
    coldStart,
    install,
    upgrade,
    sweep,
    poll,
    watcher: await warmRun('watch'),
    deadLetters: await warmRun('deadLetters'),
  };
}

function printTable(rows: unknown[][]) {
  const [head, ...body] = rows.map((row) => `| ${row.join(' | ')} |`);
  console.log([head, `|${'---|'.repeat(rows[0].length)}`, ...body, ''].join('\n'));
}

try {
  const usage = await measureAll();
  const titles = {
    ...{ coldStart: 'Cold start, with nothing to do', install: 'Install', upgrade: 'Upgrade' },
    ...{ sweep: 'Sweep', poll: 'Poll', watcher: 'Watcher run, at 1,000 releases', deadLetters: 'Dead-letter pass' },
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
  // The last is for docs/performance.md.
  const sizes = [10, 100, 1000, 10_000];
  const costs = sizes.map((releases) => monthlyCosts(usage, releases));
  printTable([
    ['US dollars a month', ...sizes.map((size) => `${size.toLocaleString('en')} releases`)],
    ...Object.keys(costs[0]).map((item) => [item, ...costs.map((cost) => cost[item].toFixed(2))]),
  ]);
} finally {
  await stack.stop();
  await cluster.stop();
  rmSync(folder, { recursive: true, force: true });
}
