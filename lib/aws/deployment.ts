import type { QueueLocation } from '../queue/queues.ts';
import type { Options } from '../settings/settings.ts';

export interface EksCluster {
  name: string;
  /** The regional STS host, whose domain depends on the partition. */
  stsHost: string;
}

export type ClusterLocation = { eks: EksCluster } | { kubeconfigSecret: string };

/** What the construct tells its functions. The two are always deployed together, so it needs no version. */
export interface Deployment {
  /** Sets its metrics and notices apart from those of others in the account. */
  name: string;
  cluster: ClusterLocation;
  queues: QueueLocation;
  topicArn: string;
  /** Set if notices go to more than the topic. `secret` names the secret that holds the URLs. */
  notify?: { secret?: string; topicArns: string[] };
  eventsAddr?: string;
  mayPullFromEcr: boolean;
  options: Options;
}

/** Holds the `Deployment`, as JSON. */
export const deploymentVariable = 'HELMQ_DEPLOYMENT';

export const metricNamespace = 'helmq';

/** Each has one dimension, `service`, which is the deployment's name. */
export type MetricName = 'WatcherHeartbeats' | 'Releases' | 'FailingReleases' | 'Enqueued' | 'UnhandledMessages';
