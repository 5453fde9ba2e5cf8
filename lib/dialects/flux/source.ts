import { ReleaseError } from '../../failures/failure.ts';
import type { ChartSource } from '../../release/chart.ts';
import type { KubeObject } from '../../release/object.ts';
import { isFullVersion } from '../../sources/versions.ts';
import { dependencyAccess, gitAccess, registryAccess, repositoryAccess } from './access.ts';
import { assertCaughtUp, type GeneratedChart, generatedChart, neededChart } from './generated-chart.ts';
import { requestAnnotations } from './kinds.ts';
import { gitNeeds, need, registryNeeds, repositoryNeeds, signatureCheck } from './needs.ts';
import type { ChartFields, ReleaseFields } from './schema.ts';
import {
  describeSource,
  isServedByPeer,
  permitted,
  pinnedRevision,
  type Reading,
  readSource,
  type Source,
  type SourceReference,
} from './source-object.ts';
import {
  anySourceSchema,
  type GitRepositoryFields,
  gitRepositorySchema,
  helmChartSchema,
  type HelmRepositoryFields,
  helmRepositorySchema,
  type OciRepositoryFields,
  ociRepositorySchema,
} from './source-schemas.ts';
import { statusOf } from './stored-status.ts';
import { type PeerRequest, refuseWithoutPeer, viaPeer } from './via-peer.ts';

export interface FoundSource {
  chart: ChartSource;
  /** Fields that are set and have no effect. */
  unused: string[];
}

/** A chart in a HelmRepository, GitRepository or Bucket, as a HelmChart or the template for one describes it. */
interface ChartRequest extends Omit<ChartFields, 'verify'> {
  source: SourceReference;
  /** What messages call the spec that has these fields. */
  at: { sourceRef: string; verify: string };
  verify?: unknown;
  /** The HelmChart from which source-controller builds it. */
  helmChart: () => Promise<PeerRequest['holder']>;
  /** Goes into the version of a chart with `valuesFiles`. */
  generation: string;
  /** The version that source-controller has chosen. */
  chosen?: string;
  /** The HelmChart that says so, which may be behind. */
  choosing?: GeneratedChart;
}

const defaultPollMs = 60_000;
// What a tarball holds never changes, since it is known by its digest.
const tarballReuseMs = 24 * 3600_000;

export async function chartSource(resource: KubeObject, fields: ReleaseFields, reading: Reading): Promise<FoundSource> {
  const { chart, chartRef, interval } = fields;
  if (chart && !chartRef)
    return fromTemplate(resource, { ...chart.spec, interval: chart.spec.interval ?? interval }, reading);
  if (chart || !chartRef) {
    const fault = chart ? 'has both chart and chartRef' : 'has neither chart nor chartRef';
    throw new ReleaseError('Permanent', `spec ${fault}`, { step: 'spec' });
  }
  const reference = permitted(resource, chartRef, 'spec.chartRef', reading);
  const readers = { OCIRepository: fromRegistry, HelmChart: fromHelmChart, ExternalArtifact: fromExternalArtifact };
  return readers[chartRef.kind](reference, reading);
}

async function fromTemplate(resource: KubeObject, fields: ChartFields, reading: Reading): Promise<FoundSource> {
  const { inputs } = reading;
  const at = { sourceRef: 'spec.chart.spec.sourceRef', verify: 'spec.chart.spec.verify' };
  const source = permitted(resource, fields.sourceRef, at.sourceRef, reading);
  const request = { ...fields, source, at, helmChart: () => neededChart(resource, source.namespace, inputs) };
  const generated = await generatedChart(resource, (...name) => inputs.watch(...name));
  // The release keeps the number that it came with, because a new one in its labels could restart its Pods.
  const inherited = /\+(?:\w+\.)?(\d{1,9})$/.exec(statusOf(resource).lastAttemptedRevision ?? '')?.[1];
  if (!generated) return fromChart({ ...request, generation: inherited ?? '1' }, reading);

  const { object, patch } = generated;
  const isRange = source.kind === 'HelmRepository' && !isFullVersion(fields.version ?? '*');
  const isChoosing = isRange && (await isServedByPeer('HelmChart', object, inputs));
  const chosen = isRange ? await pinnedRevision('HelmChart', object, inputs) : undefined;
  const generation = String((object.metadata.generation ?? 1) + (patch ? 1 : 0));
  return fromChart({ ...request, generation, chosen, choosing: isChoosing ? generated : undefined }, reading);
}

async function fromHelmChart(reference: SourceReference, reading: Reading): Promise<FoundSource> {
  const { object, fields } = await readSource(reference, helmChartSchema, 'spec.chartRef', reading.inputs);
  const request = {
    ...fields,
    source: { ...fields.sourceRef, namespace: reference.namespace },
    at: { sourceRef: `${describeSource(reference)}: spec.sourceRef`, verify: 'HelmChart spec.verify' },
    helmChart: () => Promise.resolve({ ...reference, object }),
    generation: String(object.metadata.generation ?? 1),
    chosen: await pinnedRevision('HelmChart', object, reading.inputs),
  };
  return fromChart(request, reading);
}

async function fromChart(request: ChartRequest, reading: Reading): Promise<FoundSource> {
  const { valuesFile, valuesFiles = [], ignoreMissingValuesFiles: ignoreMissing = false, source } = request;
  if (source.kind !== 'HelmRepository') refuseCheck(request);
  const read = source.kind === 'HelmRepository' ? fromRepository : source.kind === 'Bucket' ? fromBucket : fromGit;
  const { chart, unused } = await read(request, reading);
  const paths = [...(valuesFile ? [valuesFile] : []), ...valuesFiles];
  // A HelmChart's artifact has its values merged already.
  const isBuilt = chart.origin.type === 'artifact' && chart.origin.path === undefined;
  if (paths.length === 0 || isBuilt) return { chart, unused };
  const versionSuffix = { ...chart.versionSuffix, counter: request.generation };
  return { chart: { ...chart, valuesFiles: { paths, ignoreMissing }, versionSuffix }, unused };
}

/** Flux passes over such a check in silence. */
function refuseCheck({ verify, at }: ChartRequest): void {
  const fault = `${at.verify}: source-controller checks a chart's signature only in an OCI registry`;
  if (verify) throw new ReleaseError('Permanent', fault, { step: 'spec' });
}

async function fromRepository(request: ChartRequest, reading: Reading): Promise<FoundSource> {
  const source = await readSource(request.source, helmRepositorySchema, request.at.sourceRef, reading.inputs);
  if (!source.fields.url.startsWith('oci://')) refuseCheck(request);
  const direct = (): Promise<ChartSource> => inRepository(request, source, reading);
  const check = signatureCheck(request.verify, request.at.verify);
  const needs = [...repositoryNeeds(source.fields, reading.settings), ...check];
  if (needs.length > 0)
    return { chart: await viaPeer({ needs, source, holder: await request.helmChart(), direct }, reading), unused: [] };
  if (request.choosing) assertCaughtUp(request.choosing);
  return { chart: await direct(), unused: [] };
}

async function inRepository(
  request: ChartRequest,
  source: Source<HelmRepositoryFields>,
  reading: Reading,
): Promise<ChartSource> {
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
  return suspend ? { ...chart, pollMs: undefined } : chart;
}

async function fromGit(request: ChartRequest, reading: Reading): Promise<FoundSource> {
  const source = await readSource(request.source, gitRepositorySchema, request.at.sourceRef, reading.inputs);
  const direct = (): Promise<ChartSource> => inGit(request, source, reading);
  const needs = gitNeeds(source.fields);
  // A HelmChart's artifact may have been built from an earlier commit, which was never checked.
  if (needs.length > 0) return inTarball(request, { needs, source, holder: source, direct }, reading);
  const unused = (['ignore', 'sparseCheckout'] as const).filter((field) => source.fields[field]?.length);
  return { chart: await direct(), unused: unused.map((field) => `GitRepository spec.${field}`) };
}

async function inGit(
  request: ChartRequest,
  source: Source<GitRepositoryFields>,
  reading: Reading,
): Promise<ChartSource> {
  const { url, interval, recurseSubmodules: submodules } = source.fields;
  const revision = await pinnedRevision(source.kind, source.object, reading.inputs);
  const [pin, branch, commit] = /^(?:(.+)@)?sha1:([0-9a-f]{40})$/.exec(revision ?? '') ?? [];
  const ref = pin ? { branch, commit } : (source.fields.ref ?? {});
  return {
    ...polling(source, interval, pin),
    origin: { type: 'git', url, ref, path: request.chart, submodules, access: await gitAccess(source, reading) },
    exact: ref.commit !== undefined,
    rules: { latestBuildWins: true },
    ...(await building(request, reading)),
  };
}

async function fromBucket(request: ChartRequest, reading: Reading): Promise<FoundSource> {
  const needs = need(true, `${request.at.sourceRef}.kind`, 'Bucket');
  await refuseWithoutPeer(needs, request.source, reading);
  const source = await readSource(request.source, anySourceSchema, request.at.sourceRef, reading.inputs);
  return inTarball(request, { needs, source, holder: source }, reading);
}

async function inTarball(request: ChartRequest, peer: PeerRequest, reading: Reading): Promise<FoundSource> {
  const tarball = { path: request.chart, pollMs: tarballReuseMs, ...(await building(request, reading)) };
  return { chart: await viaPeer({ ...peer, ...tarball }, reading), unused: [] };
}

/** How a chart is built from a folder. */
async function building(
  { reconcileStrategy, source }: ChartRequest,
  reading: Reading,
): Promise<Pick<ChartSource, 'versionSuffix' | 'dependencyAccess'>> {
  return {
    versionSuffix: reconcileStrategy === 'Revision' ? { revision: true } : undefined,
    dependencyAccess: await dependencyAccess(source.namespace, reading),
  };
}

async function fromRegistry(reference: SourceReference, reading: Reading): Promise<FoundSource> {
  const source = await readSource(reference, ociRepositorySchema, 'spec.chartRef', reading.inputs);
  const direct = (): Promise<ChartSource> => inRegistry(source, reading);
  const needs = registryNeeds(source.fields, reading.settings);
  if (needs.length === 0)
    return { chart: await direct(), unused: source.fields.ignore ? ['OCIRepository spec.ignore'] : [] };
  const request = { needs, source, holder: source, direct, versionSuffix: digestSuffix(reading) };
  return { chart: await viaPeer(request, reading), unused: [] };
}

async function inRegistry(source: Source<OciRepositoryFields>, reading: Reading): Promise<ChartSource> {
  const { url, interval, layerSelector } = source.fields;
  const revision = await pinnedRevision(source.kind, source.object, reading.inputs);
  const pin = /sha\d+:[0-9a-f]+$/.exec(revision ?? '')?.[0];
  const ref = pin ? { digest: pin } : { tag: 'latest', ...source.fields.ref };
  const access = await registryAccess(source, reading);
  return {
    ...polling(source, interval, pin),
    origin: { type: 'oci', url, ref, layerMediaType: layerSelector?.mediaType, access },
    exact: ref.digest !== undefined,
    rules: { loginByPath: true },
    versionSuffix: digestSuffix(reading),
  };
}

async function fromExternalArtifact(reference: SourceReference, reading: Reading): Promise<FoundSource> {
  const needs = need(true, 'spec.chartRef.kind', 'ExternalArtifact');
  // helmq never installs this kind's CRD, so another kind's says whether Flux is there.
  const source = { ...reference, kind: 'HelmChart' } as const;
  await refuseWithoutPeer(needs, source, reading);
  const holder = await readSource(reference, anySourceSchema, 'spec.chartRef', reading.inputs);
  return { chart: await viaPeer({ needs, source, holder, versionSuffix: digestSuffix(reading) }, reading), unused: [] };
}

function digestSuffix({ settings }: Reading): ChartSource['versionSuffix'] {
  return settings.disableChartDigestTracking ? undefined : { revision: true };
}

function polling(source: Source<unknown>, intervalMs = defaultPollMs, pin?: string): Omit<ChartSource, 'origin'> {
  return {
    field: describeSource(source),
    pollMs: Math.max(intervalMs, 1),
    pinned: pin !== undefined,
    refreshToken: pin ?? source.object.metadata.annotations?.[requestAnnotations.reconcile],
  };
}
