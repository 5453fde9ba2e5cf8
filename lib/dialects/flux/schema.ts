import * as z from 'zod';
import { durationField, nameField, namespaceField, objectField } from '../fields.ts';
import { block, localReference, options, refused, stringMap, versionText } from './blocks.ts';

const flag = z.boolean();
const text = z.string();
const metadata = options({ annotations: stringMap, labels: stringMap });
const objectReference = { apiVersion: text.optional(), name: nameField, namespace: namespaceField.optional() };

/** In the order of Flux's own type, on which the digest of the post-renderers depends. */
const selector = options({
  group: text,
  version: text,
  kind: text,
  namespace: text,
  name: text,
  annotationSelector: text,
  labelSelector: text,
});

/** The spec of a HelmChart, and the template for one in a HelmRelease. */
export const chartFields = {
  chart: text,
  version: versionText.optional(),
  sourceRef: block({ ...objectReference, kind: z.enum(['HelmRepository', 'GitRepository', 'Bucket']) }),
  interval: durationField.optional(),
  reconcileStrategy: z.enum(['ChartVersion', 'Revision']).optional(),
  valuesFiles: z.array(text).optional(),
  valuesFile: text.optional(),
  ignoreMissingValuesFiles: flag.optional(),
  verify: options({ provider: text, secretRef: localReference }),
};

const applying = { timeout: durationField, disableWait: flag, disableWaitForJobs: flag, disableHooks: flag };
const deploying = {
  ...applying,
  strategy: options({ name: z.enum(['RemediateOnFailure', 'RetryOnFailure']), retryInterval: durationField }),
  disableTakeOwnership: flag,
  disableOpenAPIValidation: flag,
  disableSchemaValidation: flag,
  crds: z.enum(['Skip', 'Create', 'CreateReplace']),
};
const replacing = { force: flag, cleanupOnFail: flag, serverSideApply: z.enum(['auto', 'enabled', 'disabled']) };
const remediation = { retries: z.int(), ignoreTestFailures: flag, remediateLastFailure: flag };

const kustomize = options({
  patches: z.array(block({ patch: text, target: selector })),
  patchesStrategicMerge: z.array(objectField),
  patchesJson6902: z.array(block({ patch: z.array(objectField), target: selector })),
  images: z.array(
    block({ name: text, newName: text.optional(), newTag: versionText.optional(), digest: text.optional() }),
  ),
});

const valuesReference = block({
  kind: z.enum(['Secret', 'ConfigMap']),
  name: nameField,
  valuesKey: text.optional(),
  targetPath: text.optional(),
  optional: flag.optional(),
  literal: flag.optional(),
});

/** The fields of every version of a HelmRelease. The descriptions become the CRD's own. */
export const releaseSchema = z
  .strictObject({
    chart: block({ metadata, spec: block(chartFields) }).describe(
      'A chart in a HelmRepository, a GitRepository or a Bucket: spec.chart, spec.version and spec.sourceRef.',
    ),
    chartRef: block({
      ...objectReference,
      kind: z.enum(['OCIRepository', 'HelmChart', 'ExternalArtifact']),
    }).describe('An OCIRepository, a HelmChart or an ExternalArtifact, in place of chart.'),
    interval: durationField.describe('How often a settled release is looked at.'),
    timeout: durationField.describe('How long each hook and each wait may take. 5m by default.'),
    suspend: flag.describe('Leave the release as it is, even when this resource is deleted.'),
    releaseName: text.describe("By default this resource's name, after targetNamespace and a dash if that is set."),
    targetNamespace: namespaceField.describe("Where the objects go. This resource's namespace by default."),
    storageNamespace: namespaceField.describe("Where Helm's Secrets go. This resource's namespace by default."),
    maxHistory: z.int().nonnegative().describe('Revisions to keep: 5 by default, and all with 0.'),
    serviceAccountName: nameField.describe('The ServiceAccount of this namespace to act as.'),
    dependsOn: z
      .array(block({ name: nameField, namespace: namespaceField.optional(), readyExpr: text.optional() }))
      .describe('HelmReleases that must be Ready before an install or upgrade.'),
    values: objectField.describe('Values as a map. They win over valuesFrom.'),
    valuesFrom: z.array(valuesReference).describe('Secrets and ConfigMaps that hold values, later ones winning.'),
    install: options({
      ...deploying,
      remediation: options(remediation),
      replace: flag,
      skipCRDs: flag,
      createNamespace: flag,
      serverSideApply: flag,
    }).describe('How to install, and what follows a failure.'),
    upgrade: options({
      ...deploying,
      ...replacing,
      remediation: options({ ...remediation, strategy: z.enum(['rollback', 'uninstall']) }),
      preserveValues: flag,
      chartNameChangeStrategy: z.enum(['Reinstall', 'InPlaceUpdate']),
    }).describe('How to upgrade, and what follows a failure.'),
    test: options({
      enable: flag,
      timeout: durationField,
      ignoreFailures: flag,
      filters: z.array(block({ name: text, exclude: flag.optional() })),
    }).describe("Whether to run the chart's tests after each install and upgrade."),
    rollback: options({ ...applying, ...replacing, recreate: flag }).describe('How to roll back.'),
    uninstall: options({
      timeout: durationField,
      disableHooks: flag,
      disableWait: flag,
      keepHistory: flag,
      deletionPropagation: z.enum(['background', 'foreground', 'orphan']),
    }).describe('How to uninstall.'),
    postRenderers: z.array(block({ kustomize })).describe('Patches and images for kustomize to apply, in turn.'),
    postRenderStrategy: z.enum(['nohooks', 'combined', 'separate']).describe('Whether and how hooks are patched too.'),
    commonMetadata: metadata.describe('Labels and annotations for every object.'),
    driftDetection: options({
      mode: z.enum(['enabled', 'warn', 'disabled']),
      ignore: z.array(block({ paths: z.array(text.regex(/^(\/|$)/, 'must be a JSON Pointer')), target: selector })),
    }).describe('Whether changes to the objects are repaired (enabled) or reported (warn).'),
    waitStrategy: options({ name: z.enum(['poller', 'legacy']) }).describe(
      'What counts as ready: the rules of kstatus (poller) or of Helm 3 (legacy).',
    ),
    persistentClient: flag.describe('No effect.'),
    kubeConfig: refused('releases in another cluster'),
    healthCheckExprs: z
      .array(
        block({
          apiVersion: text,
          kind: text.optional(),
          inProgress: text.optional(),
          failed: text.optional(),
          current: text,
        }),
      )
      .describe('Conditions in CEL that say when an object of a kind is ready, or has failed.'),
  })
  .partial();

export type ReleaseFields = z.output<typeof releaseSchema>;
export type ChartFields = z.output<z.ZodObject<typeof chartFields>>;
