import * as z from 'zod';
import type { ResourceType } from '../../release/object.ts';
import { durationField, nameField, namespaceField, objectField } from '../fields.ts';

const group = { group: 'helm.cattle.io', version: 'v1', namespaced: true };
export const helmCharts: ResourceType = { ...group, plural: 'helmcharts', kind: 'HelmChart' };
export const helmChartConfigs: ResourceType = { ...group, plural: 'helmchartconfigs', kind: 'HelmChartConfig' };

const reference = z.strictObject({ name: nameField.or(z.literal('')).optional() });

/** The descriptions become the CRDs' own. */
export const configSchema = z
  .strictObject({
    valuesContent: z.string().describe('Values as YAML text.'),
    values: objectField.describe('Values as a map. They win over valuesContent.'),
    valuesSecrets: z
      .array(
        z.strictObject({ name: nameField, keys: z.array(z.string()).nullish(), ignoreUpdates: z.boolean().nullish() }),
      )
      .describe(
        'Secrets of this namespace whose keys hold values: name, keys and ignoreUpdates. They win over values.',
      ),
    failurePolicy: z.enum(['reinstall', 'retry', 'abort']).describe('After a failed hook: reinstall, retry or abort.'),
    serverSide: z
      .preprocess((value) => (typeof value === 'boolean' ? String(value) : value), z.enum(['true', 'false', 'auto']))
      .describe('Whether to apply server-side: true, false or auto.'),
    forceConflicts: z.boolean().describe('Take over fields that another manager has set.'),
  })
  .partial();

export const chartSchema = configSchema
  .extend({
    chart: z.string().describe('A name in repo, the URL of an archive, or an oci:// reference.'),
    repo: z.string().describe('The URL of a Helm repository.'),
    version: z
      .string('must be a string: put it in quotes')
      .describe('A version or a range. The newest stable one by default.'),
    chartContent: z.string().describe('A chart archive in base64. It wins over chart and version.'),
    targetNamespace: namespaceField.describe("Where the release goes. This resource's namespace by default."),
    createNamespace: z.boolean().describe('Create the target namespace if it is missing.'),
    set: objectField.describe("Single values by their path, as with Helm's --set. They win over all others."),
    repoCA: z.string().describe('A certificate authority to trust, as PEM text.'),
    repoCAConfigMap: reference.describe('A ConfigMap whose every key holds a certificate authority to trust.'),
    authSecret: reference.describe('A Secret with username and password, or tls.crt and tls.key, for repo.'),
    authPassCredentials: z.boolean().describe("Send the credentials to other hosts than the repository's too."),
    dockerRegistrySecret: reference.describe('A Secret with a .dockerconfigjson, for a registry.'),
    insecureSkipTLSVerify: z.boolean().describe("Do not check the server's certificate."),
    plainHTTP: z.boolean().describe('Reach a registry without TLS.'),
    timeout: durationField.describe('How long each hook, each wait and each failing step may take. 5m by default.'),
    backOffLimit: z.int().nonnegative().describe('How often a failed rollout is tried again. 1000 by default.'),
    takeOwnership: z.boolean().describe('Take over objects that exist and belong to no release, or to another.'),
    driver: z.enum(['secret', 'configmap']).describe('Where Helm stores the release: secret or configmap.'),
    helmVersion: z.literal('v3', 'only v3 is supported').describe('Only v3, or nothing.'),
    bootstrap: z.boolean().describe('No effect: helmq runs no Job.'),
    jobImage: z.string().describe('No effect: helmq runs no Job.'),
    podSecurityContext: objectField.describe('No effect: helmq runs no Job.'),
    securityContext: objectField.describe('No effect: helmq runs no Job.'),
  })
  .partial();

export type ChartFields = z.output<typeof chartSchema>;
export type ConfigFields = z.output<typeof configSchema>;
