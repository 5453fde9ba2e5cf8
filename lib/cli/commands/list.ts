import { type Command, InvalidArgumentError } from 'commander';
import { type Phase, phases, releaseDetail, type ReleaseView, releaseView } from '../../inspect/release-view.ts';
import { examples } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark } from '../output.ts';
import { printDetail, releaseColumns } from '../releases.ts';
import { printTable } from '../table.ts';
import { byTime, changesAfter } from '../../inspect/history/recent.ts';
import { recentColumns } from '../revisions.ts';
import { period } from '../selection-options.ts';

interface ListOptions extends OutputOptions {
  allNamespaces?: boolean;
  state?: Phase[];
  since?: number;
}

export function addListCommands(program: Command): void {
  program
    .command('list')
    .alias('ls')
    .summary('list releases and their states')
    .description("Lists the releases that helmq manages, by their resources' names.")
    .option('-A, --all-namespaces', 'list those of every namespace')
    .option('--state <states>', `only those in these states, separated by commas: ${phases.join(', ')}`, states)
    .option('--since <duration>', 'show what has changed in this time, and why', period)
    .addOption(outputOption('wide'))
    .option('--no-headers', 'leave out the line of headers')
    .addHelpText(
      'after',
      examples(
        'helmq list',
        'helmq list -A --state failed,blocked',
        'helmq list -A --since 12h',
        'helmq list -n apps -o json',
      ),
    )
    .action(list);
  program
    .command('status')
    .summary("show one release's state, cause and history")
    .description("Shows a release's state, the whole cause of its failure, its revisions and its earlier failures.")
    .argument('<name>', "the resource's NAME or KIND/NAME")
    .addOption(outputOption())
    .addHelpText('after', examples('helmq status web -n apps', 'helmq status helmrelease/web -o json'))
    .action(status);
}

function states(text: string): Phase[] {
  return text.split(',').map((word) => {
    const phase = phases.find((name) => name.toLowerCase() === word.trim().toLowerCase());
    if (!phase) throw new InvalidArgumentError(`The states are ${phases.join(', ')}.`);
    return phase;
  });
}

/** A release that has failed is shown as that, and may be paused too. */
function isIn(states: Phase[], view: ReleaseView): boolean {
  return states.includes(view.state) || (states.includes('Paused') && view.pause !== null);
}

async function list(
  { allNamespaces = false, state, since, output, headers }: ListOptions,
  command: Command,
): Promise<void> {
  const { heartbeatOf, listRecords, openCluster, pausesOf, warnUnlessRunning } = await import('../cluster.ts');
  const { describeWidePause } = await import('../../inspect/pause-findings.ts');
  const { hasEnded } = await import('../../records/pauses.ts');
  const cluster = openCluster(command);
  const records = await listRecords(cluster, allNamespaces ? undefined : cluster.namespace);
  const [heartbeat, pauses] = await Promise.all([heartbeatOf(cluster), pausesOf(cluster)]);
  const now = Date.now();
  const items = records
    .map((found) => ({
      ...releaseView(found, heartbeat, pauses),
      changes: since ? changesAfter(found.record.state, now - since) : undefined,
    }))
    .filter((view) => (!state || isIn(state, view)) && view.changes?.length !== 0);
  const wide = (pauses ?? []).filter(
    (pause) => !hasEnded(pause, now) && (allNamespaces || (pause.namespace ?? cluster.namespace) === cluster.namespace),
  );
  const layout = { wide: output === 'wide', headers };
  const changes = items.flatMap((release) => release.changes?.map((change) => ({ ...change, release })) ?? []);
  if (isStructured(output)) await printStructured({ items }, output);
  else if (items.length === 0)
    remark(`No ${since ? 'changes' : 'releases'} found${allNamespaces ? '' : ` in namespace ${cluster.namespace}`}.`);
  else if (since) printTable(changes.sort(byTime), recentColumns(allNamespaces), layout);
  else
    printTable(
      items,
      releaseColumns(
        allNamespaces,
        items.some(({ pause }) => pause),
      ),
      layout,
    );
  for (const pause of wide) remark(`note: ${describeWidePause(pause, now)}`);
  await warnUnlessRunning(cluster);
}

async function status(name: string, { output }: OutputOptions, command: Command): Promise<void> {
  const { findRecord, heartbeatOf, openCluster, pausesOf, warnUnlessRunning } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const detail = releaseDetail(await findRecord(cluster, name), await heartbeatOf(cluster), await pausesOf(cluster));
  if (isStructured(output)) await printStructured(detail, output);
  else printDetail(detail);
  await warnUnlessRunning(cluster);
}
