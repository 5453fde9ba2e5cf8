import type { Command } from 'commander';
import { disownAnnotation } from '../../dialects/dialect.ts';
import { examples, timeoutOption } from '../options.ts';
import { addSelection } from '../selection-options.ts';

export function addDisownCommand(program: Command): void {
  addSelection(program.command('disown'))
    .summary('let go of a release, and leave it installed')
    .description(
      `Has helmq let go of releases, and returns once deleting their resources would uninstall nothing and the Helm CLI can upgrade them. Removing the annotation ${disownAnnotation} adopts one again.`,
    )
    .addOption(timeoutOption())
    .addHelpText(
      'after',
      examples('helmq disown web && kubectl delete helmchart web', 'helmq disown -l team=shop -A --dry-run'),
    )
    .action(async (names: string[], _options: unknown, command: Command) =>
      (await import('../disown.ts')).disown(names, command),
    );
}
