import type { Command } from 'commander';
import { examples } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark } from '../output.ts';
import { historyColumns } from '../revisions.ts';
import { printTable } from '../table.ts';

export function addHistoryCommand(program: Command): void {
  program
    .command('history')
    .summary("show a release's revisions, and why each was made")
    .description('Shows each stored revision with what triggered it, and the field manager or the user behind that.')
    .argument('<name>', "the resource's NAME or KIND/NAME")
    .addOption(outputOption('wide'))
    .option('--no-headers', 'leave out the line of headers')
    .addHelpText('after', examples('helmq history web -n apps', 'helmq diff web -n apps --revisions 3..4'))
    .action(history);
}

async function history(name: string, { output, headers }: OutputOptions, command: Command): Promise<void> {
  const { historyOf } = await import('../../inspect/history/history.ts');
  const { findRecord, openCluster } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const { items, limits } = await historyOf(cluster.kube, await findRecord(cluster, name));
  if (isStructured(output)) return printStructured({ items, limits }, output);
  if (items.length > 0) printTable(items, historyColumns, { wide: output === 'wide', headers, width: Infinity });
  else remark('No revisions found.');
  for (const limit of limits) remark(`note: ${limit}`);
}
