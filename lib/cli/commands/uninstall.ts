import type { Command } from 'commander';
import { addSettings, examples, timeoutOption } from '../options.ts';

export function addUninstallCommand(program: Command): void {
  addSettings(program.command('uninstall'), ['watches'])
    .summary('take helmq off the cluster, and leave every release installed')
    .description(
      "Stops helmq's own Deployment, lets go of every resource, and deletes helmq's own objects. Every release stays installed, and the Helm CLI can upgrade it. It shows its plan and asks first.",
    )
    .option('--yes', 'do not ask')
    .option('--dry-run', 'show the plan, and change nothing')
    .addOption(timeoutOption())
    .addHelpText('after', examples('helmq uninstall --dry-run', 'helmq uninstall --context staging --yes'))
    .action(async (_options: unknown, command: Command) => (await import('../uninstall.ts')).uninstall(command));
}
