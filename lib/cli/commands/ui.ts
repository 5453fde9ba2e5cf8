import { type Command, InvalidArgumentError } from 'commander';
import { examples, type GlobalOptions, wholeNumber } from '../options.ts';
import { remark } from '../output.ts';
import { addRenderSettings } from '../target-options.ts';
import { interrupted, print } from '../terminal.ts';

export function addUiCommand(program: Command): void {
  const ui = program
    .command('ui')
    .summary('serve a live page of releases and dead letters')
    .description(
      "Serves a live page of every namespace's releases and dead letters on 127.0.0.1, with your kubeconfig's rights, and prints its address. From it you can redrive, pause, resume and roll back.",
    )
    .option('--port <number>', 'the port to listen on (default: any free one)', portNumber)
    .addHelpText('after', examples('helmq ui', 'helmq ui --context production --port 8080'))
    .action(serve);
  addRenderSettings(ui);
}

function portNumber(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError('It must be at most 65535.');
  return Number(text);
}

async function serve({ port }: { port?: number }, command: Command): Promise<void> {
  if (command.optsWithGlobals<GlobalOptions>().namespace) {
    throw new Error('helmq ui shows every namespace, and takes no --namespace: choose one in the page');
  }
  const { explainNoRecords, openCluster, runningSettings } = await import('../cluster.ts');
  const { loadDialects } = await import('../../dialects/dialects.ts');
  const { startUi } = await import('../../ui/server.ts');
  const cluster = openCluster(command);
  const { kube } = cluster;
  const settings = await runningSettings(cluster, command);
  const dialects = await loadDialects(settings, kube);
  const label = command.optsWithGlobals<GlobalOptions>().context;
  const ui = await startUi({ kube, settings, dialects }, { port, label }).catch(explainNoRecords);
  const stopped = interrupted();
  print(ui.url);
  remark(`Showing ${kube.connection.server}. Ctrl-C stops it.`);
  await stopped;
  ui.stop();
}
