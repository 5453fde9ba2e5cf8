import { type Command, Option } from 'commander';
import { namespaceList } from '../settings/settings.ts';
import type { GlobalOptions } from './options.ts';

export interface ContextOptions {
  contexts?: string;
  allContexts?: boolean;
}

export function addFleetOptions(command: Command): Command {
  return command
    .option('--contexts <names>', 'the kubeconfig contexts of several clusters, with commas between them')
    .addOption(new Option('--all-contexts', 'every context of the kubeconfig').conflicts('contexts'));
}

/** The contexts that the flags name, or `undefined` for a command on one cluster. A cluster goes by its context's name. */
export async function contextsOf(command: Command): Promise<string[] | undefined> {
  const options = command.optsWithGlobals<GlobalOptions & ContextOptions>();
  if (options.contexts === undefined && !options.allContexts) return undefined;
  if (options.context) throw new Error('give --context for one cluster, or --contexts or --all-contexts for several');
  const known = (await import('../kube/kubeconfig/load.ts')).listContexts(options);
  const names = options.allContexts ? known : [...new Set(namespaceList(options.contexts ?? ''))];
  const unknown = names.find((name) => !known.includes(name));
  if (unknown) throw new Error(`there is no context "${unknown}" in the kubeconfig`);
  if (names.length === 0)
    throw new Error(options.allContexts ? 'the kubeconfig has no context' : '--contexts names none');
  return names;
}
