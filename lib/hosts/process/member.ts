import type { Connection } from '../../kube/connection.ts';
import { namespaces } from '../../kube/types.ts';
import { logWith } from '../../log/log.ts';
import { queuesFrom } from '../../queue/queues.ts';
import type { Services } from '../../reconcile/services.ts';
import { releaseRecords } from '../../records/record.ts';
import { apiVersionOf } from '../../release/object.ts';
import { reusedFor } from '../../util/reuse.ts';
import type { Member } from '../host.ts';
import { initialise } from '../init.ts';
import { createServices, type Environment } from '../services.ts';
import type { Settings } from '../../settings/settings.ts';

export interface ClusterChoice {
  name?: string;
  /** Called until the cluster has been set up, since its kubeconfig may not be there yet. */
  connect(): Connection;
  /** In place of the process's. */
  settings?: Settings;
}

export interface Surroundings extends Omit<Environment, 'cluster' | 'connection' | 'refuseLoopback'> {
  isFleet: boolean;
  /** Runs `helmq init`, and does not only check that someone has. */
  init: boolean;
  shutdown: AbortSignal;
}

export function memberOf(choice: ClusterChoice, { isFleet, init, shutdown, ...shared }: Surroundings): Member {
  const { name: cluster, settings = shared.settings } = choice;
  const log = cluster === undefined ? shared.log : logWith(shared.log, { cluster });
  const queues = queuesFrom(shared.queues, { cluster, isFleet });
  const setUp = async (): Promise<Services> => {
    const connection = choice.connect();
    const services = await createServices(
      { ...shared, cluster, settings, log, queues, connection, refuseLoopback: false },
      shutdown,
    );
    try {
      await (init ? initialise(services, shutdown) : checkInitialised(services, shutdown));
      return services;
    } catch (error) {
      services.kube.close();
      throw error;
    }
  };
  return { name: cluster, log, services: reusedFor(Infinity, setUp) };
}

async function checkInitialised({ kube: shared, settings }: Services, signal: AbortSignal): Promise<void> {
  const kube = shared.scoped({ signal });
  const hasCrd = await kube.typeOf(apiVersionOf(releaseRecords), releaseRecords.kind);
  if (hasCrd && (await kube.getMetadata({ type: namespaces, name: settings.systemNamespace }))) return;
  throw new Error(
    `this cluster has no ${hasCrd ? `namespace ${settings.systemNamespace}` : 'ReleaseRecord CRD'}: run helmq init first`,
  );
}
