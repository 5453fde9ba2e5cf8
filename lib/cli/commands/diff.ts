import { type Command, InvalidArgumentError } from 'commander';
import { examples } from '../options.ts';
import { isStructured, type OutputOptions, printStructured } from '../output.ts';
import { addTargets } from '../target-options.ts';

interface DiffOptions extends OutputOptions {
  revisions?: [from: number, to: number];
  filename?: string[];
}

const exitCodes = { same: 0, different: 1, failed: 2 };

export function addDiffCommand(program: Command): void {
  addTargets(program.command('diff'))
    .summary('show what the next rollout would change')
    .description(
      'Compares releases with the cluster by server-side dry run, and changes nothing. It exits with 0 for no differences, 1 for differences and 2 for a failure, which it explains.',
    )
    .option('--revisions <from..to>', 'compare two stored revisions of one release instead', revisionRange)
    .addHelpText(
      'after',
      examples(
        'helmq diff web.yaml',
        'helmq diff web -n apps',
        'helmq diff web --revisions 3..4',
        'kustomize build . | helmq diff -',
      ),
    )
    // A wrong flag must not look like a difference.
    .exitOverride(({ exitCode }) => process.exit(exitCode && exitCodes.failed))
    .action(diff);
}

function revisionRange(text: string): DiffOptions['revisions'] {
  const [, from, to] = /^(\d+)\.\.(\d+)$/.exec(text) ?? [];
  if (!from) throw new InvalidArgumentError('It must be two revisions, such as 3..4.');
  return [Number(from), Number(to)];
}

async function diff(names: string[], options: DiffOptions, command: Command): Promise<void> {
  process.exitCode = exitCodes.failed;
  return options.revisions ? diffStored(names, options.revisions, options, command) : diffNext(options, command);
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
    if (!result.failure) printDifference(result, target.title);
  }
  if (isStructured(output)) await printStructured({ items, unreadable }, output);
  if (unreadable.length > 0 || items.some(({ failure }) => failure)) return;
  process.exitCode = items.some(({ changes }) => changes.length > 0) ? exitCodes.different : exitCodes.same;
}
