import { Duration, Lazy, Stack } from 'aws-cdk-lib';
import { LayerVersion, RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import type { IQueue } from 'aws-cdk-lib/aws-sqs';
import type { Construct } from 'constructs';
import { workerVariable } from '../lib/aws/deployment.ts';
import { layerCode } from './assets.ts';
import type { ClusterClients } from './cluster-access.ts';
import { type Common, consuming, HelmqFunction } from './function.ts';
import { hasOtherReceivers } from './plan.ts';
import type { Notices } from './topic.ts';

interface Surroundings {
  workQueue: IQueue;
  deadLetterQueue: IQueue;
  notices: Notices;
  clusterCount: () => number;
}

const clustersIn256Mib = 10;

/** The four functions, with all of their rights but those to clusters. */
export function addFunctions(
  scope: Construct,
  common: Common,
  around: Surroundings,
): ClusterClients & { init: HelmqFunction } {
  const { workQueue, deadLetterQueue, notices, clusterCount } = around;
  const { plan } = common;
  const tools = new LayerVersion(scope, 'Tools', {
    description: 'helmq: Helm and kustomize',
    code: layerCode(plan.architecture),
    compatibleArchitectures: [plan.architecture],
  });
  const reconcile = new HelmqFunction(scope, 'Reconcile', common, {
    handler: 'reconcile',
    description: 'helmq: one pass over one release',
    memorySize: plan.memoryMib,
    timeout: plan.timeout,
    layers: [tools],
    // A wait is a delayed message to its own queue, and Lambda would cut that chain after 16.
    recursiveLoop: RecursiveLoop.ALLOW,
  });
  reconcile.allow([...consuming, 'sqs:GetQueueAttributes', 'sqs:SendMessage'], workQueue.queueArn);
  reconcile.allow(['sqs:SendMessage'], deadLetterQueue.queueArn);

  const watcher = new HelmqFunction(scope, 'Watcher', common, {
    handler: 'watch',
    description: 'helmq: sends the releases that need a pass to the queue',
    memorySize:
      plan.watcherMemoryMib ?? Lazy.number({ produce: () => (clusterCount() > clustersIn256Mib ? 512 : 256) }),
    // A run starts every minute, and leaves at once while the last one has more than a minute left.
    timeout: Duration.minutes(plan.watcher === 'everyMinute' ? 1 : 15),
    // Lists make much short-lived garbage, for which Node would otherwise grow its heap by more than the watcher keeps.
    environment: { NODE_OPTIONS: `--max-semi-space-size=4 ${common.environment.NODE_OPTIONS ?? ''}`.trim() },
  });
  watcher.allow(['sqs:SendMessage', 'sqs:GetQueueAttributes'], workQueue.queueArn);
  notices.allowTelling(hasOtherReceivers(plan) ? watcher : reconcile);

  const deadLetters = new HelmqFunction(scope, 'DeadLetters', common, {
    handler: 'deadLetters',
    description: 'helmq: drops the dead letters that have healed, and reports clusters that cannot be reached',
    memorySize: 256,
    timeout: Duration.minutes(1),
  });
  deadLetters.allow([...consuming, 'sqs:SendMessage'], deadLetterQueue.queueArn);
  notices.allowTelling(deadLetters);

  const init = new HelmqFunction(scope, 'Init', common, {
    handler: 'init',
    description: 'helmq: has its namespace and CRDs created during a deployment',
    memorySize: 512,
    timeout: Duration.minutes(3),
    environment: { [workerVariable]: reconcile.function.functionName },
    isOutsideVpc: true,
  });
  init.allow(['lambda:InvokeFunction'], reconcile.function.functionArn);
  init.allow(['cloudformation:DescribeStacks'], Stack.of(scope).stackId);
  return { reconcile, watcher, deadLetters, init };
}
