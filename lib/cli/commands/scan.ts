import type { Command } from 'commander';
import type { ScanReport } from '../../inspect/scan/report.ts';
import { addSettings, examples, type GlobalOptions, settingsOf } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured } from '../output.ts';

interface ScanOptions extends GlobalOptions, OutputOptions {
  render: boolean;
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
    .addOption(outputOption('wide'))
    .option('--no-headers', 'print the table without its first line')
    .addHelpText(
      'after',
      examples('helmq scan', 'helmq scan clusters/ apps/', 'kustomize build apps/production | helmq scan - -o json'),
    )
    .action(scan);
  addSettings(command, [
    'watches',
    'watchNamespace',
    'defaultServiceAccount',
    'noCrossNamespaceRefs',
    'useHelm3Defaults',
    'disableChartDigestTracking',
  ]);
}

async function scan(paths: string[], _options: unknown, command: Command): Promise<void> {
  const options = command.optsWithGlobals<ScanOptions>();
  const report = await (paths.length > 0 ? ofFiles(paths, options, command) : ofCluster(options, command));
  if (isStructured(options.output)) return printStructured(report, options.output);
  const { printScan } = await import('../scan-table.ts');
  printScan(report, options);
}

async function ofFiles(paths: string[], { namespace }: ScanOptions, command: Command): Promise<ScanReport> {
  const { loadDialects } = await import('../../dialects/dialects.ts');
  const { readResources } = await import('../../inspect/files/read.ts');
  const { scanFiles } = await import('../../inspect/scan/files.ts');
  const dialects = await loadDialects(settingsOf(command));
  return scanFiles(await readResources(paths), dialects, namespace);
}

async function ofCluster({ namespace, render }: ScanOptions, command: Command): Promise<ScanReport> {
  const { loadDialects } = await import('../../dialects/dialects.ts');
  const { scanCluster } = await import('../../inspect/scan/cluster.ts');
  const { openCluster, runningSettings } = await import('../cluster.ts');
  const cluster = openCluster(command);
  const { kube } = cluster;
  const settings = await runningSettings(cluster, command);
  return scanCluster({ kube, settings, dialects: await loadDialects(settings, kube), namespace, render });
}
