import type { Command } from 'commander';
import { releaseDetail, releaseView } from '../../inspect/release-view.ts';
import { formatDuration, roughly } from '../../util/duration.ts';
import type { Sighting } from '../../inspect/sighting.ts';
import { examples, timeoutOption } from '../options.ts';
import { isStructured, outputOption, type OutputOptions, printStructured, remark } from '../output.ts';
import { failureFields, printOutcome } from '../releases.ts';
import { printFields } from '../table.ts';
import { timedOut } from '../exit-codes.ts';

interface WaitOptions extends OutputOptions {
  timeout: number;
  healthy?: boolean;
}

export function addWaitCommand(program: Command): void {
  program
    .command('wait')
    .summary('wait until a release is ready or has failed')
    .description(
      'Shows each step of a release until its resource, as it is now, is ready (exit code 0) or has failed (1), or the time is up (2).',
    )
    .argument('<name>', "the resource's NAME or KIND/NAME")
    .option('--healthy', 'once it is ready, go on waiting until its objects are healthy')
    .addOption(timeoutOption())
    .addOption(outputOption())
    .addHelpText(
      'after',
      examples('kubectl apply -f web.yaml && helmq wait web -n apps', 'helmq wait web --healthy --timeout 30m'),
    )
    .action(wait);
}

async function wait(name: string, { timeout, output, healthy = false }: WaitOptions, command: Command): Promise<void> {
  const { openCluster, warnUnlessRunning } = await import('../cluster.ts');
  const { findResource, sightings } = await import('../follow-release.ts');
  const { hasEnded, progressOf, stateOf } = await import('../../inspect/sighting.ts');
  const cluster = openCluster(command);
  const resource = await findResource(cluster, name);
  await warnUnlessRunning(cluster);
  const startedAt = Date.now();
  let last: Sighting = { isCurrent: false };
  let shown = '';
  for await (last of sightings(cluster, resource, timeout)) {
    if (!last.metadata) throw new Error(`${resource.title} was deleted`);
    if (hasEnded(last, healthy)) break;
    const progress = (hasEnded(last, false) ? healthOf(last) : undefined) ?? progressOf(last);
    if (progress !== shown) remark(`${roughly(Date.now() - startedAt).padStart(4)}  ${progress}`);
    shown = progress;
  }

  const detail = last.found && releaseDetail(last.found);
  if (detail && isStructured(output)) await printStructured(detail, output);
  if (!detail || !hasEnded(last, healthy)) {
    process.exitCode = timedOut;
    throw new Error(
      `${resource.title} is not ${healthy && hasEnded(last, false) ? 'healthy' : 'ready'} after ${formatDuration(timeout)}: ${shown}`,
    );
  }
  const state = stateOf(detail);
  if (state !== 'Ready') process.exitCode = 1;
  if (isStructured(output)) return;
  const outcome = healthy && state === 'Ready' ? 'is Ready and Healthy' : `is ${state}`;
  printOutcome(detail, detail.failure ? outcome : `${outcome}: ${detail.message}`);
  if (detail.failure) printFields(failureFields(detail.failure));
}

function healthOf({ found }: Sighting): string | undefined {
  const health = found && releaseView(found).health;
  return health ? `${health.status}: ${health.message}` : undefined;
}
