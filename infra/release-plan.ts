import { existsSync, readFileSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Duration, RemovalPolicy, Stack, Stage, Token } from 'aws-cdk-lib';
import type { Asset } from 'aws-cdk-lib/aws-s3-assets';
import * as z from 'zod';
import { nameField, namespaceField, releaseNameField } from '../lib/dialects/fields.ts';
import { readMetadata } from '../lib/sources/chart/metadata.ts';
import { isJsonObject } from '../lib/util/json.ts';
import { cdkObject, checked, orToken, refuse } from './prop-checks.ts';
import type { ReleaseProps } from './release-props.ts';

const secretName = orToken(nameField, 'must be the name of a Kubernetes Secret');
const flag = z.boolean().optional();
const isAddress = (text: string): boolean => /^(https?|oci):\/\//.test(text);
const hasLogin = (text = ''): boolean => /^\w+:\/\/[^/]*@/.test(text);

const releaseSchema = z.strictObject({
  chart: z.string().min(1).optional(),
  repository: orToken(z.string().refine(isAddress), 'must be an https://, http:// or oci:// URL').optional(),
  version: z.string().min(1).optional(),
  chartAsset: cdkObject<Asset>('s3ObjectKey', 'an Asset of aws-s3-assets').optional(),
  release: orToken(releaseNameField, 'must be at most 53 lower-case letters, digits, dashes and dots').optional(),
  namespace: orToken(namespaceField, 'must be the name of a namespace').default('default'),
  createNamespace: z.boolean().default(true),
  values: z.custom<object>(isJsonObject, 'must be a map').optional(),
  valuesSecrets: z.array(z.strictObject({ name: secretName, keys: z.array(z.string().min(1)).min(1) })).optional(),
  authSecret: secretName.optional(),
  dockerRegistrySecret: secretName.optional(),
  ...{ wait: flag, atomic: flag, skipCrds: flag, takeOwnership: flag },
  timeout: cdkObject<Duration>('toMilliseconds', 'a Duration').default(() => Duration.minutes(5)),
  drift: z.enum(['warn', 'repair']).optional(),
  removalPolicy: z
    .enum([RemovalPolicy.DESTROY, RemovalPolicy.RETAIN, RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE])
    .optional(),
} satisfies Record<keyof ReleaseProps, z.ZodType>);

/** Props that have been checked, with their defaults. */
export type ReleasePlan = z.output<typeof releaseSchema> & { release: string };

export function releasePlanFrom(props: ReleaseProps): ReleasePlan {
  const plan = checked(releaseSchema, props);
  const { chart, repository, version, chartAsset, timeout } = plan;
  const isTimeoutValid =
    !timeout.isUnresolved() && timeout.toMilliseconds() > 0 && timeout.toMilliseconds() <= 3_600_000;
  refuse([
    !chart && !chartAsset && !repository?.startsWith('oci://') && 'give chart or chartAsset',
    Boolean(chartAsset && (chart ?? repository ?? version)) && 'chartAsset goes with no chart, repository or version',
    Boolean(chart && !repository && !isAddress(chart) && !Token.isUnresolved(chart)) &&
      'chart: needs repository, as it is neither the URL of an archive nor an oci:// reference. For a folder, give chartAsset',
    (hasLogin(chart) || hasLogin(repository)) && 'the template would show the login in the URL, so use authSecret',
    !isTimeoutValid && 'timeout: must be above zero, at most an hour, and no token',
  ]);
  const chartName = chartAsset ? nameInAsset(chartAsset) : nameInAddress(chart ?? repository ?? '');
  const release = plan.release ?? releaseNameField.safeParse(chartName).data;
  if (release === undefined)
    throw new Error("give release, since the chart's name is unknown or is no name for a release");
  return { ...plan, release };
}

function nameInAddress(chart: string): string {
  return chart.startsWith('oci://') ? chart.replace(/^.*\//, '').replace(/[:@].*/, '') : chart;
}

/** Undefined for a packaged chart. */
function nameInAsset(asset: Asset): string | undefined {
  const staged = resolve(Stage.of(asset)?.outdir ?? '', asset.assetPath);
  if (!statSync(staged).isDirectory()) return undefined;
  const file = join(staged, 'Chart.yaml');
  if (existsSync(file)) return readMetadata(readFileSync(file)).name;
  // The CDK leaves an asset unbuilt in a stack that it was not asked for.
  if (Stack.of(asset).bundlingRequired) throw new Error('chartAsset: its folder has no Chart.yaml');
  return undefined;
}

const part = String.raw`(?:\$\{Token\[[^\]]+\]\}|[\w-])+`;
const ecrAddress = new RegExp(String.raw`^oci://(${part})\.dkr[.-]ecr(?:-fips)?\.(${part})\.[^/]+/([^:@]+)`);

/** The ECR repository that helmq must pull the chart from with its own role, if any. */
export function ecrArnOf(
  stack: Stack,
  { chart = '', repository, dockerRegistrySecret }: ReleasePlan,
): string | undefined {
  const [, account, region, resourceName] = ecrAddress.exec(repository ?? chart) ?? [];
  if (!resourceName || dockerRegistrySecret) return undefined;
  return stack.formatArn({ service: 'ecr', account, region, resource: 'repository', resourceName });
}
