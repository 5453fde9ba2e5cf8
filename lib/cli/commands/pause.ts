import type { Command } from 'commander';
import { describeScope } from '../../release/orders.ts';
import { plainText } from '../../util/text.ts';
import type { Cluster } from '../cluster.ts';
import type { Change } from '../fleet/changes.ts';
import { addFleetFlags } from '../fleet/flags.ts';
import { examples } from '../options.ts';
import { naming } from '../output.ts';
import { addSelection, period, type SelectionOptions } from '../selection-options.ts';
import { print } from '../terminal.ts';

interface PauseOptions extends SelectionOptions {
  for?: number;
  keepHolds?: boolean;
}

export function addPauseCommands(program: Command): void {
  addFleetFlags(addSelection(program.command('pause')))
    .summary('keep releases as they are')
    .description(
      'Keeps helmq from installing, upgrading, repairing or uninstalling releases. A rollout under way ends, and helmq rollback still works. With --all it also covers resources that are made later.',
    )
    .option('--for <duration>', 'end the pause by itself after this time', period)
    .addHelpText(
      'after',
      examples(
        'helmq pause web -n apps --for 2h',
        'helmq pause --all -A --reason "incident 4711"',
        'helmq pause --all -A --all-contexts',
      ),
    )
    .action(change);
  addFleetFlags(addSelection(program.command('resume')))
    .summary('end a pause, or the hold after a rollback')
    .description(
      'Lets releases follow their resources again. A release that is named, or selected by -l, is let out of a pause of its namespace or the cluster, which stays for the others.',
    )
    .option('--for <duration>', 'lift the pause only for this time', period)
    .option('--keep-holds', 'end only pauses, and leave rolled-back releases where they are')
    .addHelpText('after', examples('helmq resume web -n apps', 'helmq resume --all -A --dry-run'))
    .action(change);
}

async function change(names: string[], options: PauseOptions, command: Command): Promise<void> {
  const { askClusters } = await import('../fleet/ask.ts');
  const { reportChanges } = await import('../fleet/changes.ts');
  const { checkSelection } = await import('../selection.ts');
  checkSelection(names, command);
  const isPause = command.name() === 'pause';
  await askClusters(
    command,
    (cluster) => changeIn(cluster, isPause, names, options),
    (answers) => reportChanges(answers, isPause ? 'paused' : 'resumed', options.dryRun),
  );
}

/** Prints at once, so that a cluster that is slow to answer holds back no other's lines. */
async function changeIn(cluster: Cluster, isPause: boolean, names: string[], options: PauseOptions): Promise<Change> {
  const { failedWrite, tally } = await import('../fleet/changes.ts');
  const { newOrder } = await import('../../operate/order.ts');
  const { carryOutPauses, planPause, planResume } = await import('../../operate/pause.ts');
  const { readPauses } = await import('../../records/pauses.ts');
  const { warnUnlessRunning } = await import('../cluster.ts');
  const { dryRunSuffix, printSteps } = await import('../orders.ts');
  const { selectIn } = await import('../selection.ts');
  const { releases, scope, missing } = await selectIn(cluster, names, options);
  const request = {
    order: await newOrder(cluster.kube, options.reason),
    releases,
    scope,
    forMs: options.for,
    keepHolds: options.keepHolds,
  };
  const plan = isPause ? planPause(request) : planResume(request, await readPauses(cluster.records));
  const steps = options.dryRun
    ? plan.steps
    : await carryOutPauses(cluster.records, plan).catch((error: unknown) => {
        // Pauses are removed in one write, and lifted in one each.
        throw failedWrite(error, plan.wide.filter(({ isRemoved }) => !isRemoved).length > 1);
      });
  // Among many, those that were not paused are not worth a line each.
  const changed = steps.filter(({ event, isRefused }) => names.length > 0 || event || isRefused);
  printSteps(changed, options.dryRun, cluster.name);
  for (const { pause, outcome, reason } of plan.wide) {
    const later = reason === 'Paused' ? ', with resources that are made later' : '';
    print(plainText(naming(cluster.name, `${describeScope(pause)} ${outcome}${later}${dryRunSuffix(options.dryRun)}`)));
  }
  if (changed.length + plan.wide.length === 0 && releases.length > 0)
    print(plainText(naming(cluster.name, 'None of them is paused.')));
  await warnUnlessRunning(cluster);
  return { ...tally(steps), scopes: plan.wide.map(({ pause }) => describeScope(pause)), missing };
}
