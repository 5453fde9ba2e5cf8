import { Annotations, Stack, Token, Validations } from 'aws-cdk-lib';
import { CfnAccessEntry } from 'aws-cdk-lib/aws-eks';
import type { Construct } from 'constructs';
import type { ClusterEntry, ClusterLocation } from '../lib/aws/deployment.ts';
import { shippedWatches } from './assets.ts';
import type { HelmqFunction } from './function.ts';
import type { ClusterPlan } from './plan.ts';
import { secretId } from './secrets.ts';

/** The functions that talk to clusters. */
export type ClusterClients = Record<'reconcile' | 'watcher' | 'deadLetters', HelmqFunction>;

const pulling = ['ecr:BatchGetImage', 'ecr:GetDownloadUrlForLayer', 'ecr:ListImages'];
const fillingACache = ['ecr:BatchImportUpstreamImage', 'ecr:CreateRepository'];

/** What the functions are told about a cluster. */
export function entryOf(scope: Construct, name: string, plan: ClusterPlan, ecrArns: string[]): ClusterEntry {
  const { options, eventsAddr } = plan;
  return {
    ...{ name, cluster: locationOf(scope, plan), eventsAddr },
    mayPullFromEcr: ecrArns,
    options: { ...options, watches: options.watches && shippedWatches },
  };
}

export function locationOf(
  scope: Construct,
  { kubeconfigSecret, cluster = '', roleArn }: ClusterPlan,
): ClusterLocation {
  if (kubeconfigSecret) return { kubeconfigSecret: secretId(kubeconfigSecret) };
  const stack = Stack.of(scope);
  const { name, region } = parseCluster(cluster);
  return { eks: { name, region, roleArn, stsHost: `sts.${region ?? stack.region}.${stack.urlSuffix}` } };
}

/** A name is of a cluster in the stack's account and region. */
function parseCluster(nameOrArn: string): { name: string; region?: string; account?: string } {
  const [, region, account, name = nameOrArn] = /^arn:[^:]+:eks:([^:]+):([^:]+):cluster\/(.+)$/.exec(nameOrArn) ?? [];
  return { name, region, account };
}

/** Gives the functions their way into a cluster. Returns its access entries, each made where `placeOf` says. */
export function grantAccess(
  scope: Construct,
  plan: ClusterPlan,
  clients: ClusterClients,
  placeOf: (client: HelmqFunction) => [parent: Construct, id: string],
): CfnAccessEntry[] {
  const { kubeconfigSecret, cluster = '', roleArn } = plan;
  const all = Object.values(clients);
  allowPulling(
    clients.reconcile,
    plan.ecrRepositories.map(({ repositoryArn }) => repositoryArn),
  );
  if (kubeconfigSecret || roleArn) {
    for (const client of all) {
      if (kubeconfigSecret) client.allowReading(kubeconfigSecret);
      if (roleArn) client.allow(['sts:AssumeRole'], roleArn);
    }
    return [];
  }

  const stack = Stack.of(scope);
  const { name, region = stack.region, account = stack.account } = parseCluster(cluster);
  if (account !== stack.account && !Token.isUnresolved(account) && !Token.isUnresolved(stack.account)) {
    throw new Error(`${cluster} is in another account, so it needs roleArn`);
  }
  const arn = stack.formatArn({ service: 'eks', region, account, resource: 'cluster', resourceName: name });
  for (const client of all) client.allow(['eks:DescribeCluster'], arn);
  if (region !== stack.region || account !== stack.account) {
    const advice = `CloudFormation makes access entries only in the stack's own region: give the functions' roles theirs in ${cluster}`;
    Annotations.of(scope).addWarningV2('helmq:noAccessEntries', advice);
    return [];
  }

  const policy = (title: string, ...namespaces: string[]): CfnAccessEntry.AccessPolicyProperty => ({
    policyArn: `arn:${stack.partition}:eks::aws:cluster-access-policy/AmazonEKS${title}Policy`,
    accessScope: namespaces.length > 0 ? { type: 'namespace', namespaces } : { type: 'cluster' },
  });
  // A chart may hold any kind. The others read everything, and write only helmq's own state.
  const looking = [policy('AdminView'), policy('ClusterAdmin', plan.settings.systemNamespace)];
  return all.map(
    (client) =>
      new CfnAccessEntry(...placeOf(client), {
        clusterName: name,
        principalArn: client.role.roleArn,
        accessPolicies: client === clients.reconcile ? [policy('ClusterAdmin')] : looking,
      }),
  );
}

export function allowPulling(reconcile: HelmqFunction, arns: string[]): void {
  if (arns.length === 0) return;
  reconcile.allow([...pulling, ...fillingACache], ...arns);
  reconcile.allowAnywhere(['ecr:GetAuthorizationToken'], 'An ECR login is for no one repository.');
  for (const arn of arns.filter((each) => each.includes('*'))) {
    // As cdk-nag writes it.
    const { partition, region, account } = Stack.of(reconcile);
    const names = { Partition: partition, Region: region, AccountId: account };
    const shown = Object.entries(names).reduce(
      (text, [name, value]) => (Token.isUnresolved(value) ? text.replace(value, `<AWS::${name}>`) : text),
      arn,
    );
    const reason = 'A pull-through cache makes its repositories as they are asked for.';
    Validations.of(reconcile.role).acknowledge({ id: `AwsSolutions-IAM5[Resource::${shown}]`, reason });
  }
}
