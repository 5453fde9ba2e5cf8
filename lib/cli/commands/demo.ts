import { type Command, InvalidArgumentError } from 'commander';
import { examples, type GlobalOptions, wholeNumber } from '../options.ts';

// Each is a whole control plane.
const maxClusters = 5;

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .summary('try helmq on a throwaway cluster')
    .description(
      'Starts a sandbox control plane with a simulated node, applies the examples, prints the releases and the dead letters, and stays up with a kubeconfig and a web page. It never touches your own cluster.',
    )
    .option('--exit', 'stop after the report, with exit code 0 only if every release ended as expected')
    .option('--clusters <number>', `how many sandboxes to start, at most ${maxClusters} (default: 1)`, clusterCount)
    .addHelpText('after', examples('helmq demo', 'helmq demo --exit', 'helmq demo --clusters 2'))
    .action(async ({ exit = false, clusters = 1 }: { exit?: boolean; clusters?: number }, command: Command) => {
      const given = Object.values(command.parent?.opts<GlobalOptions>() ?? {});
      if (given.length > 0)
        throw new Error('helmq demo starts a cluster of its own, and takes no flag but --exit and --clusters');
      await (await import('../demo.ts')).runDemo(exit, clusters);
    });
}

function clusterCount(text: string): number {
  if (wholeNumber(text) > maxClusters) throw new InvalidArgumentError(`It must be at most ${maxClusters}.`);
  return Number(text);
}
