import { Duration, Fn, Validations } from 'aws-cdk-lib';
import { SecurityGroup, Subnet, Vpc } from 'aws-cdk-lib/aws-ec2';
import { Repository } from 'aws-cdk-lib/aws-ecr';
import { Architecture } from 'aws-cdk-lib/aws-lambda';
import { type ISecret, Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { Topic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { parseDuration } from '../lib/util/duration.ts';
import { settingsSchema } from '../lib/settings/settings.ts';
import { propNames } from './plan.ts';
import type { ClusterProps, HelmqProps } from './props.ts';
import { randomSuffix } from './secrets.ts';
import { isJsonObject } from '../lib/util/json.ts';
import { messageOf } from '../lib/failures/failure.ts';

/** Text from `-c NAME=VALUE`, or any JSON from a context file. */
export type Context = Record<string, unknown>;

type Reader = (text: string, scope: Construct, context: Context) => unknown;

const items = (text: string): string[] => text.split(',').map((item) => item.trim());
// What cannot be read is passed on as it is, for the construct to refuse by name.
const number: Reader = (text) => (/^\d+$/.test(text) ? Number(text) : text);
const boolean: Reader = (text) => ({ true: true, false: false })[text] ?? text;

function secretNamed(text: string, scope: Construct, id: string): ISecret {
  if (!text.startsWith('arn:')) return Secret.fromSecretNameV2(scope, id, text);
  return randomSuffix.test(text)
    ? Secret.fromSecretCompleteArn(scope, id, text)
    : Secret.fromSecretPartialArn(scope, id, text);
}

const readers: Record<string, Reader> = {
  concurrency: number,
  memoryMib: number,
  watcherMemoryMib: number,
  logRetention: number,
  dashboard: boolean,
  encryptTopic: boolean,
  timeout(text) {
    const ms = parseDuration(text);
    if (ms === undefined) throw new Error('timeout: must be a duration, such as 5m');
    return Duration.millis(ms);
  },
  architecture(text) {
    const found = [Architecture.X86_64, Architecture.ARM_64].find(({ name }) => name === text);
    if (!found) throw new Error('architecture: must be x86_64 or arm64');
    return found;
  },
  environment: (text) => Object.fromEntries(items(text).map((item) => item.split(/=(.*)/s, 2) as [string, string])),
  kubeconfigSecret: (text, scope) => secretNamed(text, scope, 'Kubeconfig'),
  notifySecret(text, scope) {
    if (text.includes('://')) throw new Error('notifySecret: must be the name or the ARN of a secret, and not a URL');
    return secretNamed(text, scope, 'Notify');
  },
  notifyTopics: (text, scope) =>
    items(text).map((arn, index) => {
      if (!/^arn:[^:]+:sns:/.test(arn)) throw new Error('notifyTopics: must be ARNs of SNS topics, with commas');
      return Topic.fromTopicArn(scope, `NotifyTopic${index}`, arn);
    }),
  ecrRepositories: (text, scope) =>
    items(text).map((item, index) =>
      item.startsWith('arn:')
        ? Repository.fromRepositoryArn(scope, `Repository${index}`, item)
        : Repository.fromRepositoryName(scope, `Repository${index}`, item),
    ),
  vpc(vpcId, scope, { vpcSubnets }) {
    if (!vpcSubnets) throw new Error('vpc: needs vpcSubnets, since nothing is looked up');
    // A function needs only the subnets' IDs.
    return Vpc.fromVpcAttributes(scope, 'Vpc', { vpcId, availabilityZones: [Fn.select(0, Fn.getAzs())] });
  },
  vpcSubnets: (text, scope) => ({
    subnets: items(text).map((id) => {
      const subnet = Subnet.fromSubnetId(scope, id, id);
      Validations.of(subnet).acknowledge({ id: '@aws-cdk/aws-ec2:noSubnetRouteTableId', reason: 'No route is added.' });
      return subnet;
    }),
  }),
  securityGroups: (text, scope) =>
    items(text).map((id) => SecurityGroup.fromSecurityGroupId(scope, id, id, { mutable: false })),
};

function readerFor(name: string): Reader {
  if (!(name in settingsSchema.shape)) return readers[name] ?? String;
  const { value } = settingsSchema.shape[name as keyof typeof settingsSchema.shape].meta() ?? {};
  return value === undefined ? boolean : value === 'number' ? number : String;
}

/** Each prop is a context key of the same name. What the prop takes as an object, the key takes by name or ID. */
export function propsFromContext(scope: Construct, { clusters, ...context }: Context): HelmqProps {
  const props: Context = {};
  for (const [key, given] of Object.entries(context)) {
    const name = key.replace(/-([a-z])/g, (_, letter: string) => letter.toUpperCase());
    // The CDK's own keys all have punctuation.
    if (!propNames.includes(name) && /[^A-Za-z]/.test(key)) continue;
    const value = Array.isArray(given) ? given.join(',') : given;
    props[name] = typeof value === 'string' ? readerFor(name)(value, scope, context) : value;
  }
  return props;
}

/** The arguments of `addCluster`. `clusters` is a list of names, EKS ARNs and `secret:NAME`, or a JSON object of props by name. */
export function clustersFromContext(scope: Construct, { clusters = [] }: Context): [string, ClusterProps][] {
  const given = typeof clusters === 'string' ? parseClusters(clusters) : clusters;
  const isList = Array.isArray(given) && given.every((item) => typeof item === 'string');
  const entries = isList ? given.map(clusterOfItem) : isJsonObject(given) && Object.entries(given);
  if (!entries || entries.some(([, props]) => !isJsonObject(props))) {
    throw new Error('clusters: must be names with commas, or a JSON object with an object of props for each name');
  }
  return entries.map(([name, props], index) => {
    const { watches, ...rest } = props as Context;
    // Each needs a scope of its own for what it imports.
    const own = propsFromContext(new Construct(scope, `Imports${index}`), rest);
    return [name, { ...own, watches: watches === 'false' ? false : watches } as ClusterProps];
  });
}

function parseClusters(text: string): unknown {
  if (!/^\s*[{[]/.test(text)) return items(text).filter(Boolean);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`clusters: ${messageOf(error)}`, { cause: error });
  }
}

function clusterOfItem(item: string): [string, Context] {
  const [, secret] = /^secret:(.+)$/.exec(item) ?? [];
  if (secret) return [plainName(secret), { kubeconfigSecret: secret }];
  return [item.replace(/^arn:.*:cluster\//, ''), { cluster: item }];
}

/** A name for a stack or a cluster, from its own or from its secret's. */
export function plainName(given: string): string {
  return given
    .replace(/^arn:.*:secret:(.*?)(-\w{6})?$/, '$1')
    .replace(/[^\w-]+/g, '-')
    .replace(/^[_-]+/, '');
}
