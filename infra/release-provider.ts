import { Aspects, CfnResource, Duration, Stack, Validations } from 'aws-cdk-lib';
import type { CfnSecurityGroupIngress } from 'aws-cdk-lib/aws-ec2';
import { RecursiveLoop } from 'aws-cdk-lib/aws-lambda';
import type { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Queue, QueueEncryption } from 'aws-cdk-lib/aws-sqs';
import { Construct, type IConstruct } from 'constructs';
import { rootStackVariable, waitsVariable, workerVariable } from '../lib/aws/deployment.ts';
import { type Common, consuming, HelmqFunction } from './function.ts';

const timeout = Duration.minutes(3);

/**
 * Answers CloudFormation for the declared releases. It has a role of its own, since a shared one would lose its rights
 * before the last release's Delete.
 */
export class ReleaseProvider extends Construct {
  readonly serviceToken: string;
  /** Made after all that installs a release, and so removed before any of it. */
  readonly readiness: IConstruct;
  readonly #function: HelmqFunction;

  constructor(scope: Construct, id: string, common: Common, reconcile: HelmqFunction, needed: IConstruct[]) {
    super(scope, id);
    const waits = new Queue(this, 'Waits', {
      encryption: QueueEncryption.SQS_MANAGED,
      enforceSSL: true,
      // No longer than need be, since a deployment waits this long for a look that failed.
      visibilityTimeout: timeout,
      retentionPeriod: Duration.hours(2),
    });
    const reason = 'CloudFormation reports a request that gets no answer, and then has no use for it.';
    Validations.of(waits).acknowledge({ id: 'AwsSolutions-SQS3', reason });

    const rootStack = rootOf(Stack.of(this)).stackId;
    const handler = (this.#function = new HelmqFunction(this, 'Handler', common, {
      handler: 'releases',
      description: 'helmq: declares releases during a deployment, and reports their verdicts',
      memorySize: 512,
      timeout,
      environment: {
        [workerVariable]: reconcile.function.functionName,
        [waitsVariable]: waits.queueUrl,
        [rootStackVariable]: rootStack,
      },
      isOutsideVpc: true,
      // A wait is a chain of delayed messages, and Lambda would cut it after 16.
      recursiveLoop: RecursiveLoop.ALLOW,
    }));
    handler.allow(['lambda:InvokeFunction'], reconcile.function.functionArn);
    handler.allow(['cloudformation:DescribeStackEvents'], rootStack);
    handler.allow([...consuming, 'sqs:GetQueueAttributes', 'sqs:SendMessage'], waits.queueArn);
    this.serviceToken = handler.function.functionArn;
    this.readiness = handler.function.addEventSourceMapping('Waits', {
      eventSourceArn: waits.queueArn,
      batchSize: 1,
      maxConcurrency: 2,
    });
    this.readiness.node.addDependency(waits, ...needed);
    this.#outliveRulesFor(common.securityGroups?.map(({ securityGroupId }) => securityGroupId) ?? []);
  }

  allowReading(asset: Asset): void {
    this.#function.allow(['s3:GetObject'], asset.bucket.arnForObjects(asset.s3ObjectKey));
  }

  /** The rule that lets the functions into a cluster belongs to the cluster's security group, and may be added later. */
  #outliveRulesFor(groupIds: string[]): void {
    Aspects.of(Stack.of(this)).add({
      visit: (node) => {
        if (!CfnResource.isCfnResource(node) || !/^AWS::EC2::SecurityGroup(In|E)gress$/.test(node.cfnResourceType))
          return;
        const { groupId = '', sourceSecurityGroupId = '' } = node as CfnSecurityGroupIngress;
        if (groupIds.includes(groupId) || groupIds.includes(sourceSecurityGroupId))
          this.readiness.node.addDependency(node);
      },
    });
  }
}

function rootOf(stack: Stack): Stack {
  return stack.nestedStackParent ? rootOf(stack.nestedStackParent) : stack;
}
