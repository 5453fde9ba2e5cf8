import { type Command, InvalidArgumentError } from 'commander';
import { type Phase, phases, releaseDetail, type ReleaseView, releaseView } from '../../inspect/release-view.ts';
import type { Cluster } from '../cluster.ts';
import { type Answer, clusterViews, isFleet, valuesOf } from '../fleet/answers.ts';
import { addFleetFlags } from '../fleet/flags.ts';
import { clusterColumn, type InCluster, printFleetTable, remarkFaults } from '../fleet/rows.ts';
import { examples } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark, remarkOn } from '../output.ts';
import { printDetail, releaseColumns } from '../releases.ts';
import { byTime, changesAfter, type RecentChange } from '../../inspect/history/recent.ts';
import { recentColumns } from '../revisions.ts';
import { period } from '../selection-options.ts';

interface ListOptions extends OutputOptions {
  allNamespaces?: boolean;
  state?: Phase[];
  since?: number;
}

/** What `list` has found in one cluster. */
interface Listing {
  cluster: Cluster;
  items: InCluster<ReleaseView & { changes?: RecentChange[] }>[];
  /** About the pauses of namespaces and of the cluster. */
  notes: string[];
}

export function addListCommands(program: Command): void {
  addFleetFlags(program.command('list'))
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
        'helmq list -A --all-contexts',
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

async function list(options: ListOptions, command: Command): Promise<void> {
  const { askClusters } = await import('../fleet/ask.ts');
  const { warnUnlessRunning } = await import('../cluster.ts');
  await askClusters(
    command,
    (cluster) => listingOf(cluster, options),
    async (answers) => {
      await printListings(answers, options);
      const listings = valuesOf(answers);
      for (const { cluster, notes } of listings) for (const note of notes) remarkOn(cluster.name, 'note', note);
      await Promise.all(listings.map(({ cluster }) => warnUnlessRunning(cluster)));
      remarkFaults(answers);
    },
  );
}

async function listingOf(cluster: Cluster, { allNamespaces, state, since }: ListOptions): Promise<Listing> {
  const { heartbeatOf, listRecords, pausesOf } = await import('../cluster.ts');
  const { describeWidePause } = await import('../../inspect/pause-findings.ts');
  const { hasEnded } = await import('../../records/pauses.ts');
  const records = await listRecords(cluster, allNamespaces ? undefined : cluster.namespace);
  const [heartbeat, pauses] = await Promise.all([heartbeatOf(cluster), pausesOf(cluster)]);
  const now = Date.now();
  const items = records
    .map((found) => ({
      cluster: cluster.name,
      ...releaseView(found, heartbeat, pauses),
      changes: since ? changesAfter(found.record.state, now - since) : undefined,
    }))
    .filter((view) => (!state || isIn(state, view)) && view.changes?.length !== 0);
  const wide = (pauses ?? []).filter(
    (pause) => !hasEnded(pause, now) && (allNamespaces || (pause.namespace ?? cluster.namespace) === cluster.namespace),
  );
  return { cluster, items, notes: wide.map((pause) => describeWidePause(pause, now)) };
}

async function printListings(
  answers: Answer<Listing>[],
  { allNamespaces = false, since, output, headers }: ListOptions,
): Promise<void> {
  const listings = valuesOf(answers);
  const items = listings.flatMap((listing) => listing.items);
  if (isStructured(output)) return printStructured({ items, clusters: clusterViews(answers) }, output);
  const namespaces = [...new Set(listings.map(({ cluster }) => cluster.namespace))];
  const where = allNamespaces ? '' : ` in namespace ${namespaces.join(' or ')}`;
  const table = { clusterColumn, ifEmpty: () => remark(`No ${since ? 'changes' : 'releases'} found${where}.`) };
  const layout = { wide: output === 'wide', headers };
  // Each context has a namespace of its own.
  const withNamespace = allNamespaces || isFleet(answers);
  if (since) {
    const changes = items.flatMap(
      (release) => release.changes?.map((change) => ({ ...change, cluster: release.cluster, release })) ?? [],
    );
    return printFleetTable(
      answers,
      { ...table, rows: changes.sort(byTime), columns: recentColumns(withNamespace) },
      layout,
    );
  }
  const withPauses = items.some(({ pause }) => pause);
  printFleetTable(answers, { ...table, rows: items, columns: releaseColumns(withNamespace, withPauses) }, layout);
}

async function status(name: string, { output }: OutputOptions, command: Command): Promise<void> {
  const { findRecord, heartbeatOf, openCluster, pausesOf, warnUnlessRunning } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const detail = releaseDetail(await findRecord(cluster, name), await heartbeatOf(cluster), await pausesOf(cluster));
  if (isStructured(output)) await printStructured(detail, output);
  else printDetail(detail);
  await warnUnlessRunning(cluster);
}
