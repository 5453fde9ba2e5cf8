import type { Command } from 'commander';
import { disownAnnotation } from '../../dialects/dialect.ts';
import { formatDuration } from '../../util/duration.ts';
import { plainText } from '../../util/text.ts';
import { examples, timeoutOption } from '../options.ts';
import { remark } from '../output.ts';
import { print } from '../terminal.ts';

export function addDisownCommand(program: Command): void {
  program
    .command('disown')
    .summary('let go of a release, and leave it installed')
    .description(
      `Has helmq let go of a release, and returns once deleting the resource would uninstall nothing and the Helm CLI can upgrade it. Removing the annotation ${disownAnnotation} adopts it again.`,
    )
    .argument('<name>', "the resource's NAME or KIND/NAME")
    .addOption(timeoutOption())
    .addHelpText('after', examples('helmq disown web -n apps', 'helmq disown web && kubectl delete helmchart web'))
    .action(disown);
}

async function disown(name: string, { timeout }: { timeout: number }, command: Command): Promise<void> {
  const { waitsForHelmq } = await import('../../dialects/dialects.ts');
  const { openCluster, warnUnlessRunning } = await import('../cluster.ts');
  const { findResource, progressOf, sightings } = await import('../follow-release.ts');
  const cluster = openCluster(command);
  const resource = await findResource(cluster, name);
  const { address, title, key, dialects } = resource;
  const patch = { metadata: { annotations: { [disownAnnotation]: 'true' } } };
  const patched = await cluster.kube.patch(address, 'merge', patch, {
    fieldManager: 'helmq-disown',
    metadataOnly: true,
  });
  const isDeleting = patched.metadata.deletionTimestamp !== undefined;
  await warnUnlessRunning(cluster);

  let progress = '';
  for await (const sighting of sightings(cluster, resource, timeout)) {
    const { metadata, found, isCurrent } = sighting;
    if (isDeleting && !(metadata && waitsForHelmq(dialects, metadata))) {
      const others = metadata?.finalizers?.join(', ');
      const outcome = others
        ? `helmq has let go of ${title}, whose deletion still waits for ${others}`
        : `${title} is deleted`;
      return print(plainText(`${outcome}: whatever its uninstall had not removed stays installed`));
    }
    if (!metadata)
      throw new Error(`${title} was deleted meanwhile: helm list shows whether its release is still there`);
    if (metadata.annotations?.[disownAnnotation] !== 'true') {
      throw new Error(`something has removed ${disownAnnotation} from ${title}: set it where the resource comes from`);
    }
    if (!isDeleting && isCurrent && found?.record.state.hold === 'disowned') {
      print(plainText(`${title} disowned: its release stays installed`));
      const namespace = key.namespace && ` -n ${key.namespace}`;
      remark(`To adopt it again: kubectl annotate ${key.type} ${key.name}${namespace} ${disownAnnotation}-`);
      return;
    }
    progress = progressOf(sighting);
  }
  process.exitCode = 2;
  throw new Error(
    `helmq has not let go of ${title} after ${formatDuration(timeout)}, so do not delete it yet: ${progress}`,
  );
}
