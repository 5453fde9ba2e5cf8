import type { Command } from 'commander';
import { examples } from '../options.ts';
import { remark } from '../output.ts';
import { addSelection, type SelectionOptions } from '../selection-options.ts';

interface RetryOptions extends SelectionOptions {
  force?: boolean;
}

export function addRetryCommand(program: Command): void {
  addSelection(program.command('retry'))
    .summary('try a release again now, with fresh retries')
    .description(
      'Tries a release again now, with fresh retries and a fresh look at its source. A change to its resource, or to a Secret that it reads, needs no retry.',
    )
    .option('--force', 'apply it again as a new revision, with hooks, even if nothing has changed')
    .addHelpText('after', examples('helmq retry web && helmq wait web', 'helmq retry --force -l tier=edge -A'))
    .action(retry);
}

async function retry(names: string[], { force, reason, dryRun }: RetryOptions, command: Command): Promise<void> {
  const { carryOut, newOrder } = await import('../../operate/order.ts');
  const { planRetry } = await import('../../operate/retry.ts');
  const { warnUnlessRunning } = await import('../cluster.ts');
  const { printSteps } = await import('../orders.ts');
  const { selectReleases } = await import('../selection.ts');
  const { cluster, releases, heartbeat, pauses } = await selectReleases(names, command);
  const order = { ...(await newOrder(cluster.kube, reason)), force };
  const steps = releases.map((found) => planRetry(found, order, heartbeat, pauses));
  const refused = steps.filter(({ isRefused }) => isRefused);
  if (names.length > 0 && refused.length > 0) {
    printSteps(refused);
    if (refused.length < steps.length) remark('note: none of the releases that you named was retried');
    return;
  }
  printSteps(dryRun ? steps : await carryOut(cluster.records, steps, order), dryRun);
  await warnUnlessRunning(cluster);
}
