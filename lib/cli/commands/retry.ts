import type { Command } from 'commander';
import { releaseView, titleOf } from '../../inspect/release-view.ts';
import { examples } from '../options.ts';
import { printOutcome, refuseUnserved } from '../releases.ts';

export function addRetryCommand(program: Command): void {
  program
    .command('retry')
    .summary('try a release again now, with fresh retries')
    .description(
      'Tries a release again now, with fresh retries and a fresh look at its source. A change to its resource, or to a Secret that it reads, needs no retry.',
    )
    .argument('<name...>', "the resource's NAME or KIND/NAME")
    .addHelpText('after', examples('helmq retry web -n apps', 'helmq retry web && helmq wait web'))
    .action(async (names: string[], _options: unknown, command: Command) => {
      const { findRecord, heartbeatOf, openCluster, warnUnlessRunning } = await import('../cluster.ts');
      const cluster = openCluster(command);
      const found = await Promise.all(names.map((name) => findRecord(cluster, name)));
      const heartbeat = await heartbeatOf(cluster);
      refuseUnserved(found.map((release) => releaseView(release, heartbeat)));
      const held = found.find(({ record }) => record.state.hold);
      if (held) throw new Error(`${titleOf(releaseView(held))} is ${held.record.state.hold}, so helmq will not try it`);
      for (const release of found) {
        await cluster.records.requestRetry(release.record.key);
        printOutcome(releaseView(release), 'will be tried again');
      }
      await warnUnlessRunning(cluster);
    });
}
