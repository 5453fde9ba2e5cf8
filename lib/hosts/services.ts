import { storeNotice } from '../alerts/store-notice.ts';
import { loadDialects } from '../dialects/dialects.ts';
import { KubeClient } from '../kube/client.ts';
import type { Connection } from '../kube/connection.ts';
import type { Services } from '../reconcile/services.ts';
import { Sources, type SourcesOptions } from '../sources/sources.ts';

export interface Environment
  extends Pick<Services, 'settings' | 'log' | 'notify' | 'queues'>, Omit<SourcesOptions, 'settings'> {
  /** The cluster's name, for its notices. */
  cluster?: string;
  connection: Connection;
  /** What has a receiver, and so is left in the cluster to be delivered. */
  stores?: { notices: boolean; events: boolean };
}

/** The one place where the parts are put together, in Lambda and locally alike. */
export async function createServices(
  { cluster, settings, log, notify, connection, queues, stores, ...sourceOptions }: Environment,
  signal?: AbortSignal,
): Promise<Services> {
  const kube = KubeClient.connect(connection);
  const dialects = await loadDialects(settings, kube.scoped({ signal })).catch((error: unknown) => {
    kube.close();
    throw error;
  });
  return {
    settings,
    log,
    async notify(unnamed, found) {
      const notice = cluster === undefined ? unnamed : { ...unnamed, cluster };
      await notify?.(notice, found);
      if (stores?.notices) await storeNotice(kube, settings.systemNamespace, notice, found);
    },
    storesEvents: stores?.events,
    dialects,
    kube,
    queues,
    sources: new Sources({ settings, ...sourceOptions }),
  };
}
