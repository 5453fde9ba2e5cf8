import { findCluster } from '../../aws/cluster.ts';
import type { Deployment } from '../../aws/deployment.ts';
import { messageOf, ReleaseError } from '../../failures/failure.ts';
import { reusedFor } from '../../util/reuse.ts';
import type { Log } from '../../log/log.ts';
import type { Services } from '../../reconcile/services.ts';
import { parseSettings } from '../../settings/settings.ts';
import type { Host } from '../invocation.ts';
import { createServices, type Environment } from '../services.ts';

// How long a warm sandbox goes on with a kubeconfig that has been rotated.
const recheckMs = 5 * 60_000;

/** Keeps one set of services, with its connections and caches, for as long as the cluster is reached the same way. */
export function lambdaHost(deployment: Deployment, log: Log): Host {
  let current: { version: string; services: Services } | undefined;

  const refresh = async (): Promise<Services> => {
    const { version, connection } = await findCluster(deployment.cluster);
    if (version === current?.version) return current.services;
    const services = await createServices({ ...environmentOf(deployment, log), connection });
    current?.services.kube.close();
    current?.services.queues.close();
    current = { version, services };
    return services;
  };

  const keepCurrent = (error: unknown): Services => {
    if (!current) throw error;
    log.warn('going on with the cluster as it was last reached', { error: messageOf(error) });
    return current.services;
  };

  return { services: reusedFor(recheckMs, () => refresh().catch(keepCurrent)) };
}

function environmentOf(deployment: Deployment, log: Log): Omit<Environment, 'connection'> {
  return {
    settings: parseSettings(deployment.options),
    queues: deployment.queues,
    log,
    refuseLoopback: true,
    stores: { notices: deployment.notify !== undefined, events: deployment.eventsAddr !== undefined },
    // Most sandboxes never need these two clients. Among other receivers, the topic gets the stored notices as they do.
    notify: deployment.notify
      ? undefined
      : async (notice) => (await import('../../aws/notices.ts')).publishNotice(notice, deployment),
    async awsLogin(host) {
      if (deployment.mayPullFromEcr) return (await import('../../aws/ecr.ts')).ecrLogin(host);
      throw new ReleaseError('Permanent', `helmq may not pull from ${host}: deploy it with ecrRepositories`);
    },
  };
}
