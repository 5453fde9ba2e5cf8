import { Annotations, CustomResource, Duration, Stack } from 'aws-cdk-lib';
import type { Alarm, Dashboard } from 'aws-cdk-lib/aws-cloudwatch';
import { Connections, SecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { Rule, Schedule } from 'aws-cdk-lib/aws-events';
import { LambdaFunction } from 'aws-cdk-lib/aws-events-targets';
import { type CfnFunction, type IFunction, LayerVersion, RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { EmailSubscription } from 'aws-cdk-lib/aws-sns-subscriptions';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct } from 'constructs';
import { type ClusterLocation, type Deployment, deploymentVariable } from '../lib/aws/deployment.ts';
import { readWatchedCharts } from '../lib/dialects/watches.ts';
import { functionCode, layerCode, shippedWatches } from './assets.ts';
import { ClusterFunction, type Common } from './function.ts';
import { Monitoring } from './monitoring.ts';
import { type Plan, planFrom } from './plan.ts';
import type { HelmqProps } from './props.ts';

export type { HelmqProps };

// A run starts every minute and stops 10 s before this, so that each overlaps the next by 10 s.
const watcherTimeout = Duration.seconds(80);
const consuming = ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:ChangeMessageVisibility'];

/** helmq on Lambda and SQS, for one cluster. Removing it leaves the cluster and its releases as they are. */
export class Helmq extends Construct {
  readonly workQueue: Queue;
  readonly deadLetterQueue: Queue;
  /** Gets a notice when a release starts failing or recovers, and the alarms. */
  readonly topic: Topic;
  readonly functions: Record<'reconcile' | 'watcher' | 'deadLetters' | 'init', IFunction>;
  /** In a VPC, the functions' security groups. */
  readonly connections?: Connections;
  readonly alarms: Alarm[];
  readonly dashboard: Dashboard;

  constructor(scope: Construct, id: string, props: HelmqProps) {
    super(scope, id);
    const plan = planFrom(props);
    const name = plan.name ?? plan.cluster ?? `${Stack.of(this).stackName}-${id}`;
    this.#checkWatches(plan);

    const protection = { encryption: QueueEncryption.SQS_MANAGED, enforceSSL: true };
    this.deadLetterQueue = new Queue(this, 'DeadLetterQueue', { ...protection, retentionPeriod: Duration.days(14) });
    this.workQueue = new Queue(this, 'WorkQueue', {
      ...protection,
      // As AWS advises. A crashed release does not wait for it: the watcher sends it again when its lock runs out.
      visibilityTimeout: Duration.seconds(6 * plan.timeout.toSeconds()),
      deadLetterQueue: { queue: this.deadLetterQueue, maxReceiveCount: 10 },
    });
    this.topic = new Topic(this, 'Topic', { enforceSSL: true });
    if (plan.email) this.topic.addSubscription(new EmailSubscription(plan.email));

    const { vpc } = plan;
    const securityGroups = vpc && (plan.securityGroups ?? [new SecurityGroup(this, 'SecurityGroup', { vpc })]);
    this.connections = securityGroups && new Connections({ securityGroups });
    const common = {
      plan,
      securityGroups,
      code: functionCode(plan.options.watches),
      environment: { ...plan.environment, [deploymentVariable]: this.#describe(plan, name) },
    };

    const { init, initialised } = this.#addInit(common);
    const reconcile = this.#addReconcile(common, initialised);
    const functions = {
      reconcile: reconcile.function,
      watcher: this.#addWatcher(common, initialised),
      deadLetters: this.#addDeadLetterPass(common, initialised),
    };
    this.functions = { ...functions, init };

    const { topic, workQueue, deadLetterQueue } = this;
    const monitored = { name, topic, workQueue, deadLetterQueue, functions, reconcileLogs: reconcile.logGroup };
    const monitoring = new Monitoring(this, 'Monitoring', monitored);
    monitoring.node.addDependency(initialised);
    ({ alarms: this.alarms, dashboard: this.dashboard } = monitoring);
  }

  #checkWatches({ options, environment }: Plan): void {
    for (const { kind, variables } of options.watches ? readWatchedCharts(options.watches) : []) {
      for (const variable of variables.filter((each) => !(each in environment))) {
        const warning = `the overrideValues of ${kind} read $${variable}, which the environment prop does not set`;
        Annotations.of(this).addWarningV2('helmq:unsetVariable', warning);
      }
    }
  }

  #describe(plan: Plan, name: string): string {
    const { cluster, kubeconfigSecret, options, ecrRepositories, notifySecret, notifyTopics, eventsAddr } = plan;
    const { region, urlSuffix } = Stack.of(this);
    const location: ClusterLocation = kubeconfigSecret
      ? { kubeconfigSecret: idOf(kubeconfigSecret) }
      : { eks: { name: cluster ?? '', stsHost: `sts.${region}.${urlSuffix}` } };
    return Stack.of(this).toJsonString({
      name,
      cluster: location,
      queues: { queueUrl: this.workQueue.queueUrl, deadLetterUrl: this.deadLetterQueue.queueUrl },
      topicArn: this.topic.topicArn,
      notify: hasOtherReceivers(plan)
        ? { secret: notifySecret && idOf(notifySecret), topicArns: notifyTopics.map(({ topicArn }) => topicArn) }
        : undefined,
      eventsAddr,
      mayPullFromEcr: ecrRepositories.length > 0,
      options: { ...options, watches: options.watches && shippedWatches },
    } satisfies Deployment);
  }

  #addInit(common: Common): { init: IFunction; initialised: CustomResource } {
    const { function: init } = new ClusterFunction(this, 'Init', common, {
      handler: 'init',
      description: 'helmq: creates its namespace and CRDs during a deployment',
      memorySize: 512,
      timeout: Duration.minutes(3),
    });
    const initialised = new CustomResource(this, 'Initialised', {
      resourceType: 'Custom::HelmqInit',
      serviceToken: init.functionArn,
      serviceTimeout: Duration.minutes(10),
      // CloudFormation calls the function again when one of these changes.
      properties: {
        Code: ((init.node.defaultChild as CfnFunction).code as CfnFunction.CodeProperty).s3Key,
        Deployment: common.environment[deploymentVariable],
      },
    });
    return { init, initialised };
  }

  #addReconcile(common: Common, initialised: CustomResource): ClusterFunction {
    const { architecture, memoryMib, timeout, concurrency, ecrRepositories } = common.plan;
    const tools = new LayerVersion(this, 'Tools', {
      description: 'helmq: Helm and kustomize',
      code: layerCode(architecture),
      compatibleArchitectures: [architecture],
    });
    const reconcile = new ClusterFunction(this, 'Reconcile', common, {
      handler: 'reconcile',
      description: 'helmq: one pass over one release',
      memorySize: memoryMib,
      timeout,
      layers: [tools],
      // A wait is a delayed message to its own queue, and Lambda would cut that chain after 16.
      recursiveLoop: RecursiveLoop.ALLOW,
    });
    reconcile.allow([...consuming, 'sqs:GetQueueAttributes', 'sqs:SendMessage'], this.workQueue.queueArn);
    reconcile.allow(['sqs:SendMessage'], this.deadLetterQueue.queueArn);
    if (!hasOtherReceivers(common.plan)) reconcile.allow(['sns:Publish'], this.topic.topicArn);
    if (ecrRepositories.length > 0) {
      const repositories = ecrRepositories.map(({ repositoryArn }) => repositoryArn);
      reconcile.allow(['ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer', 'ecr:ListImages'], ...repositories);
      reconcile.allowAnywhere(['ecr:GetAuthorizationToken'], 'An ECR login is for no one repository.');
    }
    const mapping = reconcile.function.addEventSourceMapping('Work', {
      eventSourceArn: this.workQueue.queueArn,
      // In a batch, one release would hold up the others.
      batchSize: 1,
      reportBatchItemFailures: true,
      maxConcurrency: concurrency,
    });
    mapping.node.addDependency(initialised);
    return reconcile;
  }

  #addWatcher(common: Common, initialised: CustomResource): IFunction {
    // Lists make much short-lived garbage, for which Node would otherwise grow its heap by more than the watcher keeps.
    const NODE_OPTIONS = `--max-semi-space-size=4 ${common.environment.NODE_OPTIONS ?? ''}`.trim();
    const environment = { ...common.environment, NODE_OPTIONS };
    const watcher = new ClusterFunction(
      this,
      'Watcher',
      { ...common, environment },
      {
        handler: 'watch',
        description: 'helmq: sends the releases that need a pass to the queue',
        memorySize: common.plan.watcherMemoryMib,
        timeout: watcherTimeout,
      },
    );
    watcher.allow(['sqs:SendMessage', 'sqs:GetQueueAttributes'], this.workQueue.queueArn);
    const { notifySecret, notifyTopics } = common.plan;
    if (notifySecret) watcher.allowReading(notifySecret);
    if (hasOtherReceivers(common.plan)) {
      watcher.allow(['sns:Publish'], ...[this.topic, ...notifyTopics].map(({ topicArn }) => topicArn));
    }
    return schedule(watcher, Duration.minutes(1), initialised);
  }

  #addDeadLetterPass(common: Common, initialised: CustomResource): IFunction {
    const pass = new ClusterFunction(this, 'DeadLetters', common, {
      handler: 'deadLetters',
      description: 'helmq: drops the dead letters that have healed',
      memorySize: 256,
      timeout: Duration.minutes(1),
    });
    pass.allow(consuming, this.deadLetterQueue.queueArn);
    return schedule(pass, Duration.millis(common.plan.settings.deadLetterPass), initialised);
  }
}

/** The watcher then delivers every notice, the topic's too, so that none of the receivers waits for another. */
function hasOtherReceivers({ notifySecret, notifyTopics }: Plan): boolean {
  return notifySecret !== undefined || notifyTopics.length > 0;
}

/** Secrets Manager misreads a partial ARN whose name ends like "-config". */
function idOf(secret: ISecret): string {
  return secret.secretFullArn ?? secret.secretName;
}

function schedule(owner: ClusterFunction, every: Duration, initialised: CustomResource): IFunction {
  // The next run does all that a failed or late one would have done.
  const once = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
  owner.function.configureAsyncInvoke(once);
  const targets = [new LambdaFunction(owner.function, once)];
  new Rule(owner, 'Schedule', {
    schedule: Schedule.rate(Duration.minutes(every.toMinutes())),
    targets,
  }).node.addDependency(initialised);
  return owner.function;
}
