import type { Command } from 'commander';
import { examples } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured } from '../output.ts';
import { addRenderSettings } from '../target-options.ts';

export function addExplainCommand(program: Command): void {
  const command = program
    .command('explain')
    .summary('say why a release fails, and where to mend it')
    .description(
      "Shows the cause of a release's failure, the template line and the value behind it, the layer that set the value, a hint and a timeline. It changes nothing.",
    )
    .argument('<name>', "the resource's NAME or KIND/NAME")
    .addOption(outputOption())
    .addHelpText('after', examples('helmq explain web -n apps', 'helmq explain helmrelease/web -o json'))
    .action(explain);
  addRenderSettings(command);
}

async function explain(name: string, { output }: OutputOptions, command: Command): Promise<void> {
  const { loadDialects } = await import('../../dialects/dialects.ts');
  const { explainRelease } = await import('../../inspect/explain.ts');
  const { explainView, identityView } = await import('../../inspect/preview/views.ts');
  const { findRecord, heartbeatOf, openCluster, runningSettings, warnUnlessRunning } = await import('../cluster.ts');
  const { printExplanation } = await import('../explanation.ts');
  const cluster = openCluster(command);
  const { kube } = cluster;
  const found = await findRecord(cluster, name);
  const settings = await runningSettings(cluster, command);
  const dialects = await loadDialects(settings, kube);
  const explanation = await explainRelease({ kube, settings, dialects }, found, await heartbeatOf(cluster));
  const { key, state } = found.record;
  if (isStructured(output))
    await printStructured({ ...identityView(key, state.resource?.kind), ...explainView(explanation) }, output);
  else printExplanation(explanation);
  await warnUnlessRunning(cluster);
}
