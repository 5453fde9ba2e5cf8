// helm-controller makes a HelmChart from each `spec.chart`. helmq makes none, but keeps one that it finds in line, so
// that source-controller goes on pinning the version and Flux finds nothing stale when it gets the release back.
import { ReleaseError } from '../../failures/failure.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import { formatDuration } from '../../util/duration.ts';
import { type JsonObject, sameJson, valueAt } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import type { Inputs } from '../dialect.ts';
import { validFields } from '../fields.ts';
import { originLabels, sourceTypes } from './kinds.ts';
import { type ChartFields, releaseSchema } from './schema.ts';
import { helmChartSchema } from './source-schemas.ts';
import { statusOf } from './stored-status.ts';

export interface GeneratedChart {
  object: KubeObject;
  /** The merge patch that brings its spec in line, if it needs one. */
  patch?: JsonObject;
}

type Read = Inputs['watch'];

async function find(resource: KubeObject, read: Read): Promise<KubeObject | undefined> {
  const { metadata } = resource;
  const [namespace, name] = statusOf(resource).helmChart?.split('/') ?? [];
  if (!namespace || name !== `${metadata.namespace}-${metadata.name}`) return undefined;
  const object = await read(sourceTypes.HelmChart, namespace, name);
  const isOwn = Object.entries(originLabels(metadata)).every(([key, text]) => object?.metadata.labels?.[key] === text);
  return isOwn ? object : undefined;
}

export async function generatedChart(resource: KubeObject, read: Read): Promise<GeneratedChart | undefined> {
  const { chart, interval } = validFields(releaseSchema, resource.spec);
  const object = chart && (await find(resource, read));
  if (!object || object.metadata.namespace !== (chart.spec.sourceRef.namespace ?? resource.metadata.namespace)) {
    return undefined;
  }
  const wanted = specOf({ ...chart.spec, interval: chart.spec.interval ?? interval });
  const present = helmChartSchema.safeParse(object.spec).data;
  return { object, patch: present && sameJson(specOf(present), wanted) ? undefined : wanted };
}

function specOf(fields: ChartFields): JsonObject {
  const { chart, version = '*', sourceRef, interval = 60_000, reconcileStrategy = 'ChartVersion' } = fields;
  return {
    chart,
    version,
    sourceRef: { kind: sourceRef.kind, name: sourceRef.name },
    interval: goDuration(interval),
    reconcileStrategy,
    valuesFiles: fields.valuesFiles?.length ? fields.valuesFiles : null,
    ignoreMissingValuesFiles: fields.ignoreMissingValuesFiles || null,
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

export async function updateGeneratedChart(resource: KubeObject, inputs: Inputs, kube: KubeClient): Promise<void> {
  const { object, patch } = (await generatedChart(resource, (...name) => inputs.peek(...name))) ?? {};
  if (!object || !patch) return;
  const { namespace, name } = object.metadata;
  const write = { fieldManager: 'helm-controller', metadataOnly: true };
  await kube
    .patch({ type: sourceTypes.HelmChart, namespace, name }, 'merge', { spec: patch }, write)
    .catch(ignoring(404));
}

export async function deleteGeneratedChart(resource: KubeObject, kube: KubeClient): Promise<void> {
  const object = await find(resource, (type, namespace, name) => kube.get({ type, namespace, name }));
  if (object) await kube.delete({ type: sourceTypes.HelmChart, ...object.metadata });
}
