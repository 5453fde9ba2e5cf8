// The properties of a Custom::HelmqRelease. CloudFormation keeps them, and sends old ones with a Delete or a rollback.
import * as z from 'zod';
import type { DeclaredRelease } from '../dialects/declared.ts';
import { parseFields } from '../dialects/fields.ts';
import type { Json, JsonObject } from '../util/json.ts';
import type { Target } from './steps.ts';
import { tokenSchema, withTokens } from './tokens.ts';

const text = z.string().optional();
const flag = z.stringbool().optional();

const placeSchema = z.object({
  /** Unset for the stack's first cluster. */
  Cluster: text,
  Namespace: z.string(),
  Release: z.string(),
  Timeout: z.string(),
});

const releaseSchema = placeSchema.extend({
  ...{ Chart: text, Repository: text, Version: text, AuthSecret: text, DockerRegistrySecret: text },
  ChartAsset: z.object({ Bucket: z.string(), Key: z.string() }).optional(),
  Values: text,
  Tokens: z.array(tokenSchema).optional(),
  ValuesSecrets: z.array(z.object({ Name: z.string(), Keys: z.array(z.string()) })).optional(),
  ...{ Wait: flag, Atomic: flag, SkipCrds: flag, TakeOwnership: flag, CreateNamespace: flag },
  Drift: z.enum(['warn', 'repair']).optional(),
});

export type ReleaseProperties = z.input<typeof releaseSchema>;

/** All that a Delete needs, so that it works whatever was wrong with the rest. */
export function placeIn(properties: unknown): { cluster?: string; target: Target; timeout: string } {
  const { Cluster, Namespace, Release, Timeout } = parseFields(placeSchema, properties, 'Properties');
  return { cluster: Cluster, target: { namespace: Namespace, name: Release }, timeout: Timeout };
}

export function releaseIn(properties: unknown): { release: DeclaredRelease; asset?: { Bucket: string; Key: string } } {
  const given = parseFields(releaseSchema, properties, 'Properties');
  const values = given.Values && withTokens(JSON.parse(given.Values) as Json, given.Tokens ?? [], 'values');
  const release: DeclaredRelease = {
    ...{ chart: given.Chart, repository: given.Repository, version: given.Version },
    values: (values as JsonObject) || undefined,
    valuesSecrets: given.ValuesSecrets?.map(({ Name, Keys }) => ({ name: Name, keys: Keys })),
    ...{ authSecret: given.AuthSecret, dockerRegistrySecret: given.DockerRegistrySecret },
    ...{ timeout: given.Timeout, wait: given.Wait, atomic: given.Atomic, skipCrds: given.SkipCrds },
    ...{ takeOwnership: given.TakeOwnership, createNamespace: given.CreateNamespace, drift: given.Drift },
  };
  return { release, asset: given.ChartAsset };
}
