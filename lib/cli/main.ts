import { readFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { Command } from 'commander';
import { messageOf } from '../failures/failure.ts';
import { plainText } from '../util/text.ts';
import { addDemoCommand } from './commands/demo.ts';
import { addDiffCommand } from './commands/diff.ts';
import { addDisownCommand } from './commands/disown.ts';
import { addDlqCommands } from './commands/dlq.ts';
import { addDoctorCommand } from './commands/doctor.ts';
import { addExplainCommand } from './commands/explain.ts';
import { addInitCommand } from './commands/init.ts';
import { addListCommands } from './commands/list.ts';
import { addRenderCommand } from './commands/render.ts';
import { addRetryCommand } from './commands/retry.ts';
import { addRunCommands } from './commands/run.ts';
import { addScanCommand } from './commands/scan.ts';
import { addUiCommand } from './commands/ui.ts';
import { addValuesCommand } from './commands/values.ts';
import { addWaitCommand } from './commands/wait.ts';
import { addGlobalOptions } from './options.ts';
import { addHistoryCommand } from './commands/history.ts';
import { addPauseCommands } from './commands/pause.ts';
import { addRollbackCommand } from './commands/rollback.ts';
import { addUninstallCommand } from './commands/uninstall.ts';

const { version } = JSON.parse(readFileSync(findPackageJSON(import.meta.url) ?? '', 'utf8')) as { version: string };

const program = new Command('helmq')
  .description('Keeps Helm releases in line with HelmChart, HelmRelease and operator-sdk resources.')
  .version(version)
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('Run helmq --help for usage.');
addGlobalOptions(program);

// A command loads what it needs when it runs, so that none pays for another's imports.
addDemoCommand(program);
addInitCommand(program);
addRunCommands(program);
addListCommands(program);
addHistoryCommand(program);
addExplainCommand(program);
addValuesCommand(program);
addRenderCommand(program);
addDiffCommand(program);
addWaitCommand(program);
addRetryCommand(program);
addRollbackCommand(program);
addPauseCommands(program);
addDlqCommands(program);
addUiCommand(program);
addDoctorCommand(program);
addScanCommand(program);
addDisownCommand(program);
addUninstallCommand(program);

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  await program.parseAsync();
} catch (error) {
  process.stderr.write(`error: ${plainText(messageOf(error))}\n`);
  process.exitCode ||= 1;
}
