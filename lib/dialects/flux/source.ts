import { ReleaseError } from '../../failures/failure.ts';
import type { ChartSource } from '../../release/chart.ts';
import type { KubeObject } from '../../release/object.ts';
import { isFullVersion } from '../../sources/versions.ts';
import { gitAccess, registryAccess, repositoryAccess } from './access.ts';
import { assertCaughtUp, generatedChart } from './generated-chart.ts';
import { requestAnnotations, type SourceKind, sourceTypes } from './kinds.ts';
import type { ChartFields, ReleaseFields } from './schema.ts';
import {
  describeSource,
  isServedByPeer,
  pinnedRevision,
  type Reading,
  readSource,
  type Source,
  type SourceReference,
} from './source-object.ts';
import { gitRepositorySchema, helmChartSchema, helmRepositorySchema, ociRepositorySchema } from './source-schemas.ts';
import { statusOf } from './stored-status.ts';

export interface FoundSource {
  chart: ChartSource;
  /** Fields that are set and have no effect. */
  unused: string[];
}

/** A chart in a HelmRepository or GitRepository, as a HelmChart or the template for one describes it. */
interface ChartRequest extends ChartFields {
  source: SourceReference;
  path: string;
  /** Goes into the version of a chart with `valuesFiles`. */
  generation: string;
  /** The version that source-controller has chosen. */
  chosen?: string;
}

const defaultPollMs = 60_000;

export async function chartSource(resource: KubeObject, fields: ReleaseFields, reading: Reading): Promise<FoundSource> {
  const { chart, chartRef, interval } = fields;
  if (chart && !chartRef)
    return fromTemplate(resource, { ...chart.spec, interval: chart.spec.interval ?? interval }, reading);
  if (chart || !chartRef) {
    const fault = chart ? 'has both chart and chartRef' : 'has neither chart nor chartRef';
    throw new ReleaseError('Permanent', `spec ${fault}`, { step: 'spec' });
  }
  const reference = permitted(resource, chartRef, 'spec.chartRef', reading);
  return chartRef.kind === 'OCIRepository' ? fromRegistry(reference, reading) : fromHelmChart(reference, reading);
}

function permitted(
  { metadata: { namespace: own = '' } }: KubeObject,
  { kind, name, namespace = own }: { kind: SourceKind; name: string; namespace?: string },
  path: string,
  { settings }: Reading,
): SourceReference {
  const reference = { kind, namespace, name };
  if (namespace === own || !settings.noCrossNamespaceRefs) return reference;
  const fault = `--no-cross-namespace-refs forbids the use of ${describeSource(reference)} from the namespace ${own}`;
  throw new ReleaseError('Permanent', `${path}.namespace: ${fault}`, { step: 'access' });
}

async function fromTemplate(resource: KubeObject, fields: ChartFields, reading: Reading): Promise<FoundSource> {
  const { inputs } = reading;
  const path = 'spec.chart.spec.sourceRef';
  const source = permitted(resource, fields.sourceRef, path, reading);
  const generated = await generatedChart(resource, (...name) => inputs.watch(...name));
  // The release keeps the number that it came with, because a new one in its labels could restart its Pods.
  const inherited = /\+(?:\w+\.)?(\d{1,9})$/.exec(statusOf(resource).lastAttemptedRevision ?? '')?.[1];
  if (!generated) return fromChart({ ...fields, source, path, generation: inherited ?? '1' }, reading);

  const { object, patch } = generated;
  const isRange = source.kind === 'HelmRepository' && !isFullVersion(fields.version ?? '*');
  if (isRange && (await isServedByPeer('HelmChart', object, inputs))) assertCaughtUp(generated);
  const chosen = isRange ? await pinnedRevision('HelmChart', object, inputs) : undefined;
  const generation = String((object.metadata.generation ?? 1) + (patch ? 1 : 0));
  return fromChart({ ...fields, source, path, generation, chosen }, reading);
}

async function fromHelmChart(reference: SourceReference, reading: Reading): Promise<FoundSource> {
  const { object, fields } = await readSource(reference, helmChartSchema, 'spec.chartRef', reading.inputs);
  const request = {
    ...fields,
    source: { ...fields.sourceRef, namespace: reference.namespace },
    path: `${describeSource(reference)}: spec.sourceRef`,
    generation: String(object.metadata.generation ?? 1),
    chosen: await pinnedRevision('HelmChart', object, reading.inputs),
  };
  return fromChart(request, reading);
}

async function fromChart(request: ChartRequest, reading: Reading): Promise<FoundSource> {
  const { valuesFile, valuesFiles = [], ignoreMissingValuesFiles: ignoreMissing = false } = request;
  const { chart, unused } = await (request.source.kind === 'GitRepository' ? fromGit : fromRepository)(
    request,
    reading,
  );
  const paths = [...(valuesFile ? [valuesFile] : []), ...valuesFiles];
  if (paths.length === 0) return { chart, unused };
  const versionSuffix = { ...chart.versionSuffix, counter: request.generation };
  return { chart: { ...chart, valuesFiles: { paths, ignoreMissing }, versionSuffix }, unused };
}

async function fromRepository(request: ChartRequest, reading: Reading): Promise<FoundSource> {
  const source = await readSource(request.source, helmRepositorySchema, request.path, reading.inputs);
  const { url, suspend, interval } = source.fields;
  const hasSuffix = Boolean(request.valuesFile ?? request.valuesFiles?.length);
  const chosen = hasSuffix ? request.chosen?.replace(/\+.*/, '') : request.chosen;
  const version = chosen ?? request.version ?? '*';
  const access = await repositoryAccess(source, reading);
  const chart: ChartSource = {
    // A registry has no index to refresh, so Flux asks it at the chart's interval.
    ...polling(source, url.startsWith('oci://') ? request.interval : interval, chosen),
    origin: { type: 'repository', url, chart: request.chart, version, access },
    exact: isFullVersion(version),
    rules: { latestBuildWins: true },
  };
  return { chart: suspend ? { ...chart, pollMs: undefined } : chart, unused: [] };
}

async function fromGit(request: ChartRequest, reading: Reading): Promise<FoundSource> {
  const source = await readSource(request.source, gitRepositorySchema, request.path, reading.inputs);
  const { url, interval, recurseSubmodules: submodules } = source.fields;
  const revision = await pinnedRevision(source.kind, source.object, reading.inputs);
  const [pin, branch, commit] = /^(?:(.+)@)?sha1:([0-9a-f]{40})$/.exec(revision ?? '') ?? [];
  const ref = pin ? { branch, commit } : (source.fields.ref ?? {});
  const chart: ChartSource = {
    ...polling(source, interval, pin),
    origin: { type: 'git', url, ref, path: request.chart, submodules, access: await gitAccess(source, reading) },
    exact: ref.commit !== undefined,
    rules: { latestBuildWins: true },
    versionSuffix: request.reconcileStrategy === 'Revision' ? { revision: true } : undefined,
    dependencyAccess: await dependencyAccess(source.namespace, reading),
  };
  const unused = (['ignore', 'sparseCheckout'] as const).filter((field) => source.fields[field]?.length);
  return { chart, unused: unused.map((field) => `GitRepository spec.${field}`) };
}

async function fromRegistry(reference: SourceReference, reading: Reading): Promise<FoundSource> {
  const source = await readSource(reference, ociRepositorySchema, 'spec.chartRef', reading.inputs);
  const { url, interval, layerSelector, ignore } = source.fields;
  const revision = await pinnedRevision(source.kind, source.object, reading.inputs);
  const pin = /sha\d+:[0-9a-f]+$/.exec(revision ?? '')?.[0];
  const ref = pin ? { digest: pin } : { tag: 'latest', ...source.fields.ref };
  const access = await registryAccess(source, reading);
  const chart: ChartSource = {
    ...polling(source, interval, pin),
    origin: { type: 'oci', url, ref, layerMediaType: layerSelector?.mediaType, access },
    exact: ref.digest !== undefined,
    rules: { loginByPath: true },
    versionSuffix: reading.settings.disableChartDigestTracking ? undefined : { revision: true },
  };
  return { chart, unused: ignore ? ['OCIRepository spec.ignore'] : [] };
}

function polling(source: Source<unknown>, intervalMs = defaultPollMs, pin?: string): Omit<ChartSource, 'origin'> {
  return {
    field: describeSource(source),
    pollMs: Math.max(intervalMs, 1),
    pinned: pin !== undefined,
    refreshToken: pin ?? source.object.metadata.annotations?.[requestAnnotations.reconcile],
  };
}

/** As in Flux, a Git chart's dependencies log in as the HelmRepository of their URL in the source's namespace does. */
async function dependencyAccess(namespace: string, reading: Reading): Promise<ChartSource['dependencyAccess']> {
  const known = [];
  for (const object of (await reading.inputs.list?.(sourceTypes.HelmRepository, namespace)) ?? []) {
    const fields = helmRepositorySchema.safeParse(object.spec).data;
    if (!fields || !(fields.secretRef ?? fields.certSecretRef ?? (fields.insecure || fields.provider === 'aws')))
      continue;
    const source = { kind: 'HelmRepository', namespace, name: object.metadata.name, object, fields } as const;
    const access = await repositoryAccess(source, reading).catch((error: unknown) => {
      // A broken repository must not stop charts that do not depend on it.
      if (!(error instanceof ReleaseError)) throw error;
    });
    if (access) known.push({ url: fields.url, name: source.name, access });
  }
  return known;
}
