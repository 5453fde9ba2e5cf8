import type { Command } from 'commander';
import { causeId, type DeadRelease, groupByCause, isDead } from '../../inspect/cause-groups.ts';
import { matchesName, parseReleaseName } from '../../inspect/release-name.ts';
import { type ReleaseView, releaseView, titleOf } from '../../inspect/release-view.ts';
import type { ReleaseRecord } from '../../records/record.ts';
import type { Cluster } from '../cluster.ts';
import { examples, type GlobalOptions } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark } from '../output.ts';
import { causeColumns, deadLetterColumns, printDeadLetter, printOutcome, refuseUnserved } from '../releases.ts';
import { printTable } from '../table.ts';
import { print } from '../terminal.ts';

interface DlqOptions extends GlobalOptions, OutputOptions {
  allNamespaces?: boolean;
  all?: boolean;
  cause?: string;
  byCause?: boolean;
}

interface Release {
  found: ReleaseRecord;
  view: ReleaseView;
}

interface Letter extends Release {
  view: DeadRelease;
}

export function addDlqCommands(program: Command): void {
  const dlq = program
    .command('dlq')
    .summary('list, redrive and purge dead letters')
    .description(
      'A dead letter is a release that helmq has given up on, or retries only slowly. Without -n, these commands cover every namespace.',
    )
    .addHelpText('after', examples('helmq dlq list', 'helmq dlq show web', 'helmq dlq redrive --all'));
  const subcommand = (name: string, description: string, ...lines: string[]): Command =>
    dlq
      .command(name)
      .description(description)
      .option('-A, --all-namespaces', 'cover every namespace, which is the default')
      .addHelpText('after', examples(...lines.map((line) => `helmq dlq ${name}${line && ' '}${line}`)));
  const selecting = (command: Command): Command =>
    command
      .argument('[name...]', "the resource's NAME or KIND/NAME")
      .option('--all', 'every dead letter')
      .option('--cause <id>', 'those of one row of dlq list --by-cause');

  subcommand('list', 'list the dead letters, with their causes', '', '--by-cause', '-n apps -o json')
    .alias('ls')
    .option('--by-cause', 'give releases that share a cause one row')
    .addOption(outputOption('wide'))
    .option('--no-headers', 'leave out the line of headers')
    .action(list);
  selecting(subcommand('show', 'show dead letters with their whole causes', 'web -n apps', '--all'))
    .addOption(outputOption())
    .action(show);
  selecting(subcommand('redrive', 'try dead letters again, with fresh retries', 'web', '--all -n apps')).action(
    redrive,
  );
  selecting(subcommand('purge', 'take dead letters off the list, and leave them failed', 'web', '--all')).action(purge);
  subcommand('peek', "show the SQS dead-letter queue's own messages, garbled ones too", '', '-o json')
    .addOption(outputOption('wide'))
    .option('--no-headers', 'leave out the line of headers')
    .action(async (_options: unknown, command: Command) => (await import('../peek.ts')).peek(command));
}

/** The dead letters that the names and flags select. With neither, all in the namespace of `-n` or in the cluster. */
async function select(names: string[], command: Command): Promise<{ cluster: Cluster; letters: Letter[] }> {
  const { namespace, allNamespaces, all, cause } = command.optsWithGlobals<DlqOptions>();
  if ([names.length > 0, all, cause].filter(Boolean).length > 1)
    throw new Error('give only one of NAME, --all and --cause');
  const { heartbeatOf, listRecords, openCluster, pausesOf } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const scope = allNamespaces ? undefined : namespace;
  const records = await listRecords(cluster, scope);
  const [heartbeat, pauses] = await Promise.all([heartbeatOf(cluster), pausesOf(cluster)]);
  const releases = records.map((found) => ({ found, view: releaseView(found, heartbeat, pauses) }));
  if (names.length > 0) return { cluster, letters: names.map((name) => letterNamed(name, releases, cluster, scope)) };
  const letters = releases.flatMap(({ found, view }) =>
    isDead(view) && (!cause || causeId(view) === cause) ? { found, view } : [],
  );
  if (cause && letters.length === 0)
    throw new Error(`no dead letter has the cause "${cause}": see helmq dlq list --by-cause`);
  return { cluster, letters };
}

function letterNamed(text: string, releases: Release[], cluster: Cluster, scope?: string): Letter {
  const wanted = parseReleaseName(text);
  const named = releases.filter(({ found: { record } }) =>
    matchesName(wanted, record.key, record.state.resource?.kind),
  );
  const dead = named.filter((letter): letter is Letter => isDead(letter.view));
  const nearby = dead.filter(({ view }) => view.namespace === cluster.namespace);
  const [letter, ...others] = nearby.length > 0 ? nearby : dead;
  if (letter && others.length === 0) return letter;
  if (letter) {
    const titles = [letter, ...others].slice(0, 5).map(({ view }) => titleOf(view));
    throw new Error(`"${text}" could be ${titles.join(' or ')}: give -n, or KIND/NAME`);
  }
  const [{ view } = {}] = named;
  if (view) throw new Error(`${titleOf(view)} is not a dead letter: it is ${view.state}`);
  throw new Error(`helmq has no release "${text}"${scope ? ` in namespace ${scope}` : ''}`);
}

async function list({ byCause, output, headers }: DlqOptions, command: Command): Promise<void> {
  const { cluster, letters } = await select([], command);
  const views = letters.map(({ view }) => view);
  const layout = { wide: output === 'wide', headers };
  if (isStructured(output)) await printStructured({ items: byCause ? groupByCause(views) : views }, output);
  else if (views.length === 0) remark('No dead letters found.');
  else if (byCause) printTable(groupByCause(views), causeColumns, layout);
  else printTable(views, deadLetterColumns, layout);
  await (await import('../cluster.ts')).warnUnlessRunning(cluster);
}

async function show(names: string[], { output }: DlqOptions, command: Command): Promise<void> {
  const views = (await select(names, command)).letters.map(({ view }) => view);
  if (isStructured(output)) return printStructured(names.length === 1 ? views[0] : { items: views }, output);
  if (views.length === 0) remark('No dead letters found.');
  for (const [index, view] of views.entries()) {
    if (index > 0) print();
    printDeadLetter(view);
  }
}

async function redrive(names: string[], _options: unknown, command: Command): Promise<void> {
  const { carryOut, newOrder } = await import('../../operate/order.ts');
  const { planRetry } = await import('../../operate/retry.ts');
  const { printSteps } = await import('../orders.ts');
  const { cluster, letters } = await selectToChange(names, command);
  // A request that no worker takes would only hide the dead letter. The others still get theirs.
  const served = letters.filter(({ view }) => view.state !== 'Unserved');
  const order = await newOrder(cluster.kube);
  const steps = served.map(({ found, view }) => {
    const step = planRetry(found, order);
    // One that helmq is to leave alone must not fail a redrive of many.
    if (step.isRefused) return { ...step, isRefused: names.length > 0 && view.rollback !== null };
    return { ...step, outcome: view.pause ? 'redriven, and waits for its pause to end' : 'redriven' };
  });
  printSteps(await carryOut(cluster.records, steps, order));
  await (await import('../cluster.ts')).warnUnlessRunning(cluster);
  refuseUnserved(letters.map(({ view }) => view));
}

async function purge(names: string[], _options: unknown, command: Command): Promise<void> {
  const [{ default: pMap }, { ignoring }] = await Promise.all([import('p-map'), import('../../kube/error.ts')]);
  const { writesAtOnce } = await import('../../operate/order.ts');
  const { cluster, letters } = await selectToChange(names, command);
  await pMap(
    letters,
    // A release that has been deleted since the list must not stop the rest.
    ({ found, view }) => cluster.records.purgeDeadLetter(found).then(() => printOutcome(view, 'purged'), ignoring(404)),
    { concurrency: writesAtOnce },
  );
}

async function selectToChange(names: string[], command: Command): ReturnType<typeof select> {
  const { all, cause } = command.opts<DlqOptions>();
  if (names.length === 0 && !all && !cause) throw new Error(`say what to ${command.name()}: a NAME, --cause or --all`);
  const selected = await select(names, command);
  if (selected.letters.length === 0) remark('No dead letters found.');
  return selected;
}
