import { type Command, InvalidArgumentError } from 'commander';
import type { KubeClient } from '../../kube/client.ts';
import type { FleetCluster } from '../../ui/fleet/member.ts';
import { counted } from '../../util/text.ts';
import { addFleetOptions, contextsOf } from '../fleet-options.ts';
import { examples, type GlobalOptions, settingsOf, wholeNumber } from '../options.ts';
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
    .addHelpText(
      'after',
      examples('helmq ui', 'helmq ui --context production --port 8080', 'helmq ui --contexts staging,production'),
    )
    .action(serve);
  addRenderSettings(addFleetOptions(ui));
}

function portNumber(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError('It must be at most 65535.');
  return Number(text);
}

async function serve({ port }: { port?: number }, command: Command): Promise<void> {
  if (command.optsWithGlobals<GlobalOptions>().namespace) {
    throw new Error('helmq ui shows every namespace, and takes no --namespace: choose one in the page');
  }
  const contexts = await contextsOf(command);
  await (contexts ? serveFleet(command, contexts, port) : serveCluster(command, port));
}

async function serveCluster(command: Command, port: number | undefined): Promise<void> {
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

async function serveFleet(command: Command, contexts: string[], port: number | undefined): Promise<void> {
  const { startFleetUi } = await import('../../ui/server.ts');
  const ui = await startFleetUi(await fleetClusters(command, contexts), port);
  const stopped = interrupted();
  print(ui.url);
  remark(`Showing ${counted(contexts.length, 'cluster')}. Ctrl-C stops it.`);
  await stopped;
  const faulty = ui.vitals().filter(({ fault }) => fault);
  ui.stop();
  for (const { cluster, fault } of faulty) remark(`error: ${cluster}: ${fault}`);
  if (faulty.length > 0) process.exitCode = 1;
}

/** It sends no request. A context that cannot be used fails when it connects, and so becomes a row. */
async function fleetClusters(command: Command, contexts: string[]): Promise<FleetCluster[]> {
  const { runningSettings } = await import('../cluster.ts');
  const { loadDialects } = await import('../../dialects/dialects.ts');
  const { KubeClient } = await import('../../kube/client.ts');
  const { connectionFromKubeconfig } = await import('../../kube/connection.ts');
  const { RecordStore } = await import('../../records/store.ts');
  const { kubeconfig } = command.optsWithGlobals<GlobalOptions>();
  const given = settingsOf(command);
  // A bad watches file is the command's error, and no cluster's.
  await loadDialects(given);
  return contexts.map((context) => {
    let kube: KubeClient | undefined;
    return {
      name: context,
      async connect(signal) {
        kube ??= KubeClient.connect(connectionFromKubeconfig({ kubeconfig, context }));
        const quick = kube.scoped({ signal });
        const records = new RecordStore(quick, given.systemNamespace);
        const settings = await runningSettings({ kube: quick, settings: given, records, namespace: '' }, command);
        return { kube, settings, dialects: await loadDialects(settings, quick) };
      },
    };
  });
}
