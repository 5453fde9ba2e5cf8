import { type Duration, RemovalPolicy, Validations } from 'aws-cdk-lib';
import type { ISecurityGroup } from 'aws-cdk-lib/aws-ec2';
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { LogGroup } from 'aws-cdk-lib/aws-logs';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';
import { Construct } from 'constructs';
import type { Plan } from './plan.ts';

/** What the functions have in common. */
export interface Common {
  plan: Plan;
  code: lambda.Code;
  environment: Record<string, string>;
  securityGroups?: ISecurityGroup[];
}

export interface FunctionProps extends Pick<lambda.FunctionProps, 'description' | 'layers' | 'recursiveLoop'> {
  /** An export of functions/index.ts. */
  handler: 'reconcile' | 'watch' | 'deadLetters' | 'init' | 'releases';
  memorySize: number;
  timeout: Duration;
  /** Besides those that all have. */
  environment?: Record<string, string>;
  isOutsideVpc?: boolean;
}

export const consuming = ['sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:ChangeMessageVisibility'];

const networkInterfaceActions = [
  'ec2:CreateNetworkInterface',
  'ec2:DeleteNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** One function with a role and a log group of its own. */
export class HelmqFunction extends Construct {
  readonly function: lambda.Function;
  readonly logGroup: LogGroup;
  readonly role: Role;
  /** By their actions. A statement for each cluster would outgrow IAM's limit on a role's policies. */
  readonly #statements = new Map<string, PolicyStatement>();

  constructor(scope: Construct, id: string, common: Common, { handler, isOutsideVpc, ...props }: FunctionProps) {
    super(scope, id);
    const { plan, code, securityGroups } = common;
    const network = isOutsideVpc ? {} : { vpc: plan.vpc, vpcSubnets: plan.vpcSubnets, securityGroups };
    this.role = new Role(this, 'Role', { assumedBy: new ServicePrincipal('lambda.amazonaws.com') });
    this.logGroup = new LogGroup(this, 'Logs', { retention: plan.logRetention, removalPolicy: RemovalPolicy.DESTROY });
    this.function = new lambda.Function(this, 'Function', {
      ...{ code, ...network, ...props },
      environment: { ...common.environment, ...props.environment },
      handler: `index.${handler}`,
      runtime: lambda.Runtime.NODEJS_24_X,
      architecture: plan.architecture,
      role: this.role,
      logGroup: this.logGroup,
      loggingFormat: lambda.LoggingFormat.JSON,
    });
    Validations.of(this.function).acknowledge({
      id: 'AwsSolutions-L1',
      reason: 'Node 24 is the release that helmq is tested on.',
    });

    this.allow(['logs:CreateLogStream', 'logs:PutLogEvents'], this.logGroup.logGroupArn);
    // Even outside the VPC: Lambda needs them to remove the interfaces of a function that was in it.
    if (plan.vpc) this.allowAnywhere(networkInterfaceActions, 'Lambda requires it of a function in a VPC.');
  }

  allow(actions: string[], ...resources: string[]): void {
    const known = this.#statements.get(actions.join());
    if (known) return known.addResources(...resources.filter((each) => !known.resources.includes(each)));
    const statement = new PolicyStatement({ actions, resources });
    this.#statements.set(actions.join(), statement);
    this.role.addToPrincipalPolicy(statement);
  }

  allowReading(secret: ISecret): void {
    // Secrets Manager ends each ARN with six random characters.
    this.allow(['secretsmanager:GetSecretValue'], secret.secretFullArn ?? `${secret.secretArn}-??????`);
    secret.encryptionKey?.grantDecrypt(this.role);
  }

  /** For actions that IAM cannot limit to a resource. */
  allowAnywhere(actions: string[], reason: string): void {
    this.allow(actions, '*');
    Validations.of(this.role).acknowledge({ id: 'AwsSolutions-IAM5[Resource::*]', reason });
  }
}
