import { LRUCache } from 'lru-cache';
import { findCluster } from '../../aws/cluster.ts';
import type { ClusterEntry, Deployment } from '../../aws/deployment.ts';
import { isAmong } from '../../aws/ecr-repositories.ts';
import { overridesIn } from '../../dialects/watches.ts';
import { messageOf, ReleaseError } from '../../failures/failure.ts';
import { type Log, logWith } from '../../log/log.ts';
import { type Queues, queuesFrom } from '../../queue/queues.ts';
import type { Services } from '../../reconcile/services.ts';
import { parseSettings } from '../../settings/settings.ts';
import type { AwsLogin } from '../../sources/oci/login.ts';
import { Sources } from '../../sources/sources.ts';
import { digestOf } from '../../util/json.ts';
import { reusedFor } from '../../util/reuse.ts';
import type { Member } from '../host.ts';
import { createServices } from '../services.ts';

export interface Shared {
  deployment: Deployment;
  queues: Queues;
  log: Log;
  /** The watcher keeps many reads open at once. */
  isWatcher: boolean;
}

/** The cluster's entry as it is now. A deployment may have changed it since the member was made. */
type LatestEntry = () => Promise<ClusterEntry | undefined>;

// How long a warm sandbox goes on with a kubeconfig that has been rotated.
const recheckMs = 5 * 60_000;

/** Each cluster has chart caches of its own, and a sandbox has memory for only a few. */
const recentSources = new LRUCache<Services, Sources>({ max: 4 });

/** Keeps one set of services, with its connections and caches, for as long as the cluster is reached the same way. */
export function lambdaMember(
  entry: ClusterEntry,
  { deployment, isWatcher, ...shared }: Shared,
  latest: LatestEntry,
): Member {
  const { name: cluster } = entry;
  const isFleet = deployment.clustersPath !== undefined;
  const log = logWith(shared.log, { cluster });
  const queues = queuesFrom(shared.queues, { cluster, isFleet });
  let current: { version: string; services: Services } | undefined;

  const refresh = async (): Promise<Services> => {
    const { version, connection } = await findCluster(entry.cluster, isFleet);
    if (version === current?.version) return current.services;
    const sourceOptions = {
      settings: parseSettings(entry.options),
      refuseLoopback: true,
      awsLogin: ecrLoginOf(entry, latest),
    };
    const created = await createServices({
      ...{ cluster, log, queues, ...sourceOptions },
      connection: { ...connection, isDistant: true, isMultiplexed: isWatcher },
      stores: { notices: deployment.notify !== undefined, events: entry.eventsAddr !== undefined },
      // Most sandboxes never need this client. Among other receivers, the topic gets the stored notices as they do.
      notify: deployment.notify
        ? undefined
        : async (notice) => (await import('../../aws/notices.ts')).publishNotice(notice, deployment),
    });
    const { watches } = entry.options;
    const services = {
      ...created,
      edition: watches && digestOf([deployment.code, overridesIn(watches)], 10),
      get sources(): Sources {
        if (!recentSources.has(created)) recentSources.set(created, new Sources(sourceOptions));
        return recentSources.get(created)!;
      },
    };
    current?.services.kube.close();
    current = { version, services };
    return services;
  };

  const keepCurrent = (error: unknown): Services => {
    if (!current) throw error;
    log.warn('going on with the cluster as it was last reached', { error: messageOf(error) });
    return current.services;
  };

  return { name: cluster, log, services: reusedFor(recheckMs, () => refresh().catch(keepCurrent)) };
}

/** The role may pull from the repositories of every cluster, so each is held to its own here. */
export function ecrLoginOf(entry: Pick<ClusterEntry, 'mayPullFromEcr'>, latest?: LatestEntry): AwsLogin {
  return async (host, repository = '') => {
    const allows = (allowed: boolean | string[] = false): boolean =>
      Array.isArray(allowed) ? isAmong(allowed, host, repository) : allowed;
    if (allows(entry.mayPullFromEcr) || allows((await latest?.())?.mayPullFromEcr)) {
      return (await import('../../aws/ecr.ts')).ecrLogin(host);
    }
    throw new ReleaseError(
      'Permanent',
      `helmq may not pull from ${host}/${repository}: deploy it with ecrRepositories`,
    );
  };
}
