import type { Command } from 'commander';
import { examples, timeoutOption } from '../options.ts';
import { addSelection, type SelectionOptions } from '../selection-options.ts';

interface RollbackOptions extends SelectionOptions {
  timeout: number;
  wait: boolean;
}

export function addRollbackCommand(program: Command): void {
  addSelection(program.command('rollback'), "the resource's NAME or KIND/NAME; one name may be followed by a revision")
    .usage('[options] (NAME [REVISION] | NAME... | -l SELECTOR | --all)')
    .summary('go back to an earlier revision, and hold there')
    .description(
      'Rolls releases back, with hooks: after a failed attempt to the last deployed revision, and otherwise to the one before the present. Each then holds there until its chart or values change, or until helmq resume. It exits with 1 if any could not be rolled back, and 2 if the time is up.',
    )
    .addOption(timeoutOption())
    .option('--no-wait', 'return once the order is given')
    .addHelpText(
      'after',
      examples('helmq rollback web -n apps', 'helmq rollback web 3', 'helmq rollback -l team=shop -A --dry-run'),
    )
    .action(rollback);
}

async function rollback(
  words: string[],
  { reason, dryRun, timeout, wait }: RollbackOptions,
  command: Command,
): Promise<void> {
  const { default: pMap } = await import('p-map');
  const { carryOut, newOrder, writesAtOnce } = await import('../../operate/order.ts');
  const { planRollback } = await import('../../operate/rollback.ts');
  const { warnUnlessRunning } = await import('../cluster.ts');
  const { followRollbacks } = await import('../follow-rollbacks.ts');
  const { printSteps, warnOfEvents } = await import('../orders.ts');
  const { selectReleases } = await import('../selection.ts');
  const revision = words.length > 1 && /^\d+$/.test(words.at(-1) ?? '') ? Number(words.at(-1)) : undefined;
  const names = revision === undefined ? words : words.slice(0, -1);
  if (revision !== undefined && names.length > 1) throw new Error('a revision can be given for only one release');
  const { cluster, releases, heartbeat } = await selectReleases(names, command);
  const order = await newOrder(cluster.kube, reason);
  const plan = (found: (typeof releases)[number]): ReturnType<typeof planRollback> =>
    planRollback(cluster.kube, found, order, revision, heartbeat);
  const steps = await pMap(releases, plan, { concurrency: writesAtOnce });
  if (dryRun) return printSteps(steps, dryRun);

  const done = await carryOut(cluster.records, steps, order);
  const ordered = done.filter(({ annotations }) => annotations);
  printSteps(done.filter(({ annotations }) => !annotations));
  await warnUnlessRunning(cluster);
  if (!wait) return printSteps(ordered.map((step) => ({ ...step, outcome: `will be ${step.outcome}` })));
  warnOfEvents(ordered);
  await followRollbacks(cluster, ordered, order, timeout);
}
