import * as z from 'zod';
import { durationField, nameField, objectField } from '../fields.ts';
import { localReference, options, versionText } from './blocks.ts';
import { chartFields } from './schema.ts';

const text = z.string().optional();
const flag = z.boolean().optional();
const secret = localReference.optional();
// What a check may say is for source-controller to judge.
const verify = objectField.optional();

const common = {
  interval: durationField.optional(),
  timeout: durationField.optional(),
  suspend: flag,
  secretRef: secret,
  // Flux never gave it an effect either.
  accessFrom: z.unknown().optional(),
};

const registry = {
  provider: z.enum(['generic', 'aws', 'azure', 'gcp']).optional(),
  certSecretRef: secret,
  insecure: flag,
};

export const helmRepositorySchema = z.strictObject({
  ...common,
  ...registry,
  url: z.string().regex(/^(https?|oci):\/\//, 'must start with http://, https:// or oci://'),
  type: z.enum(['default', 'oci']).optional(),
  passCredentials: flag,
});

export const ociRepositorySchema = z.strictObject({
  ...common,
  ...registry,
  url: z.string().startsWith('oci://', 'must start with oci://'),
  ref: options({ digest: z.string(), semver: versionText, semverFilter: z.string(), tag: versionText }),
  layerSelector: options({ mediaType: z.string(), operation: z.enum(['extract', 'copy']) }),
  serviceAccountName: nameField.optional(),
  proxySecretRef: secret,
  ignore: text,
  verify,
});

export const gitRepositorySchema = z.strictObject({
  ...common,
  url: z.string().regex(/^(https?|ssh):\/\//, 'must start with http://, https:// or ssh://'),
  ref: options({ commit: versionText, name: z.string(), semver: versionText, tag: versionText, branch: versionText }),
  provider: z.enum(['generic', 'github', 'aws', 'azure']).optional(),
  proxySecretRef: secret,
  recurseSubmodules: flag,
  ignore: text,
  sparseCheckout: z.array(z.string()).optional(),
  // Older versions chose a Git library with it.
  gitImplementation: text,
  serviceAccountName: nameField.optional(),
  include: z.array(objectField).optional(),
  verify,
});

export const helmChartSchema = z.strictObject({ ...chartFields, verify, suspend: flag, accessFrom: common.accessFrom });

/** For a source of which helmq reads only the artifact. */
export const anySourceSchema = z.looseObject({});

export type HelmRepositoryFields = z.output<typeof helmRepositorySchema>;
export type OciRepositoryFields = z.output<typeof ociRepositorySchema>;
export type GitRepositoryFields = z.output<typeof gitRepositorySchema>;
