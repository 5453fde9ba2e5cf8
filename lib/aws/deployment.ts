import type { QueueLocation } from '../queue/queues.ts';
import type { Options } from '../settings/settings.ts';

export interface EksCluster {
  name: string;
  /** The regional STS host, whose domain depends on the partition. */
  stsHost: string;
  /** By default the stack's. */
  region?: string;
  /** A role to act as, in place of the function's own. */
  roleArn?: string;
}

/** A secret is a whole ARN, a name, or `REGION:NAME`. */
export type ClusterLocation = { eks: EksCluster } | { kubeconfigSecret: string };

/** What is one cluster's own. */
export interface ClusterEntry {
  name: string;
  cluster: ClusterLocation;
  eventsAddr?: string;
  /** The ARNs of the ECR repositories that it may pull from. `true` leaves that to the role's policy. */
  mayPullFromEcr: boolean | string[];
  options: Options;
}

/**
 * What the construct tells its functions. The two are always deployed together, so it needs no version.
 * With a `cluster`, it is also the entry of the stack's first cluster.
 */
export interface Deployment extends Omit<ClusterEntry, 'cluster'> {
  /** Sets its metrics and notices apart from those of others in the account. */
  name: string;
  cluster?: ClusterLocation;
  /** The SSM path under which each added cluster has its entry. A function's environment holds only 4 KB. */
  clustersPath?: string;
  queues: QueueLocation;
  topicArn: string;
  /** Set if notices go to more than the topic. `secret` names the secret that holds the URLs. */
  notify?: { secret?: string; topicArns: string[] };
  concurrency: number;
  /** The watcher looks once in each run. */
  looksOnce: boolean;
  hasDashboard: boolean;
  /** Changes with the functions' code. */
  code: string;
}

/** Holds the `Deployment`, as JSON. */
export const deploymentVariable = 'HELMQ_DEPLOYMENT';

/** Tells the Init and Releases functions which function can reach the clusters. */
export const workerVariable = 'HELMQ_WORKER';

/** For the Releases function: the URL of its queue, and the ID of the outermost stack. */
export const waitsVariable = 'HELMQ_WAITS';
export const rootStackVariable = 'HELMQ_ROOT_STACK';

export const metricNamespace = 'helmq';

/** Each has one dimension, `service`, which is the deployment's name. */
export type MetricName =
  'WatcherHeartbeats' | 'Releases' | 'FailingReleases' | 'Enqueued' | 'UnhandledMessages' | 'SilentClusters';
