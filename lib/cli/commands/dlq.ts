import type { Command } from 'commander';
import { type DeadRelease, groupByCause } from '../../inspect/cause-groups.ts';
import type { Letters } from '../dead-letters.ts';
import { type Answer, clusterViews, isFleet, valuesOf } from '../fleet/answers.ts';
import type { Change } from '../fleet/changes.ts';
import { addFleetFlags } from '../fleet/flags.ts';
import { reportMissingEverywhere } from '../fleet/missing.ts';
import { clusterColumn, type InCluster, printFleetTable, remarkFaults } from '../fleet/rows.ts';
import { examples, type GlobalOptions } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark, remarkOn } from '../output.ts';
import {
  causeColumns,
  clustersColumn,
  deadLetterColumns,
  printDeadLetter,
  printOutcome,
  refuseUnserved,
} from '../releases.ts';
import { printFields } from '../table.ts';
import { print } from '../terminal.ts';

interface DlqOptions extends GlobalOptions, OutputOptions {
  allNamespaces?: boolean;
  all?: boolean;
  cause?: string;
  byCause?: boolean;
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
    addFleetFlags(command)
      .argument('[name...]', "the resource's NAME or KIND/NAME")
      .option('--all', 'every dead letter')
      .option('--cause <id>', 'those of one row of dlq list --by-cause');

  addFleetFlags(
    subcommand(
      'list',
      'list the dead letters, with their causes',
      '',
      '--by-cause',
      '--by-cause --all-contexts',
      '-n apps -o json',
    ),
  )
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

/** Does `work` with the dead letters that the names and flags select in each cluster. */
async function withLetters<T>(
  names: string[],
  command: Command,
  work: (selected: Letters) => Promise<T> | T,
  report: (answers: Answer<T>[]) => Promise<void> | void,
): Promise<void> {
  const { namespace, allNamespaces, all, cause } = command.optsWithGlobals<DlqOptions>();
  if ([names.length > 0, all, cause].filter(Boolean).length > 1)
    throw new Error('give only one of NAME, --all and --cause');
  const { askClusters } = await import('../fleet/ask.ts');
  const { selectLetters } = await import('../dead-letters.ts');
  const choice = { names, cause, scope: allNamespaces ? undefined : namespace };
  await askClusters(command, async (cluster) => work(await selectLetters(cluster, choice)), report);
}

function viewsOf(answers: Answer<Letters>[]): InCluster<DeadRelease>[] {
  return valuesOf(answers).flatMap(({ letters }) => letters.map(({ view }) => view));
}

function remarkNone(): void {
  remark('No dead letters found.');
}

async function list({ byCause, output, headers }: DlqOptions, command: Command): Promise<void> {
  const { warnUnlessRunning } = await import('../cluster.ts');
  const layout = { wide: output === 'wide', headers };
  const report = async (answers: Answer<Letters>[]): Promise<void> => {
    const views = viewsOf(answers);
    const groups = (byCause ? groupByCause(views) : []).map((group) => ({
      ...group,
      clusters: isFleet(answers) ? [...new Set(group.releases.flatMap(({ cluster }) => cluster ?? []))] : undefined,
    }));
    if (isStructured(output)) {
      await printStructured({ items: byCause ? groups : views, clusters: clusterViews(answers) }, output);
    } else if (byCause) {
      const table = { rows: groups, columns: causeColumns, clusterColumn: clustersColumn(layout.wide) };
      printFleetTable<(typeof groups)[number]>(answers, { ...table, ifEmpty: remarkNone }, layout);
    } else {
      printFleetTable(answers, { rows: views, columns: deadLetterColumns, clusterColumn, ifEmpty: remarkNone }, layout);
    }
    await Promise.all(valuesOf(answers).map(({ cluster }) => warnUnlessRunning(cluster)));
    remarkFaults(answers);
  };
  await withLetters([], command, (selected) => selected, report);
}

async function show(names: string[], { output }: DlqOptions, command: Command): Promise<void> {
  const report = async (answers: Answer<Letters>[]): Promise<void> => {
    const items = viewsOf(answers);
    const clusters = clusterViews(answers);
    if (isStructured(output))
      await printStructured(names.length === 1 && !clusters ? items[0] : { items, clusters }, output);
    else printLetters(answers);
    for (const { cluster, missing } of valuesOf(answers)) {
      for (const { message } of missing) remarkOn(cluster.name, 'note', message);
    }
    reportMissingEverywhere(answers);
    remarkFaults(answers);
  };
  await withLetters(names, command, (selected) => selected, report);
}

function printLetters(answers: Answer<Letters>[]): void {
  const blocks = [
    ...viewsOf(answers).map((view) => () => printDeadLetter(view)),
    ...answers.flatMap(({ cluster, fault }) =>
      fault
        ? () =>
            printFields([
              ['Cluster', cluster],
              [fault.status, fault.message, 'red'],
            ])
        : [],
    ),
  ];
  if (blocks.length === 0) remarkNone();
  for (const [index, printBlock] of blocks.entries()) {
    if (index > 0) print();
    printBlock();
  }
}

async function redrive(names: string[], _options: unknown, command: Command): Promise<void> {
  const { carryOut, newOrder, refusal } = await import('../../operate/order.ts');
  const { planRetry } = await import('../../operate/retry.ts');
  const { warnUnlessRunning } = await import('../cluster.ts');
  const { tally } = await import('../fleet/changes.ts');
  const { printSteps } = await import('../orders.ts');
  await changeLetters(names, command, 'redriven', async ({ cluster, letters, missing }) => {
    const order = await newOrder(cluster.kube);
    const steps = letters.flatMap(({ found, view }) => {
      // A request that no worker takes would only hide the dead letter. The others still get theirs.
      if (view.state === 'Unserved')
        return cluster.name === undefined ? [] : refusal(found, `is Unserved: ${view.message}`);
      const step = planRetry(found, order);
      // One that helmq is to leave alone must not fail a redrive of many.
      if (step.isRefused) return { ...step, isRefused: names.length > 0 && view.rollback !== null };
      return { ...step, outcome: view.pause ? 'redriven, and waits for its pause to end' : 'redriven' };
    });
    const done = await carryOut(cluster.records, steps, order);
    printSteps(done, false, cluster.name);
    await warnUnlessRunning(cluster);
    if (cluster.name === undefined) refuseUnserved(letters.map(({ view }) => view));
    return { ...tally(done), missing };
  });
}

async function purge(names: string[], _options: unknown, command: Command): Promise<void> {
  const [{ default: pMap }, { ignoring }] = await Promise.all([import('p-map'), import('../../kube/error.ts')]);
  const { writesAtOnce } = await import('../../operate/order.ts');
  const { failedWrite } = await import('../fleet/changes.ts');
  await changeLetters(names, command, 'purged', async ({ cluster, letters, missing }) => {
    const errors: unknown[] = [];
    let changed = 0;
    const purgeOne = async ({ found, view }: Letters['letters'][number]): Promise<void> => {
      if (errors.length > 0) return;
      await cluster.records.purgeDeadLetter(found);
      printOutcome(view, 'purged');
      changed++;
    };
    await pMap(
      letters,
      // A release that has been deleted since the list must not stop the rest. Writes under way end before the count.
      (letter) =>
        purgeOne(letter)
          .catch(ignoring(404))
          .catch((error: unknown) => errors.push(error)),
      { concurrency: writesAtOnce },
    );
    if (errors.length > 0) throw failedWrite(errors[0], changed > 0);
    return { changed, refusals: [], missing };
  });
}

async function changeLetters(
  names: string[],
  command: Command,
  verb: string,
  change: (selected: Letters) => Promise<Change>,
): Promise<void> {
  const { all, cause } = command.opts<DlqOptions>();
  if (names.length === 0 && !all && !cause) throw new Error(`say what to ${command.name()}: a NAME, --cause or --all`);
  const { reportChanges } = await import('../fleet/changes.ts');
  const work = (selected: Letters): Promise<Change> => {
    // One of several clusters has a row that says so.
    if (selected.letters.length === 0 && selected.cluster.name === undefined) remarkNone();
    return change(selected);
  };
  await withLetters(names, command, work, (answers) => reportChanges(answers, verb));
}
