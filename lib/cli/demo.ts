import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { delimiter, dirname, join, resolve } from 'node:path';
import { isDead } from '../inspect/cause-groups.ts';
import { type Demo, type DemoCluster, startDemo } from '../sandbox/demo/demo.ts';
import type { Log } from '../log/log.ts';
import { counted } from '../util/text.ts';
import { startFleetUi, startUi, type Ui } from '../ui/server.ts';
import { paint, remark } from './output.ts';
import { printDeadLetter, releaseColumns } from './releases.ts';
import { printTable } from './table.ts';
import { terminalLog } from './terminal-log.ts';
import { interrupted, print } from './terminal.ts';

const packageRoot = dirname(findPackageJSON(import.meta.url) ?? '');

export async function runDemo(exit: boolean, count: number): Promise<void> {
  // The report says what the first passes did. The log takes over after it.
  const terminal = terminalLog();
  const log: Log = { ...terminal, info() {}, warn() {} };
  const demo = await startDemo(join(packageRoot, 'examples'), count, log, (stage) =>
    print(paint('dim', `${stage}...`)),
  );
  try {
    printReport(demo);
    if (surprisesOf(demo).length > 0) process.exitCode = 1;
    if (exit) return;
    const stopped = interrupted();
    const ui = await servePage(demo);
    printInvitation(demo, ui.url);
    Object.assign(log, terminal);
    await Promise.race([stopped, demo.ended]).finally(() => ui.stop());
  } finally {
    await demo.stop();
  }
}

function servePage({ clusters }: Demo): Promise<Ui> {
  if (clusters.length === 1) return startUi(clusters[0].services, { label: 'sandbox, simulated node' });
  return startFleetUi(clusters.map(({ name, services }) => ({ name, connect: () => Promise.resolve(services) })));
}

function surprisesOf({ clusters }: Demo): string[] {
  return clusters.flatMap(({ name, surprises }) =>
    surprises.map((text) => (clusters.length > 1 ? `${name}: ${text}` : text)),
  );
}

function heading(text: string): void {
  print(`\n${paint(['bold', 'underline'], text)}\n`);
}

function printCluster({ releases }: DemoCluster, where: string): void {
  heading(`Releases${where}`);
  printTable(releases, releaseColumns(false));
  heading(`Dead letters${where}`);
  for (const letter of releases.filter(isDead)) {
    printDeadLetter(letter);
    print();
  }
}

function printReport(demo: Demo): void {
  const { clusters } = demo;
  for (const cluster of clusters) printCluster(cluster, clusters.length > 1 ? ` in ${cluster.name}` : '');
  const releases = clusters.flatMap((cluster) => cluster.releases);
  const [dead, surprises] = [releases.filter(isDead), surprisesOf(demo)];
  for (const surprise of surprises) remark(`error: ${surprise}`);
  if (surprises.length > 0) return;
  const outcome = `${releases.length - dead.length} Ready, and ${counted(dead.length, 'dead letter')} that held up no other`;
  print(`${paint('green', 'Every release ended as expected:')} ${outcome}.`);
  print('The node is simulated: Pods get a status, and no container runs.');
}

function printInvitation({ clusters, kubeconfig }: Demo, address: string): void {
  // The first is the kubeconfig's current context.
  const [{ sandbox, examples }] = clusters;
  const isFleet = clusters.length > 1;
  const tools = linkTools(join(sandbox.directory, 'bin'));
  heading('Try it');
  print(`In a browser:\n\n  ${paint('cyan', address)}\n\nIn another terminal:\n`);
  for (const line of [
    `export KUBECONFIG=${shellWord(kubeconfig)}`,
    `export PATH=${shellWord(tools)}:"$PATH"`,
    'helmq explain template-error',
    `kubectl apply -f ${shellWord(join(examples, 'fixes/template-error.yaml'))}`,
    'helmq wait template-error',
    'helm list',
    ...(isFleet ? ['helmq list --all-contexts'] : []),
  ]) {
    print(`  ${line}`);
  }
  print(`\nCtrl-C stops the demo and removes the ${isFleet ? 'sandboxes' : 'sandbox'}.\n`);
}

/** The launcher may have put the tools in its cache, where the person's own shell would not find them. */
function linkTools(folder: string): string {
  mkdirSync(folder);
  symlinkSync(join(packageRoot, 'bin/helmq.js'), join(folder, 'helmq'));
  for (const name of ['kubectl', 'helm']) {
    const path = process.env.PATH?.split(delimiter)
      .map((entry) => resolve(entry, name))
      .find(existsSync);
    if (path) symlinkSync(path, join(folder, name));
  }
  return folder;
}

function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
