import type { Duration } from 'aws-cdk-lib';
import type { ISecurityGroup, IVpc, SubnetSelection } from 'aws-cdk-lib/aws-ec2';
import type { IRepository } from 'aws-cdk-lib/aws-ecr';
import type { Architecture } from 'aws-cdk-lib/aws-lambda';
import type { RetentionDays } from 'aws-cdk-lib/aws-logs';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import type { Options } from '../lib/settings/settings.ts';

/** How helmq is hosted, as opposed to how it behaves. */
export interface HostingProps {
  /** The name of an EKS cluster in the stack's account and region. Give this or `kubeconfigSecret`, or call `addCluster`. */
  readonly cluster?: string;
  /** A secret whose whole value is a kubeconfig, for a cluster that is not EKS. */
  readonly kubeconfigSecret?: ISecret;
  /** Names this helmq in metrics and notices. By default the cluster's name, or the stack's and the construct's. */
  readonly name?: string;

  /** For a private endpoint. The subnets need a route to AWS's APIs and to the charts' servers. */
  readonly vpc?: IVpc;
  /** By default the VPC's private subnets. */
  readonly vpcSubnets?: SubnetSelection;
  /** By default one new group, which `connections` stands for. */
  readonly securityGroups?: ISecurityGroup[];

  /** Releases to work on at once, from 2 to 1,000. By default 6, which fits a new account's quota of 10. */
  readonly concurrency?: number;
  /** Of the reconcile function. By default 1,769, which is one vCPU. */
  readonly memoryMib?: number;
  /** Of the reconcile function. By default 5 minutes. */
  readonly timeout?: Duration;
  /** By default 256, and 512 for more than ten clusters. */
  readonly watcherMemoryMib?: number;
  /** `everyMinute` costs far less, and a change waits up to a minute. By default `continuous`. */
  readonly watcher?: 'continuous' | 'everyMinute';
  /** By default x86-64. */
  readonly architecture?: Architecture;
  /** Variables for the `overrideValues` in `watches`. */
  readonly environment?: Record<string, string>;

  /** The repositories from which helmq may pull charts with its own role. By default none. */
  readonly ecrRepositories?: IRepository[];
  /** An address to subscribe to the topic. */
  readonly email?: string;
  /** A secret that holds the URLs to post notices to, one on a line. */
  readonly notifySecret?: ISecret;
  /** Topics that get each notice, as the stack's own does. */
  readonly notifyTopics?: ITopic[];
  /** The URL of Flux's notification-controller, to send it the events of HelmReleases. */
  readonly eventsAddr?: string;
  /** With a KMS key of its own. By default true. */
  readonly encryptTopic?: boolean;
  /** By default true. */
  readonly dashboard?: boolean;
  /** By default one month. */
  readonly logRetention?: RetentionDays;
}

/** Besides those for hosting, every option of `helmq run`. */
export type HelmqProps = HostingProps & Readonly<Options>;

/** How one cluster of a fleet is reached. */
export interface ClusterAccessProps extends Pick<HostingProps, 'kubeconfigSecret' | 'ecrRepositories' | 'eventsAddr'> {
  /** An EKS cluster's name, or the ARN of one in another region or account. By default the name given to `addCluster`. */
  readonly cluster?: string;
  /** A role that may describe the cluster and has an access entry in it. One in another account needs it. */
  readonly roleArn?: string;
  /** False for a cluster that is not to serve the construct's `watches`. */
  readonly watches?: false;
}

/** What is left out is as in the construct's props, except for `eventsAddr`. */
export type ClusterProps = ClusterAccessProps & Readonly<Omit<Options, 'watches' | 'deadLetterPass'>>;
