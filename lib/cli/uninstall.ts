import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import pMap from 'p-map';
import { disownAnnotation } from '../dialects/dialect.ts';
import { isAlive } from '../records/heartbeat.ts';
import { shortName } from '../release/key.ts';
import type { Settings } from '../settings/settings.ts';
import { freeAll } from '../uninstall/free.ts';
import { type Found, stateObjects, titleOf } from '../uninstall/own-objects.ts';
import { containersOf, type Held, heldResources, planUninstall, type UninstallPlan } from '../uninstall/plan.ts';
import { assertStopped, stopChart } from '../uninstall/stop.ts';
import { formatDuration, roughly } from '../util/duration.ts';
import { counted, plainText } from '../util/text.ts';
import { type Cluster, openCluster, runningSettings } from './cluster.ts';
import { timedOut } from './exit-codes.ts';
import { remark } from './output.ts';
import { terminalLog } from './terminal-log.ts';
import { print } from './terminal.ts';

interface UninstallOptions {
  yes?: boolean;
  dryRun?: boolean;
  timeout: number;
}

const say = (line: string): void => print(plainText(line));
const nameOf = ({ dialect, key }: Held): string => `${dialect.type.kind} ${shortName(key)}`;
const isDeployment = ({ type }: Found): boolean => type.kind === 'Deployment';

export async function uninstall(command: Command): Promise<void> {
  const { yes, dryRun, timeout } = command.opts<UninstallOptions>();
  if (command.optsWithGlobals().namespace)
    throw new Error('helmq uninstall takes --system-namespace, and no --namespace');
  const cluster = openCluster(command);
  const settings = await runningSettings(cluster, command);
  const plan = await planUninstall(cluster.records, settings);
  say(`On ${cluster.kube.connection.server}, for the helmq of namespace ${settings.systemNamespace}:`);
  for (const step of describe(plan)) say(`  ${step}`);
  if (isDone(plan)) return say('Nothing is left to remove.');
  if (dryRun) return;
  if (!yes && !(await confirmed())) throw new Error('nothing was changed: answer yes, or pass --yes');

  const deadline = AbortSignal.timeout(timeout);
  try {
    await stopAndFree(cluster, settings, plan, deadline);
  } catch (error) {
    if (!deadline.aborted) throw error;
    process.exitCode = timedOut;
    const state = 'helmq is stopped and nothing is deleted: run this again, or start helmq';
    throw new Error(`not done after ${formatDuration(timeout)}. ${state}`, { cause: error });
  }
  await removeOwnObjects(cluster, plan);
  say('helmq is uninstalled, and every release is still installed.');
  if (plan.held.some(({ resource }) => resource)) {
    remark(`For a later helmq to take a resource: kubectl annotate KIND NAME -n NAMESPACE ${disownAnnotation}-`);
  }
}

function isDone({ held, chart, state, containers }: UninstallPlan): boolean {
  const isAllFree = held.every(({ resource }) => !resource);
  return isAllFree && chart.length + state.length === 0 && containers.every(({ keptFor }) => keptFor);
}

function describe({ heartbeat, held, chart, state, containers }: UninstallPlan): string[] {
  const isElsewhere = isAlive(heartbeat, Date.now()) && !chart.some(isDeployment);
  const byKind = Map.groupBy(state, ({ type }) => type.kind);
  return [
    ...(isElsewhere ? ['helmq seems to be running outside the cluster: stop it first'] : []),
    ...chart.filter(isDeployment).map((each) => `stop ${titleOf(each)}`),
    ...held.flatMap((each) => (each.resource ? `free ${nameOf(each)}, and leave its release installed` : [])),
    ...chart.map((each) => `delete ${titleOf(each)}`),
    ...[...byKind].map(([kind, { length }]) => `delete ${counted(length, kind)} of helmq's own`),
    ...containers.map(({ object, keptFor }) =>
      keptFor ? `keep ${titleOf(object)}: ${keptFor}` : `delete ${titleOf(object)}`,
    ),
  ];
}

async function confirmed(): Promise<boolean> {
  process.stderr.write('Go on? [y/N] ');
  for await (const line of createInterface({ input: process.stdin })) {
    process.stdin.destroy();
    return /^y(es)?$/i.test(line.trim());
  }
  return false;
}

async function stopAndFree(
  { records }: Cluster,
  settings: Settings,
  plan: UninstallPlan,
  deadline: AbortSignal,
): Promise<void> {
  await stopChart(records, plan.chart.filter(isDeployment), deadline);
  await assertStopped(records, (ms) => remark(`waiting up to ${roughly(ms)} to see that helmq has stopped`), deadline);
  // Until now, helmq may have taken more.
  const held = await heldResources(records, settings, plan.heartbeat);
  const log = { ...terminalLog(), info() {} };
  const stuck = await freeAll(records, { held, settings, log }, deadline);
  for (const [each, reason] of stuck) remark(`${nameOf(each)} is not free yet: ${reason}`);
  if (stuck.size > 0) deadline.throwIfAborted();
  say(`freed ${counted(held.filter(({ resource }) => resource).length, 'resource')}`);
}

async function removeOwnObjects({ kube, records }: Cluster, { chart }: UninstallPlan): Promise<void> {
  const remove = (object: Found): Promise<boolean> =>
    kube.delete(object, { preconditions: { uid: object.metadata.uid } });
  const state = await stateObjects(records);
  for (const object of chart) await remove(object);
  await pMap(state, remove, { concurrency: 8 });
  say(`deleted ${counted(chart.length + state.length, 'object')} of helmq's own`);
  // Judged again, since something may have been put in them meanwhile.
  for (const { object, keptFor } of await containersOf(records, [...chart, ...state])) {
    if (!keptFor) await remove(object);
    say(keptFor ? `kept ${titleOf(object)}: ${keptFor}` : `deleted ${titleOf(object)}`);
  }
}
