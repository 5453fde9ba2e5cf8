// helm-controller makes a HelmChart from each `spec.chart`. helmq makes one only where it needs that one's artifact. It keeps
// any that it finds in line, so that source-controller goes on pinning the version and Flux finds nothing stale later.
import { ReleaseError } from '../../failures/failure.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import { formatDuration } from '../../util/duration.ts';
import { type JsonObject, sameJson, valueAt } from '../../util/json.ts';
import { apiVersionOf, type KubeObject } from '../../release/object.ts';
import type { Inputs } from '../dialect.ts';
import { validFields, withoutBlanks } from '../fields.ts';
import { helmReleases, originLabels, sourceTypes } from './kinds.ts';
import { repositoryNeeds } from './needs.ts';
import { type ChartFields, releaseSchema } from './schema.ts';
import { describeSource, type Reading, type SourceReference } from './source-object.ts';
import { helmChartSchema, helmRepositorySchema } from './source-schemas.ts';
import { statusOf } from './stored-status.ts';

export interface GeneratedChart {
  object: KubeObject;
  /** The merge patch that brings its spec in line, if it needs one. */
  patch?: JsonObject;
}

type Read = Inputs['watch'];

const write = { fieldManager: 'helm-controller', metadataOnly: true };

const nameFor = ({ metadata }: KubeObject): string => `${metadata.namespace}-${metadata.name}`;

function isOwn({ metadata }: KubeObject, chart: KubeObject): boolean {
  return Object.entries(originLabels(metadata)).every(([key, text]) => chart.metadata.labels?.[key] === text);
}

/** The one that the resource's status names. */
async function find(resource: KubeObject, read: Read): Promise<KubeObject | undefined> {
  const [namespace, name] = statusOf(resource).helmChart?.split('/') ?? [];
  const object =
    namespace && name === nameFor(resource) ? await read(sourceTypes.HelmChart, namespace, name) : undefined;
  return object && isOwn(resource, object) ? object : undefined;
}

function templateOf(
  resource: KubeObject,
): { namespace: string; fields: ChartFields; metadata?: JsonObject } | undefined {
  const { chart, interval } = validFields(releaseSchema, resource.spec);
  if (!chart) return undefined;
  const namespace = chart.spec.sourceRef.namespace ?? resource.metadata.namespace ?? '';
  return { namespace, fields: { ...chart.spec, interval: chart.spec.interval ?? interval }, metadata: chart.metadata };
}

function compared(object: KubeObject, fields: ChartFields): GeneratedChart {
  const [present, wanted] = [helmChartSchema.safeParse(object.spec).data, specOf(fields)];
  return { object, patch: present && sameJson(specOf(present), wanted) ? undefined : wanted };
}

export async function generatedChart(resource: KubeObject, read: Read): Promise<GeneratedChart | undefined> {
  const template = templateOf(resource);
  const object = template && (await find(resource, read));
  return object && object.metadata.namespace === template.namespace ? compared(object, template.fields) : undefined;
}

/** The HelmChart whose artifact a release needs. It has no `object` until one exists and is in line. */
export async function neededChart(
  resource: KubeObject,
  namespace: string,
  inputs: Inputs,
): Promise<SourceReference & { object?: KubeObject }> {
  const reference = { kind: 'HelmChart', namespace, name: nameFor(resource) } as const;
  const object = await inputs.watch(sourceTypes.HelmChart, namespace, reference.name);
  if (object && !isOwn(resource, object)) {
    const fault = `spec.chart: it needs the name of ${describeSource(reference)}, which was not made for it`;
    throw new ReleaseError('Blocked', fault, { step: 'source' });
  }
  const template = templateOf(resource);
  return object && template && !compared(object, template.fields).patch ? { ...reference, object } : reference;
}

function specOf(fields: Omit<ChartFields, 'verify'> & { verify?: JsonObject }): JsonObject {
  const { chart, version = '*', sourceRef, verify, interval = 60_000, reconcileStrategy = 'ChartVersion' } = fields;
  return {
    chart,
    version,
    sourceRef: { kind: sourceRef.kind, name: sourceRef.name },
    interval: goDuration(interval),
    reconcileStrategy,
    valuesFiles: fields.valuesFiles?.length ? fields.valuesFiles : null,
    ignoreMissingValuesFiles: fields.ignoreMissingValuesFiles || null,
    verify: verify ? { provider: verify.provider ?? 'cosign', secretRef: verify.secretRef ?? null } : null,
  };
}

/** Go writes every unit below the largest, and Flux would take any other spelling for a change. */
function goDuration(ms: number): string {
  if (ms < 60_000) return formatDuration(ms);
  const hours = Math.floor(ms / 3_600_000);
  return `${hours ? `${hours}h` : ''}${Math.floor(ms / 60_000) % 60}m${(ms % 60_000) / 1000}s`;
}

/** For a range, of which source-controller's index may know fewer versions than the repository has now. */
export function assertCaughtUp({ object, patch }: GeneratedChart): void {
  const { namespace, name, generation } = object.metadata;
  if (!patch && valueAt(object, ['status', 'observedGeneration']) === generation) return;
  const message = `spec.chart: waiting for source-controller to choose the version of HelmChart ${namespace}/${name}`;
  throw new ReleaseError('Blocked', message, { step: 'source' });
}

async function isNeeded(resource: KubeObject, { inputs, settings }: Reading): Promise<boolean> {
  const { namespace = '', fields } = templateOf(resource) ?? {};
  const isForbidden = settings.noCrossNamespaceRefs && namespace !== resource.metadata.namespace;
  if (fields?.sourceRef.kind !== 'HelmRepository' || isForbidden) return false;
  const source = await inputs.peek(sourceTypes.HelmRepository, namespace, fields.sourceRef.name);
  const repository = helmRepositorySchema.safeParse(withoutBlanks(source?.spec)).data;
  const isAsked = repository && (fields.verify !== undefined || repositoryNeeds(repository, settings).length > 0);
  return Boolean(isAsked) && !(await inputs.ownsCrd(sourceTypes.HelmChart));
}

export async function updateGeneratedChart(resource: KubeObject, reading: Reading, kube: KubeClient): Promise<void> {
  const read: Read = (...name) => reading.inputs.peek(...name);
  const { object, patch } = (await generatedChart(resource, read)) ?? {};
  if (!object) return (await isNeeded(resource, reading)) ? createChart(resource, kube) : undefined;
  const address = { type: sourceTypes.HelmChart, namespace: object.metadata.namespace, name: object.metadata.name };
  if (patch) await kube.patch(address, 'merge', { spec: patch }, write).catch(ignoring(404));
}

/** The status names it first, so that a HelmChart is never left behind with nothing to say whose it is. */
async function createChart(resource: KubeObject, kube: KubeClient): Promise<void> {
  const template = templateOf(resource);
  if (!template) return;
  const { namespace, fields, metadata } = template;
  const [type, name] = [sourceTypes.HelmChart, nameFor(resource)];
  const existing = await kube.get({ type, namespace, name });
  if (existing && !isOwn(resource, existing)) return;
  const helmChart = `${namespace}/${name}`;
  if (statusOf(resource).helmChart !== helmChart) {
    await deleteGeneratedChart(resource, kube);
    const status = { type: helmReleases, ...resource.metadata, subresource: 'status' };
    await kube.patch(status, 'merge', { status: { helmChart } }, { metadataOnly: true });
  }
  const labels = { ...(metadata?.labels as JsonObject), ...originLabels(resource.metadata) };
  if (existing) return void (await kube.patch({ type, namespace, name }, 'merge', { spec: specOf(fields) }, write));
  const spec = withoutBlanks({ ...specOf(fields), verify: fields.verify });
  const chart = { apiVersion: apiVersionOf(type), kind: type.kind, metadata: { ...metadata, namespace, name, labels } };
  await kube.create({ type, namespace }, { ...chart, spec }, write);
}

export async function deleteGeneratedChart(resource: KubeObject, kube: KubeClient): Promise<void> {
  const object = await find(resource, (type, namespace, name) => kube.get({ type, namespace, name }));
  if (object) await kube.delete({ type: sourceTypes.HelmChart, ...object.metadata });
}
