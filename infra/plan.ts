import { Duration, Token } from 'aws-cdk-lib';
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
} from '../lib/settings/settings.ts';
import type { HelmqProps, HostingProps } from './props.ts';

const memory = z.int().min(128).max(10_240);
const orToken = (schema: z.ZodType, fault: string): z.ZodType<string> =>
  z.string().refine((text) => Token.isUnresolved(text) || schema.safeParse(text).success, fault);
const name = orToken(deploymentName, 'must be a name of letters, digits, - and _');
/** An object of the CDK's, known by one member, since the app may have its own copy of the library. */
const cdkObject = <T>(member: string, type: string): z.ZodType<T> =>
  z.custom<T>((value) => typeof value === 'object' && value !== null && member in value, `must be ${type}`);

type Given<Name extends keyof HostingProps> = NonNullable<HostingProps[Name]>;

const hostingSchema = z.strictObject({
  cluster: name.optional(),
  kubeconfigSecret: cdkObject<Given<'kubeconfigSecret'>>('secretArn', 'an ISecret').optional(),
  name: name.optional(),
  vpc: cdkObject<Given<'vpc'>>('vpcId', 'an IVpc').optional(),
  vpcSubnets: z.custom<Given<'vpcSubnets'>>().optional(),
  securityGroups: z.array(cdkObject<Given<'securityGroups'>[0]>('securityGroupId', 'an ISecurityGroup')).optional(),
  concurrency: z.int().min(2).max(1000).default(50),
  memoryMib: memory.default(1769),
  timeout: cdkObject<Duration>('toMilliseconds', 'a Duration').default(() => Duration.minutes(5)),
  watcherMemoryMib: memory.default(256),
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
  logRetention: z.enum(RetentionDays).default(RetentionDays.ONE_MONTH),
} satisfies Record<keyof HostingProps, z.ZodType>);

/** Props that have been checked, with their defaults. */
export interface Plan extends z.output<typeof hostingSchema> {
  /** Only those that were given, so that the functions' environment stays small. */
  options: Options;
  settings: Settings;
}

export const propNames = [...Object.keys(hostingSchema.shape), ...Object.keys(settingsSchema.shape)];

// What Node and its caches take beside a render, and what a pass needs beside a download and a render.
const ownMemoryMib = 384;
const ownTimeMs = 30_000;

export function planFrom(props: HelmqProps): Plan {
  const entries = Object.entries(props).filter(([, value]) => value !== undefined);
  const options: Options = Object.fromEntries(entries.filter(([prop]) => prop in settingsSchema.shape));
  const { data, error } = hostingSchema.safeParse(Object.fromEntries(entries.filter(([prop]) => !(prop in options))));
  if (error) throw new Error(error.issues.map(({ path, message }) => [...path, message].join(': ')).join('; '));
  const plan = { ...data, options, settings: parseSettings(options) };
  const faults = conflictsIn(plan).filter((fault) => fault !== false);
  if (faults.length > 0) throw new Error(faults.join('; '));
  return plan;
}

function conflictsIn({ settings, ...plan }: Plan): (string | false)[] {
  const leastMemory = settings.renderMemoryMib + ownMemoryMib;
  const leastTime = settings.downloadTimeout + settings.renderTimeout + ownTimeMs;
  const timeout = plan.timeout.toMilliseconds();
  return [
    !plan.cluster === !plan.kubeconfigSecret && 'give either cluster, for EKS, or kubeconfigSecret',
    !plan.vpc && Boolean(plan.vpcSubnets ?? plan.securityGroups) && 'vpcSubnets and securityGroups need vpc',
    'HELMQ_NOTIFY' in plan.environment && 'environment: the template would show HELMQ_NOTIFY, so use notifySecret',
    plan.memoryMib < leastMemory &&
      `memoryMib: must be at least ${leastMemory}, which is renderMemoryMib and ${ownMemoryMib} for helmq itself`,
    timeout < leastTime &&
      `timeout: must be at least ${formatDuration(leastTime)}, which is downloadTimeout, renderTimeout and ${formatDuration(ownTimeMs)}`,
    timeout > 15 * 60_000 && 'timeout: Lambda allows 15 minutes at most',
    settings.deadLetterPass % 60_000 !== 0 && 'deadLetterPass: must be whole minutes, as a schedule in AWS is',
    plan.ecrRepositories.length > 0 &&
      (settings.defaultServiceAccount !== undefined || settings.noCrossNamespaceRefs) &&
      "ecrRepositories: under defaultServiceAccount or noCrossNamespaceRefs no resource may use helmq's AWS identity",
  ];
}
