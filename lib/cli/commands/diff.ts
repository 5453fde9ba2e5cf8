import { type Command, InvalidArgumentError } from 'commander';
import { examples, flagOf } from '../options.ts';
import { isStructured, type OutputOptions, printStructured } from '../output.ts';
import { addTargets, collect } from '../target-options.ts';
import { print } from '../terminal.ts';

interface DiffOptions extends OutputOptions {
  revisions?: [from: number, to: number];
  filename?: string[];
  base?: string;
}

const exitCodes = { same: 0, different: 1, failed: 2 };

export function addDiffCommand(program: Command): void {
  addTargets(program.command('diff'), 'markdown')
    .summary('show what the next rollout would change')
    .description(
      'Compares releases with the cluster by server-side dry run, or with --base two states of a repository with no cluster. It changes nothing. It exits with 0 for no differences, 1 for differences and 2 for a failure, which it explains.',
    )
    .option('--revisions <from..to>', 'compare two stored revisions of one release instead', revisionRange)
    .optionsGroup('With no cluster:')
    .option('--base <folder|ref>', 'compare a folder (default: .) with this folder or Git ref')
    .option('--var <name=value>', 'the value of a ${variable}; may be repeated', collect)
    .option('--with <path>', 'Secrets, ConfigMaps and sources that only the cluster has; may be repeated', collect)
    .option('--kube-version <version>', 'the Kubernetes version that charts see', kubeVersion)
    .option(
      '--api-versions <list>',
      'more APIs that charts see, with commas between them',
      (list, earlier?: string[]) => [...(earlier ?? []), ...list.split(',')].flatMap((api) => api.trim() || []),
    )
    .option('--remote-bases', "fetch the kustomizations' remote bases")
    .option('--no-cache', 'download every chart again')
    .addHelpText(
      'after',
      examples(
        'helmq diff web.yaml',
        'helmq diff web -n apps',
        'helmq diff web --revisions 3..4',
        'kustomize build . | helmq diff -',
        'helmq diff --base origin/main clusters/production -o markdown',
      ),
    )
    // A wrong flag must not look like a difference.
    .exitOverride(({ exitCode }) => process.exit(exitCode && exitCodes.failed))
    .action(diff);
}

const reviewFlags = ['var', 'with', 'kubeVersion', 'apiVersions', 'remoteBases', 'cache'];

function kubeVersion(text: string): string {
  if (!/^v?\d+\.\d+(\.\d+([-+][\w.+-]+)?)?$/.test(text))
    throw new InvalidArgumentError('It must be a version such as 1.34.0.');
  return text;
}

function revisionRange(text: string): DiffOptions['revisions'] {
  const [, from, to] = /^(\d+)\.\.(\d+)$/.exec(text) ?? [];
  if (!from) throw new InvalidArgumentError('It must be two revisions, such as 3..4.');
  return [Number(from), Number(to)];
}

async function diff(names: string[], options: DiffOptions, command: Command): Promise<void> {
  process.exitCode = exitCodes.failed;
  if (options.base !== undefined) return diffFolders(names, options, command);
  const stray = reviewFlags.find((name) => command.getOptionValueSource(name) === 'cli');
  if (stray) throw new Error(`${stray === 'cache' ? '--no-cache' : flagOf(stray)} needs --base`);
  if (options.output === 'markdown') throw new Error('-o markdown needs --base');
  return options.revisions ? diffStored(names, options.revisions, options, command) : diffNext(options, command);
}

async function diffFolders(
  names: string[],
  { output, filename = [], revisions }: DiffOptions,
  command: Command,
): Promise<void> {
  const [folder = '.', ...others] = [...names, ...filename];
  if (others.length > 0 || revisions) throw new Error('--base takes one folder, and no --revisions');
  const { reviewFolders } = await import('../review/run.ts');
  const { hasChanged } = await import('../review/words.ts');
  const review = await reviewFolders(folder, command);
  if (isStructured(output))
    await printStructured((await import('../../inspect/review/views.ts')).reviewView(review), output);
  else if (output === 'markdown') print((await import('../review/markdown.ts')).reviewAsMarkdown(review));
  else (await import('../review/terminal.ts')).printReview(review);
  const { releases, deletions, problems } = review;
  if (problems.length > 0 || releases.some(({ failure }) => failure)) return;
  process.exitCode = deletions.length > 0 || releases.some(hasChanged) ? exitCodes.different : exitCodes.same;
}

async function diffStored(
  [name, ...others]: string[],
  [from, to]: [number, number],
  { output, filename }: DiffOptions,
  command: Command,
): Promise<void> {
  if (!name || others.length > 0 || filename) throw new Error('--revisions takes the NAME of one release');
  const { diffRevisions } = await import('../../inspect/history/revision-diff.ts');
  const { findRecord, openCluster } = await import('../cluster.ts');
  const { printRevisionDiff } = await import('../revisions.ts');
  const cluster = openCluster(command);
  const result = await diffRevisions(cluster.kube, await findRecord(cluster, name), from, to);
  if (isStructured(output)) await printStructured(result, output);
  else printRevisionDiff(result);
  const isSame = !result.chart && result.values.length + result.changes.length === 0;
  process.exitCode = isSame ? exitCodes.same : exitCodes.different;
}

async function diffNext({ output }: DiffOptions, command: Command): Promise<void> {
  const { diffRelease } = await import('../../inspect/preview/diff.ts');
  const { diffView } = await import('../../inspect/preview/views.ts');
  const { printDifference } = await import('../previews.ts');
  const { openTargets, reportOutcome } = await import('../targets.ts');
  const { inspector, targets, unreadable } = await openTargets(command, { needsCluster: true });
  const items = [];
  for (const target of targets) {
    const result = await diffRelease(inspector, target.subject);
    items.push({ ...target.identity, ...diffView(result) });
    if (isStructured(output)) continue;
    reportOutcome(target, result);
    if (!result.failure && result.comparedWith) printDifference(result, target.title);
  }
  if (isStructured(output)) await printStructured({ items, unreadable }, output);
  if (unreadable.length > 0 || items.some(({ failure, comparedWith }) => failure ?? !comparedWith)) return;
  process.exitCode = items.some(({ changes }) => changes.length > 0) ? exitCodes.different : exitCodes.same;
}
