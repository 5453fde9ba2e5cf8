import { type Duration, RemovalPolicy, Stack, Validations } from 'aws-cdk-lib';
import type { ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { CfnAccessEntry } from 'aws-cdk-lib/aws-eks';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import type { Plan } from './plan.ts';

/** What the four functions have in common. */
export interface Common {
  plan: Plan;
  code: lambda.Code;
  environment: Record<string, string>;
  securityGroups?: ISecurityGroup[];
}

export interface FunctionProps extends Pick<lambda.FunctionProps, 'description' | 'layers' | 'recursiveLoop'> {
  /** An export of functions/index.ts. */
  handler: 'reconcile' | 'watch' | 'deadLetters' | 'init';
  memorySize: number;
  timeout: Duration;
}

const networkInterfaceActions = [
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** One function with a role and a log group of its own, and a way into the cluster. */
export class ClusterFunction extends Construct {
  readonly function: lambda.Function;
  readonly logGroup: LogGroup;
  readonly #role: Role;

  constructor(scope: Construct, id: string, { plan, ...common }: Common, { handler, ...props }: FunctionProps) {
    super(scope, id);
    this.#role = new Role(this, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    this.logGroup = new LogGroup(this, 'Logs', { retention: plan.logRetention, removalPolicy: RemovalPolicy.DESTROY });
    this.function = new lambda.Function(this, 'Function', {
      ...common,
      ...props,
      handler: `index.${handler}`,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: plan.architecture,
      role: this.#role,
      logGroup: this.logGroup,
      loggingFormat: lambda.LoggingFormat.JSON,
      vpc: plan.vpc,
      vpcSubnets: plan.vpcSubnets,
    });
    Validations.of(this.function).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'Node 24 is the release that helmq is tested on.',
    });

    this.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], this.logGroup.logGroupArn);
    if (plan.vpc) this.allowAnywhere(networkInterfaceActions, 'Lambda requires it of a function in a VPC.');
    if (plan.cluster) this.#enterEks(plan.cluster);
    if (plan.kubeconfigSecret) this.allowReading(plan.kubeconfigSecret);
  }

  allow(actions: string[], ...resources: string[]): void {
    this.#role.addToPrincipalPolicy(new PolicyStatement({ actions, resources }));
  }

  allowReading(secret: ISecret): void {
    // Secrets Manager ends each ARN with six random characters.
    this.allow(['secretsmanager:GetSecretValue'], secret.secretFullArn ?? `${secret.secretArn}-??????`);
    secret.encryptionKey?.grantDecrypt(this.#role);
  }

  /** For actions that IAM cannot limit to a resource. */
  allowAnywhere(actions: string[], reason: string): void {
    this.allow(actions, '*');
    Validations.of(this.#role).acknowledge({ id: 'AwsSolutions-IAM5[Resource::*]', reason });
  }

  #enterEks(clusterName: string): void {
    const stack = Stack.of(this);
    this.allow(
      ['eks:DescribeCluster'],
      stack.formatArn({ service: 'eks', resource: 'cluster', resourceName: clusterName }),
    );
    // A chart may hold any kind, and even the watcher lists every Secret.
    const policyArn = `arn:${stack.partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy`;
    const entry = new CfnAccessEntry(this, 'AccessEntry', {
      clusterName,
      principalArn: this.#role.roleArn,
      accessPolicies: [{ policyArn, accessScope: { type: 'cluster' } }],
    });
    this.function.node.addDependency(entry);
  }
}
