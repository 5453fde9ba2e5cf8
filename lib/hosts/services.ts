import { storeNotice } from '../alerts/store-notice.ts';
import { loadDialects } from '../dialects/dialects.ts';
import { KubeClient } from '../kube/client.ts';
import type { Connection } from '../kube/connection.ts';
import { connectQueues, type QueueLocation } from '../queue/queues.ts';
import type { Services } from '../reconcile/services.ts';
import { Sources, type SourcesOptions } from '../sources/sources.ts';

export interface Environment extends Pick<Services, 'settings' | 'log' | 'notify'>, Omit<SourcesOptions, 'settings'> {
  connection: Connection;
  queues: QueueLocation;
  /** What has a receiver, and so is left in the cluster to be delivered. */
  stores?: { notices: boolean; events: boolean };
}

/** The one place where the parts are put together, in Lambda and locally alike. */
export async function createServices({
  settings,
  log,
  notify,
  connection,
  queues,
  stores,
  ...sourceOptions
}: Environment): Promise<Services> {
  const kube = KubeClient.connect(connection);
  return {
    settings,
    log,
    async notify(notice, found) {
      await notify?.(notice, found);
      if (stores?.notices) await storeNotice(kube, settings.systemNamespace, notice, found);
    },
    storesEvents: stores?.events,
    dialects: await loadDialects(settings, kube),
    kube,
    queues: connectQueues(queues),
    sources: new Sources({ settings, ...sourceOptions }),
  };
}
