import type { Command } from 'commander';
import { messageOf } from '../../failures/failure.ts';
import type { FleetOptions } from '../../hosts/process/controller.ts';
import type { Log } from '../../log/log.ts';
import type { QueueLocation } from '../../queue/queues.ts';
import { addMonitoringOptions, addReceiverOptions, type AlertOptions, receiversOf } from '../alert-options.ts';
import { jsonLog } from '../json-log.ts';
import { addSettings, examples, type GlobalOptions, settingsOf, wholeNumber } from '../options.ts';
import { terminalLog } from '../terminal-log.ts';
import { interrupted } from '../terminal.ts';
import { addFleetOptions, contextsOf } from '../fleet-options.ts';

interface RunOptions extends GlobalOptions, AlertOptions {
  init?: boolean;
  memoryLimitMib?: number;
  concurrency?: number;
  queueUrl?: string;
  deadLetterUrl?: string;
}

const queueExample =
  '--queue-url https://sqs.eu-west-1.amazonaws.com/111122223333/work --dead-letter-url https://sqs.eu-west-1.amazonaws.com/111122223333/dead';

export function addRunCommands(program: Command): void {
  const run = program
    .command('run')
    .summary('run the watcher and the workers in this process')
    .description('Runs the watcher and the workers in this process, on an embedded queue unless given queue URLs.')
    .option('--concurrency <number>', 'releases to work on at once', wholeNumber, 4)
    .option('--init', 'wait for the API server, and do what helmq init does')
    .option(
      '--memory-limit-mib <number>',
      "the memory for helmq and its renders (default: its container's limit)",
      wholeNumber,
    )
    .option('--queue-url <url>', 'an SQS queue to work, in place of the embedded one')
    .option('--dead-letter-url <url>', 'the dead-letter queue that goes with it')
    .addHelpText(
      'after',
      examples(
        'helmq run --init',
        'helmq run --contexts staging,production',
        'helmq run --concurrency 8 --watches watches.yaml',
        'HELMQ_NOTIFY=https://hooks.example.com/secret helmq run --listen 127.0.0.1:9090 --log-format json',
        `helmq run ${queueExample}`,
      ),
    )
    .action(serve);
  const watch = program
    .command('watch')
    .summary('run the watcher alone')
    .description(
      'Runs the watcher alone: it sends the releases that need a pass to a queue that workers elsewhere read.',
    )
    .requiredOption('--queue-url <url>', 'the SQS queue to send to')
    .requiredOption('--dead-letter-url <url>', 'the dead-letter queue that goes with it')
    .addHelpText('after', examples(`helmq watch ${queueExample}`))
    .action(serve);
  addReceiverOptions(run);
  for (const command of [run, watch]) {
    addFleetOptions(command);
    addMonitoringOptions(command);
    addSettings(command);
  }
}

function queuesOf({ queueUrl, deadLetterUrl }: RunOptions): QueueLocation | undefined {
  if (queueUrl && deadLetterUrl) return { queueUrl, deadLetterUrl };
  if (queueUrl || deadLetterUrl) throw new Error('give both --queue-url and --dead-letter-url, or neither');
  return undefined;
}

async function serve(_options: unknown, command: Command): Promise<void> {
  const options = command.optsWithGlobals<RunOptions>();
  if (options.logFormat === 'text') return serveUntilStopped(command, options, terminalLog());
  const log = jsonLog();
  // Whatever collects the log should be able to read its last line too.
  await serveUntilStopped(command, options, log).catch((error: unknown) => {
    log.error(messageOf(error));
    process.exitCode = 1;
  });
}

async function serveUntilStopped(command: Command, options: RunOptions, log: Log): Promise<void> {
  if (options.namespace) throw new Error(`helmq ${command.name()} serves every namespace, and takes no --namespace`);
  const stopped = interrupted();
  const [settings, queues, { listen, init, concurrency = 0 }] = [settingsOf(command), queuesOf(options), options];
  const receivers = command.name() === 'run' ? await receiversOf(options) : [];
  const contexts = await contextsOf(command);
  // No wait mends a bad watches file.
  await (await import('../../dialects/dialects.ts')).loadDialects(settings);
  const { limitMemory } = await import('../../hosts/process/memory-limit.ts');
  if (concurrency > 0) await limitMemory(options.memoryLimitMib, concurrency, settings, log);
  const { connectionFromKubeconfig } = await import('../../kube/connection.ts');
  const { startFleet } = await import('../../hosts/process/controller.ts');
  const awsLogin: FleetOptions['awsLogin'] = async (host) => (await import('../../aws/ecr.ts')).ecrLogin(host);
  const starting = startFleet({
    ...{ settings, queues, concurrency, log, awsLogin, receivers, listen, init },
    waits: init || contexts !== undefined,
    clusters: (contexts ?? [undefined]).map((name) => ({
      name,
      connect: () => connectionFromKubeconfig({ ...options, context: name ?? options.context }),
    })),
    onWatching: ({ kube, log: clusterLog, queues: { location } }, listening) =>
      clusterLog.info(`watching ${kube.connection.server}`, {
        workers: concurrency,
        queue: location.queueUrl,
        listening,
      }),
  });
  // Nothing has been written yet.
  const fleet = await Promise.race([starting, stopped.then(() => undefined)]);
  if (!fleet) process.exit(0);
  if (fleet.url && (init || contexts)) log.info('serving the health checks and the metrics', { listening: fleet.url });
  try {
    await Promise.race([stopped, fleet.ended]);
    log.info('stopping');
  } finally {
    await fleet.stop();
  }
}
