import type { ClusterEntry, Deployment } from '../../aws/deployment.ts';
import { messageOf } from '../../failures/failure.ts';
import type { Log } from '../../log/log.ts';
import { connectQueues } from '../../queue/queues.ts';
import type { Host, Member } from '../host.ts';
import { lambdaMember } from './member.ts';
import { lambdaReceivers, ownTopic } from './receivers.ts';
import type { Receiver } from '../../alerts/receivers.ts';

export interface LambdaHost extends Host {
  deployment: Deployment;
  /** With `maxAgeMs`, the list of clusters is at most that old. */
  members(maxAgeMs?: number): Promise<LambdaMember[]>;
  member(name: string | undefined): Promise<LambdaMember | undefined>;
  /** Those that get the stored notices. */
  receivers(): Promise<Receiver[]>;
}

export type LambdaMember = Member & { entry: ClusterEntry };

// How long a warm sandbox may go on without a cluster's new settings.
const relistMs = 50_000;
const justNowMs = 2000;

export function lambdaHost(deployment: Deployment, log: Log, isWatcher = false): LambdaHost {
  const { cluster, clustersPath } = deployment;
  const queues = connectQueues(deployment.queues);
  const memberOf = (entry: ClusterEntry): LambdaMember => ({
    ...lambdaMember(
      entry,
      { deployment, queues, log, isWatcher },
      async () => (await find(entry.name, justNowMs))?.entry,
    ),
    entry,
  });
  const first = cluster && memberOf({ ...deployment, cluster });
  /** By the text of their entries, so that a cluster keeps its connections while others come and go. */
  let added: Map<string, LambdaMember> | undefined;
  let listedAt = 0;

  const members = async (maxAgeMs = relistMs): Promise<LambdaMember[]> => {
    if (clustersPath && Date.now() - listedAt >= maxAgeMs) {
      try {
        const texts = await (await import('../../aws/parameters.ts')).parametersUnder(clustersPath);
        added = new Map(texts.map((text) => [text, added?.get(text) ?? memberOf(JSON.parse(text) as ClusterEntry)]));
      } catch (error) {
        if (!added) throw new Error(`cannot list the clusters in SSM: ${messageOf(error)}`, { cause: error });
        log.warn('going on with the clusters as they were last listed', { error: messageOf(error) });
      }
      listedAt = Date.now();
    }
    return [...(first ? [first] : []), ...(added?.values() ?? [])];
  };

  const find = async (name: string, maxAgeMs?: number): Promise<LambdaMember | undefined> =>
    (await members(maxAgeMs)).find((member) => member.name === name);

  const receivers = lambdaReceivers(deployment);
  return {
    ...{ deployment, queues, log, members, receivers, isFleet: clustersPath !== undefined },
    async member(name) {
      if (name === undefined || name === first?.name) return first;
      // It may have only just been added.
      return (await find(name)) ?? find(name, justNowMs);
    },
    outageReceivers: async () => (deployment.notify ? receivers() : [ownTopic(deployment)]),
  };
}
