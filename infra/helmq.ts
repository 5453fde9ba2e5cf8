import { Annotations, CustomResource, Duration, Lazy, Names, Stack } from 'aws-cdk-lib';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import type { CfnFunction, IFunction } from 'aws-cdk-lib/aws-lambda';
import type { Topic } from 'aws-cdk-lib/aws-sns';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { type Deployment, deploymentVariable } from '../lib/aws/deployment.ts';
import { readWatchedCharts } from '../lib/dialects/watches.ts';
import { functionCode } from './assets.ts';
import { type ClusterClients, entryOf, grantAccess } from './cluster-access.ts';
import { ClusterReleases, type ReleaseSupport } from './cluster-releases.ts';
import { HelmqCluster } from './cluster.ts';
import type { HelmqFunction } from './function.ts';
import { addFunctions } from './functions.ts';
import { Monitoring } from './monitoring.ts';
import { clusterPlanFrom, hasCluster, hasOtherReceivers, type Plan, planFrom } from './plan.ts';
import type { ClusterProps, HelmqProps } from './props.ts';
import type { ReleaseProps } from './release-props.ts';
import { ReleaseProvider } from './release-provider.ts';
import type { HelmqRelease } from './release.ts';
import { secretId } from './secrets.ts';
import { addTopic } from './topic.ts';

export type { ClusterProps, HelmqCluster, HelmqProps, HelmqRelease, ReleaseProps };

/** helmq on Lambda and SQS, for one cluster or a fleet. Removing it uninstalls only the releases that it declares. */
export class Helmq extends Construct {
  readonly workQueue: Queue;
  readonly deadLetterQueue: Queue;
  /** Gets a notice when a release or a cluster starts failing or recovers, and the alarms. */
  readonly topic: Topic;
  readonly functions: Record<'reconcile' | 'watcher' | 'deadLetters' | 'init', IFunction>;
  /** In a VPC, the functions' security groups. */
  readonly connections?: Connections;
  readonly alarms: Alarm[];
  /** The clusters that the last deployment could not initialise, with the causes, or `none`. */
  readonly unreachableClusters: string;
  readonly #plan: Plan;
  readonly #name: string;
  readonly #clients: ClusterClients;
  readonly #initialised: CustomResource;
  readonly #monitoring: Monitoring;
  readonly #support: ReleaseSupport;
  readonly #releases: ClusterReleases;
  readonly #added: HelmqCluster[] = [];

  constructor(scope: Construct, id: string, props: HelmqProps = {}) {
    super(scope, id);
    const plan = (this.#plan = planFrom(props));
    const name = (this.#name = plan.name ?? plan.cluster ?? `${Stack.of(this).stackName}-${id}`);
    this.#checkWatches();
    this.node.addValidation({
      validate: () =>
        this.#clusterCount > 0 ? [] : ['give cluster, for EKS, or kubeconfigSecret, or call addCluster'],
    });

    const protection = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };
    this.deadLetterQueue = new Queue(this, 'DeadLetterQueue', { ...protection, retentionPeriod: Duration.days(14) });
    this.workQueue = new Queue(this, 'WorkQueue', {
      ...protection,
      // As AWS advises. A crashed release does not wait for it: the watcher sends it again when its lock runs out.
      visibilityTimeout: Duration.seconds(6 * plan.timeout.toSeconds()),
      deadLetterQueue: { queue: this.deadLetterQueue, maxReceiveCount: 10 },
    });
    const notices = addTopic(this, plan);
    this.topic = notices.topic;

    const { vpc } = plan;
    const securityGroups = vpc && (plan.securityGroups ?? [new SecurityGroup(this, 'SecurityGroup', { vpc })]);
    this.connections = securityGroups && new Connections({ securityGroups });
    const deployment = Lazy.string({ produce: () => Stack.of(this).toJsonString(this.#describe()) });
    const environment = { ...plan.environment, [deploymentVariable]: deployment };
    const { topic, workQueue, deadLetterQueue } = this;
    const common = { plan, securityGroups, environment, code: functionCode(plan.options.watches) };
    const { init, ...clients } = addFunctions(this, common, {
      workQueue,
      deadLetterQueue,
      notices,
      clusterCount: () => this.#clusterCount,
    });
    this.#clients = clients;
    const { reconcile, watcher, deadLetters } = clients;
    const functions = { reconcile: reconcile.function, watcher: watcher.function, deadLetters: deadLetters.function };
    this.functions = { ...functions, init: init.function };

    const network = [
      vpc?.selectSubnets(plan.vpcSubnets).subnetIds,
      securityGroups?.map((group) => group.securityGroupId),
    ];
    this.#initialised = new CustomResource(this, 'Initialised', {
      resourceType: 'Custom::HelmqInit',
      serviceToken: init.function.functionArn,
      serviceTimeout: Duration.minutes(10),
      // CloudFormation calls the function again when one of these changes.
      properties: {
        Deployment: deployment,
        Network: network.flat().join(' '),
        Clusters: Lazy.list({ produce: () => this.#added.map(({ entry }) => entry) }, { omitEmpty: true }),
      },
    });
    this.unreachableClusters = this.#initialised.getAttString('Unreachable');
    if (hasCluster(plan)) {
      this.#initialised.node.addDependency(...grantAccess(this, plan, clients, (client) => [client, 'AccessEntry']));
    }
    this.#addTriggers();
    const needed = [workQueue, deadLetterQueue, reconcile, watcher, deadLetters];
    let provider: ReleaseProvider | undefined;
    this.#support = {
      reconcile,
      provider: () => (provider ??= new ReleaseProvider(this, 'Releases', common, reconcile, needed)),
    };
    this.#releases = new ClusterReleases(this, { plan }, this.#support);

    const monitored = { name, topic, workQueue, deadLetterQueue, functions, reconcileLogs: reconcile.logGroup };
    this.#monitoring = new Monitoring(this, 'Monitoring', { ...monitored, hasDashboard: plan.dashboard });
    this.#monitoring.node.addDependency(this.#initialised);
    this.alarms = this.#monitoring.alarms;
  }

  /** Throws if the `dashboard` prop is false. */
  get dashboard(): Dashboard {
    if (!this.#monitoring.dashboard) throw new Error('this helmq has no dashboard, since its dashboard prop is false');
    return this.#monitoring.dashboard;
  }

  /** Serves one more cluster, with the same queues and functions. Without props it is the EKS cluster of that name. */
  addCluster(name: string, props: ClusterProps = {}): HelmqCluster {
    const taken = [
      ...this.#added.map(({ clusterName }) => clusterName),
      ...(hasCluster(this.#plan) ? [this.#name] : []),
    ];
    if (taken.includes(name)) throw new Error(`there is a cluster named ${name} already`);
    const path = this.#clustersPath;
    const cluster = new HelmqCluster(this, name, clusterPlanFrom(name, props, this.#plan), {
      clients: this.#clients,
      path,
      support: this.#support,
    });
    this.#initialised.node.addDependency(cluster.access);
    if (this.#added.push(cluster) > 1) return cluster;

    const arn = Stack.of(this).formatArn({ service: 'ssm', resource: `parameter${path}` });
    for (const client of Object.values(this.#clients)) client.allow(['ssm:GetParametersByPath'], arn);
    this.#monitoring.watchClusters();
    return cluster;
  }

  /** Declares a Helm release in the cluster of the construct's props. The deployment waits for it, and fails with its cause. */
  addRelease(id: string, props: ReleaseProps): HelmqRelease {
    if (hasCluster(this.#plan)) return this.#releases.add(id, props);
    throw new Error(
      `release ${id}: this helmq has no cluster of its own, so call addRelease on what addCluster returns`,
    );
  }

  get #clusterCount(): number {
    return this.#added.length + Number(hasCluster(this.#plan));
  }

  get #clustersPath(): string {
    return `/helmq/${Stack.of(this).stackName}/${Names.uniqueId(this).slice(-8)}`;
  }

  #checkWatches(): void {
    const { options, environment } = this.#plan;
    for (const { kind, variables } of options.watches ? readWatchedCharts(options.watches) : []) {
      for (const variable of variables.filter((each) => !(each in environment))) {
        const warning = `the overrideValues of ${kind} read $${variable}, which the environment prop does not set`;
        Annotations.of(this).addWarningV2('helmq:unsetVariable', warning);
      }
    }
  }

  #describe(): Deployment {
    const plan = this.#plan;
    const { notifySecret, notifyTopics } = plan;
    const isFleet = this.#added.length > 0;
    const { ecrArns } = this.#releases;
    const first = hasCluster(plan) ? entryOf(this, this.#name, plan, ecrArns) : { options: {}, mayPullFromEcr: false };
    const { code } = this.functions.reconcile.node.defaultChild as CfnFunction;
    return {
      name: this.#name,
      ...first,
      // Alone, a cluster is held to its repositories by the role's policy.
      ...(!isFleet && { mayPullFromEcr: ecrArns.length > 0 }),
      clustersPath: isFleet ? this.#clustersPath : undefined,
      queues: { queueUrl: this.workQueue.queueUrl, deadLetterUrl: this.deadLetterQueue.queueUrl },
      topicArn: this.topic.topicArn,
      notify: hasOtherReceivers(plan)
        ? { secret: notifySecret && secretId(notifySecret), topicArns: notifyTopics.map(({ topicArn }) => topicArn) }
        : undefined,
      concurrency: plan.concurrency,
      looksOnce: plan.watcher === 'everyMinute',
      hasDashboard: plan.dashboard,
      code: (code as CfnFunction.CodeProperty).s3Key ?? '',
    };
  }

  /** Nothing runs before the clusters have been initialised. */
  #addTriggers(): void {
    const { reconcile, watcher, deadLetters } = this.#clients;
    const mapping = reconcile.function.addEventSourceMapping('Work', {
      eventSourceArn: this.workQueue.queueArn,
      // In a batch, one release would hold up the others.
      batchSize: 1,
      reportBatchItemFailures: true,
      maxConcurrency: this.#plan.concurrency,
    });
    const triggers = [
      mapping,
      schedule(watcher, 1),
      schedule(deadLetters, this.#plan.settings.deadLetterPass / 60_000),
    ];
    for (const trigger of triggers) trigger.node.addDependency(this.#initialised);
  }
}

function schedule(owner: HelmqFunction, minutes: number): Rule {
  // The next run does all that a failed or late one would have done.
  const once = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
  owner.function.configureAsyncInvoke(once);
  const targets = [new LambdaFunction(owner.function, once)];
  return new Rule(owner, 'Schedule', { schedule: Schedule.rate(Duration.minutes(minutes)), targets });
}
