import { type Command, InvalidArgumentError } from 'commander';
import { type Phase, phases, releaseDetail, releaseView } from '../../inspect/release-view.ts';
import { examples } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark } from '../output.ts';
import { printDetail, releaseColumns } from '../releases.ts';
import { printTable } from '../table.ts';

interface ListOptions extends OutputOptions {
  allNamespaces?: boolean;
  state?: Phase[];
}

export function addListCommands(program: Command): void {
  program
    .command('list')
    .alias('ls')
    .summary('list releases and their states')
    .description("Lists the releases that helmq manages, by their resources' names.")
    .option('-A, --all-namespaces', 'list those of every namespace')
    .option('--state <states>', `only those in these states, separated by commas: ${phases.join(', ')}`, states)
    .addOption(outputOption('wide'))
    .option('--no-headers', 'leave out the line of headers')
    .addHelpText('after', examples('helmq list', 'helmq list -A --state failed,blocked', 'helmq list -n apps -o json'))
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

async function list({ allNamespaces = false, state, output, headers }: ListOptions, command: Command): Promise<void> {
  const { heartbeatOf, listRecords, openCluster, warnUnlessRunning } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const records = await listRecords(cluster, allNamespaces ? undefined : cluster.namespace);
  const heartbeat = await heartbeatOf(cluster);
  const items = records
    .map((found) => releaseView(found, heartbeat))
    .filter((view) => !state || state.includes(view.state));
  if (isStructured(output)) await printStructured({ items }, output);
  else if (items.length > 0) printTable(items, releaseColumns(allNamespaces), { wide: output === 'wide', headers });
  else remark(allNamespaces ? 'No releases found.' : `No releases found in namespace ${cluster.namespace}.`);
  await warnUnlessRunning(cluster);
}

async function status(name: string, { output }: OutputOptions, command: Command): Promise<void> {
  const { findRecord, heartbeatOf, openCluster, warnUnlessRunning } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const detail = releaseDetail(await findRecord(cluster, name), await heartbeatOf(cluster));
  if (isStructured(output)) await printStructured(detail, output);
  else printDetail(detail);
  await warnUnlessRunning(cluster);
}
