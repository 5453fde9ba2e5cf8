import type { Command } from 'commander';
import type { Check } from '../../inspect/checkup.ts';
import { examples } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, type Style } from '../output.ts';
import { type Column, printTable } from '../table.ts';

const styles: Record<Check['status'], Style> = { ok: 'green', warning: 'yellow', error: 'red' };

const columns: Column<Check>[] = [
  { title: 'CHECK', text: ({ name }) => name },
  { title: 'STATUS', text: ({ status }) => status, style: ({ status }) => styles[status] },
  { title: 'DETAIL', text: ({ message }) => message },
];

export function addDoctorCommand(program: Command): void {
  program
    .command('doctor')
    .summary('check that helmq is installed, alive and keeping up')
    .description(
      "Checks the CRDs, the watcher, the workers, the queues, the receivers of notices and your permissions, and exits 1 if any check is an error. It finds the queues through the watcher's heartbeat.",
    )
    .addOption(outputOption())
    .addHelpText('after', examples('helmq doctor', 'helmq doctor --context production -o json'))
    .action(async ({ output }: OutputOptions, command: Command) => {
      const { openCluster } = await import('../cluster.ts');
      const { checkUp } = await import('../../inspect/checkup.ts');
      const { records, settings } = openCluster(command);
      const checks = await checkUp(records, settings);
      const healthy = checks.every(({ status }) => status !== 'error');
      if (isStructured(output)) await printStructured({ healthy, checks }, output);
      else printTable(checks, columns, { wide: true });
      if (!healthy) process.exitCode = 1;
    });
}
