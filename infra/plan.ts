import { Duration } from 'aws-cdk-lib';
import { Architecture } from 'aws-cdk-lib/aws-lambda';
import { RetentionDays } from 'aws-cdk-lib/aws-logs';
import * as z from 'zod';
import { formatDuration } from '../lib/util/duration.ts';
import {
  deploymentName,
  type Options,
  parseSettings,
  type Settings,
  settingsSchema,
  tenantFlagOf,
} from '../lib/settings/settings.ts';
import { cdkObject, checked, orToken, refuse } from './prop-checks.ts';
import type { ClusterAccessProps, ClusterProps, HelmqProps, HostingProps } from './props.ts';
import { ownMemoryMib } from '../lib/helm/memory-budget.ts';
import { messageOf } from '../lib/failures/failure.ts';

const memory = z.int().min(128).max(10_240);
const name = orToken(deploymentName, 'must be a name of letters, digits, - and _');

type Given<Name extends keyof HostingProps> = NonNullable<HostingProps[Name]>;

const hostingSchema = z.strictObject({
  cluster: name.optional(),
  kubeconfigSecret: cdkObject<Given<'kubeconfigSecret'>>('secretArn', 'an ISecret').optional(),
  name: name.optional(),
  vpc: cdkObject<Given<'vpc'>>('vpcId', 'an IVpc').optional(),
  vpcSubnets: z.custom<Given<'vpcSubnets'>>().optional(),
  securityGroups: z.array(cdkObject<Given<'securityGroups'>[0]>('securityGroupId', 'an ISecurityGroup')).optional(),
  concurrency: z.int().min(2).max(1000).default(6),
  memoryMib: memory.default(1769),
  timeout: cdkObject<Duration>('toMilliseconds', 'a Duration').default(() => Duration.minutes(5)),
  watcherMemoryMib: memory.optional(),
  watcher: z.enum(['continuous', 'everyMinute']).default('continuous'),
  architecture: cdkObject<Architecture>('dockerPlatform', 'an Architecture').default(() => Architecture.X86_64),
  environment: z.record(z.string(), z.string()).default({}),
  ecrRepositories: z.array(cdkObject<Given<'ecrRepositories'>[0]>('repositoryArn', 'an IRepository')).default([]),
  email: orToken(z.email(), 'must be an address').optional(),
  notifySecret: cdkObject<Given<'notifySecret'>>('secretArn', 'an ISecret').optional(),
  notifyTopics: z.array(cdkObject<Given<'notifyTopics'>[0]>('topicArn', 'an ITopic')).default([]),
  // It is written into the template, so it may hold no login.
  eventsAddr: orToken(
    z.url({ protocol: /^https?$/ }).regex(/^[^@]*$/),
    'must be an http or https URL with no user name or password',
  ).optional(),
  encryptTopic: z.boolean().default(true),
  dashboard: z.boolean().default(true),
  logRetention: z.enum(RetentionDays).default(RetentionDays.ONE_MONTH),
} satisfies Record<keyof HostingProps, z.ZodType>);

const arnOf = (pattern: RegExp): z.ZodString => z.string().regex(pattern);
const { kubeconfigSecret, ecrRepositories, eventsAddr } = hostingSchema.shape;

const accessSchema = z.strictObject({
  ...{ kubeconfigSecret, ecrRepositories, eventsAddr },
  cluster: orToken(
    deploymentName.or(arnOf(/^arn:[\w-]+:eks:[\w-]+:\d{12}:cluster\/[\w-]+$/)),
    "must be an EKS cluster's name or ARN",
  ).optional(),
  roleArn: orToken(arnOf(/^arn:[\w-]+:iam::\d{12}:role\/\S+$/), 'must be the ARN of a role').optional(),
} satisfies Record<Exclude<keyof ClusterAccessProps, 'watches'>, z.ZodType>);

interface WithSettings {
  /** Only those that were given, so that the functions' environment stays small. */
  options: Options;
  settings: Settings;
}

/** Props that have been checked, with their defaults. */
export type Plan = z.output<typeof hostingSchema> & WithSettings;
export type ClusterPlan = z.output<typeof accessSchema> & WithSettings;

export const propNames = [...Object.keys(hostingSchema.shape), ...Object.keys(settingsSchema.shape)];

// What a pass needs beside a download and a render.
const ownTimeMs = 30_000;

export function hasCluster({ cluster, kubeconfigSecret }: ClusterPlan): boolean {
  return Boolean(cluster ?? kubeconfigSecret);
}

/** The watcher then delivers every notice of a release, the topic's too, so that none of the receivers waits for another. */
export function hasOtherReceivers({ notifySecret, notifyTopics }: Plan): boolean {
  return notifySecret !== undefined || notifyTopics.length > 0;
}

export function planFrom(props: HelmqProps): Plan {
  const plan = parseProps(hostingSchema, props);
  refuse([
    !hasCluster(plan) && plan.eventsAddr !== undefined && 'eventsAddr: is for one cluster, so give it to addCluster',
    !plan.vpc && Boolean(plan.vpcSubnets ?? plan.securityGroups) && 'vpcSubnets and securityGroups need vpc',
    'HELMQ_NOTIFY' in plan.environment && 'environment: the template would show HELMQ_NOTIFY, so use notifySecret',
    plan.timeout.toMilliseconds() > 15 * 60_000 && 'timeout: Lambda allows 15 minutes at most',
    plan.settings.deadLetterPass % 60_000 !== 0 && 'deadLetterPass: must be whole minutes, as a schedule in AWS is',
    ...conflictsIn(plan, plan),
  ]);
  return plan;
}

export function clusterPlanFrom(name: string, { watches, ...props }: ClusterProps, stack: Plan): ClusterPlan {
  try {
    refuse([
      !deploymentName.safeParse(name).success && 'its name must be of letters, digits, - and _, and no token',
      watches !== undefined &&
        watches !== false &&
        "watches: can only be false, since the functions hold the construct's file",
      'deadLetterPass' in props && 'deadLetterPass: is for the whole construct',
    ]);
    const inherited = {
      ...stack.options,
      ...(watches === false && { watches: undefined }),
      cluster: props.kubeconfigSecret ? undefined : name,
      ecrRepositories: stack.ecrRepositories,
    };
    const plan = parseProps(accessSchema, { ...inherited, ...withoutUnset(props) });
    refuse([Boolean(plan.kubeconfigSecret && plan.roleArn) && 'roleArn: is for EKS', ...conflictsIn(plan, stack)]);
    return plan;
  } catch (error) {
    throw new Error(`cluster ${name}: ${messageOf(error)}`, { cause: error });
  }
}

function withoutUnset(props: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(props).filter(([, value]) => value !== undefined));
}

/** Those that are not settings must fit the schema. */
function parseProps<T extends object>(schema: z.ZodType<T>, props: object): T & WithSettings {
  const entries = Object.entries(withoutUnset(props));
  const options: Options = Object.fromEntries(entries.filter(([prop]) => prop in settingsSchema.shape));
  const data = checked(schema, Object.fromEntries(entries.filter(([prop]) => !(prop in options))));
  return { ...data, options, settings: parseSettings(options) };
}

function conflictsIn({ settings, ...cluster }: ClusterPlan, { memoryMib, timeout }: Plan): (string | false)[] {
  const leastMemory = settings.renderMemoryMib + ownMemoryMib;
  const leastTime = settings.downloadTimeout + settings.renderTimeout + ownTimeMs;
  return [
    Boolean(cluster.cluster && cluster.kubeconfigSecret) && 'give either cluster, for EKS, or kubeconfigSecret',
    memoryMib < leastMemory &&
      `memoryMib: must be at least ${leastMemory}, which is renderMemoryMib and ${ownMemoryMib} for helmq itself`,
    timeout.toMilliseconds() < leastTime &&
      `timeout: must be at least ${formatDuration(leastTime)}, which is downloadTimeout, renderTimeout and ${formatDuration(ownTimeMs)}`,
    cluster.ecrRepositories.length > 0 &&
      tenantFlagOf(settings) !== undefined &&
      "ecrRepositories: under defaultServiceAccount or noCrossNamespaceRefs no resource may use helmq's AWS identity. An added cluster inherits the construct's list, unless it has ecrRepositories: []",
  ];
}
