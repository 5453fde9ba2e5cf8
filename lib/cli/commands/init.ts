import type { Command } from 'commander';
import { addSettings, examples, type GlobalOptions, settingsOf } from '../options.ts';
import { print } from '../terminal.ts';

export function addInitCommand(program: Command): void {
  addSettings(program.command('init'), ['watches'])
    .summary("create helmq's namespace and the CRDs that are missing")
    .description(
      "Creates helmq's namespace and the CRDs that are missing, and updates those that it installed. It never replaces another controller's.",
    )
    .addHelpText('after', examples('helmq init', 'helmq init --context staging'))
    .action(async (_options: unknown, command: Command) => {
      const { loadDialects } = await import('../../dialects/dialects.ts');
      const { KubeClient } = await import('../../kube/client.ts');
      const { connectionFromKubeconfig } = await import('../../kube/connection.ts');
      const { initCluster } = await import('../../hosts/init.ts');
      const settings = settingsOf(command);
      const kube = KubeClient.connect(connectionFromKubeconfig(command.optsWithGlobals<GlobalOptions>()));
      const dialects = await loadDialects(settings, kube);
      for (const { name, outcome } of await initCluster(kube, settings.systemNamespace, dialects)) {
        print(`${name} ${outcome}`);
      }
    });
}
