import type { Command } from 'commander';
import { doubtsAbout, type ScanReport } from '../../inspect/scan/report.ts';
import { addSettings, examples, type GlobalOptions, settingsOf } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark } from '../output.ts';

interface ScanOptions extends GlobalOptions, OutputOptions {
  render: boolean;
  strict?: boolean;
  eventsAddr?: string;
}

export function addScanCommand(program: Command): void {
  const command = program
    .command('scan')
    .summary('say which releases helmq could take over, in files or in a cluster')
    .description(
      'Lists each release in the files, or without any in the cluster: whether helmq supports it, who manages it, and for a cluster what taking it over would change. It changes nothing and needs nothing installed. A cluster is scanned whole unless -n names a namespace.',
    )
    .argument('[paths...]', 'files and folders, or - for standard input')
    .option('--no-render', 'for a cluster, fetch no chart and leave out what would change')
    .option('--strict', 'exit with 1 unless every release was judged and is supported')
    .option('--events-addr <url>', "say that helmq will send events to Flux's Alerts; the scan sends none")
    .addOption(outputOption('wide'))
    .option('--no-headers', 'print the table without its first line')
    .addHelpText(
      'after',
      examples('helmq scan', 'helmq scan clusters/ apps/', 'kustomize build apps/production | helmq scan - --strict'),
    )
    .action(scan);
  addSettings(command, [
    'watches',
    'watchNamespace',
    'defaultServiceAccount',
    'noCrossNamespaceRefs',
    'useHelm3Defaults',
    'defaultToRetryOnFailure',
    'additiveCelDependencyCheck',
    'disableChartDigestTracking',
  ]);
}

async function scan(paths: string[], _options: unknown, command: Command): Promise<void> {
  const options = command.optsWithGlobals<ScanOptions>();
  const report = await (paths.length > 0 ? ofFiles(paths, options, command) : ofCluster(options, command));
  if (isStructured(options.output)) await printStructured(report, options.output);
  else (await import('../scan-table.ts')).printScan(report, options);
  const doubts = options.strict ? doubtsAbout(report) : [];
  for (const doubt of doubts) remark(`error: ${doubt}`);
  if (doubts.length > 0) process.exitCode = 1;
}

async function ofFiles(paths: string[], { namespace, eventsAddr }: ScanOptions, command: Command): Promise<ScanReport> {
  const { loadDialects } = await import('../../dialects/dialects.ts');
  const { readResources } = await import('../../inspect/files/read.ts');
  const { scanFiles } = await import('../../inspect/scan/files.ts');
  const settings = settingsOf(command);
  const scan = { settings, dialects: await loadDialects(settings), namespace, sendsEvents: eventsAddr !== undefined };
  return scanFiles(await readResources(paths), scan);
}

async function ofCluster({ namespace, render, eventsAddr }: ScanOptions, command: Command): Promise<ScanReport> {
  const { loadDialects } = await import('../../dialects/dialects.ts');
  const { scanCluster } = await import('../../inspect/scan/cluster.ts');
  const { eventsReceiverName } = await import('../../alerts/receivers.ts');
  const { heartbeatOf, openCluster, runningSettings } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const { kube } = cluster;
  const settings = await runningSettings(cluster, command);
  const { receivers = [] } = (await heartbeatOf(cluster)) ?? {};
  const sendsEvents = eventsAddr !== undefined || receivers.some(({ name }) => name === eventsReceiverName);
  return scanCluster({ kube, settings, dialects: await loadDialects(settings, kube), namespace, render, sendsEvents });
}
