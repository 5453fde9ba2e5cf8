import type { Command } from 'commander';
import type { Check } from '../../inspect/checkup.ts';
import type { Cluster } from '../cluster.ts';
import { type Answer, isFleet } from '../fleet/answers.ts';
import { addFleetFlags } from '../fleet/flags.ts';
import { clusterColumn, type InCluster } from '../fleet/rows.ts';
import { messageOf } from '../../failures/failure.ts';
import { examples } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark, type Style } from '../output.ts';
import { type Column, printTable } from '../table.ts';

const styles: Record<Check['status'], Style> = { ok: 'green', warning: 'yellow', error: 'red' };

const columns: Column<Check>[] = [
  { title: 'CHECK', text: ({ name }) => name },
  { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => styles[status] },
  { title: 'DETAIL', text: ({ message }) => message },
];

export function addDoctorCommand(program: Command): void {
  addFleetFlags(program.command('doctor'))
    .summary('check that helmq is installed, alive and keeping up')
    .description(
      "Checks the CRDs, the watcher, the workers, the queues, the receivers of notices and your permissions, and exits 1 if any check is an error. It finds the queues through the watcher's heartbeat.",
    )
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples('helmq doctor', 'helmq doctor --context production -o json', 'helmq doctor --all-contexts'),
    )
    .action(async (options: OutputOptions, command: Command) => {
      const { askClusters } = await import('../fleet/ask.ts');
      await askClusters(command, checksOf, (answers) => report(answers, options));
    });
}

async function checksOf({ records, settings, gaveUp }: Cluster): Promise<Check[]> {
  const { checkUp } = await import('../../inspect/checkup.ts');
  const checks = await checkUp(records, settings);
  if (!gaveUp?.aborted) return checks;
  // It may have fallen silent after its first answer, and some checks only warn of what they cannot read.
  return [unreachable(messageOf(gaveUp.reason)), ...checks.filter(({ name }) => name !== 'cluster')];
}

function unreachable(message: string): Check {
  return { name: 'cluster', status: 'error', message };
}

async function report(answers: Answer<Check[]>[], { output }: OutputOptions): Promise<void> {
  const results = answers.map(({ cluster, value = [], fault }) => {
    const checks = fault ? [unreachable(fault.message)] : value;
    const firstError = checks.find(({ status }) => status === 'error');
    return {
      checks: checks.map((check): InCluster<Check> => ({ cluster, ...check })),
      summary: { name: cluster, healthy: !firstError, fault: firstError?.message ?? null },
    };
  });
  const checks = results.flatMap((result) => result.checks);
  const summaries = results.map(({ summary }) => summary);
  const failing = summaries.filter(({ healthy }) => !healthy).map(({ name }) => name);
  const healthy = failing.length === 0;
  const clusters = isFleet(answers) ? summaries : undefined;
  if (isStructured(output)) await printStructured({ healthy, checks, clusters }, output);
  else printTable<InCluster<Check>>(checks, clusters ? [clusterColumn, ...columns] : columns, { wide: true });
  if (healthy) return;
  if (clusters) remark(`error: not healthy: ${failing.join(', ')}`);
  process.exitCode = 1;
}
