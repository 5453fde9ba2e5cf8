import type { Failure } from '../../failures/failure.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import { type Condition, conditionsOf } from '../../release/conditions.ts';
import { timestamp } from '../../util/duration.ts';
import { type JsonObject, valueAt } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import type { ReleaseState } from '../../release/state.ts';
import { oneLine } from '../../util/text.ts';
import type { Inputs } from '../dialect.ts';
import { validFields } from '../fields.ts';
import { toSecond } from './history.ts';
import { requestAnnotations, sourceTypes } from './kinds.ts';
import { releaseSchema } from './schema.ts';
import { describeSource, type SourceReference } from './source-object.ts';
import { helmChartSchema } from './source-schemas.ts';

/** What one release learnt of its source, and when. */
interface Finding {
  at: number;
  revision?: string;
  fault?: string;
  /** When the fault first showed. */
  since?: number;
}

/** Writes the status of the sources that a release uses, where no source-controller does. */
export async function reportSources(
  resource: KubeObject,
  state: ReleaseState,
  inputs: Inputs,
  kube: KubeClient,
): Promise<void> {
  const { chart, chartRef } = validFields(releaseSchema, resource.spec);
  const named = chart?.spec.sourceRef ?? chartRef;
  if (!named) return;
  const report = async (reference: SourceReference): Promise<void> => {
    const { kind, namespace, name } = reference;
    const type = sourceTypes[kind];
    const source = (await inputs.ownsCrd(type)) ? await inputs.peek(type, namespace, name) : undefined;
    if (!source || valueAt(source, ['spec', 'suspend']) === true) return;
    const finding = findingOf(reference, state);
    const status = finding && nextStatus(source, finding);
    // A conflict means that another release has spoken, which wakes this one to look again.
    if (status) {
      const address = { type, namespace, name, subresource: 'status' };
      await kube.replace(address, { ...source, status }, { metadataOnly: true }).catch(ignoring(404, 409));
    }
    const inner = kind === 'HelmChart' ? validFields(helmChartSchema, source.spec).sourceRef : undefined;
    if (inner) await report({ ...inner, namespace });
  };
  await report({ ...named, namespace: named.namespace ?? resource.metadata.namespace ?? '' });
}

function findingOf(source: SourceReference, { failure, chart, attempt }: ReleaseState): Finding | undefined {
  if (failure?.step === 'source' && !failure.chart) {
    if (!isFaultOf(source, failure)) return undefined;
    return { at: Date.parse(failure.lastAt), since: Date.parse(failure.firstAt), fault: oneLine(failure.cause) };
  }
  if (!chart?.lookedAt || (failure && failure.inputs !== chart.inputs)) return undefined;
  const revision = source.kind === 'HelmChart' ? (chart.version ?? attempt?.chartVersion) : chart.revision;
  // A registry of charts stands at no one revision.
  const isRegistry = source.kind === 'HelmRepository' && revision?.includes('@');
  return revision === undefined ? undefined : { at: chart.lookedAt, revision: isRegistry ? '' : revision };
}

/** A chart or a version that a repository lacks is the fault of the release that asks for it. */
function isFaultOf(source: SourceReference, { kind, cause }: Failure): boolean {
  if (source.kind === 'HelmChart') return true;
  if (!cause.startsWith(`${describeSource(source)}:`)) return false;
  const isOwnSpec =
    source.kind === 'GitRepository' ? !/ at [0-9a-f]{12}:/.test(cause) : source.kind === 'OCIRepository';
  return kind !== 'Permanent' || isOwnSpec || /index\.yaml.* 40[134]\b/.test(cause);
}

/**
 * Many releases report on one source, and each write wakes them all. So a finding is written only if it is news and
 * is later than the one that stands, which keeps two releases from taking turns for ever.
 */
function nextStatus(source: KubeObject, { at, since = 0, revision, fault }: Finding): JsonObject | undefined {
  const { generation, annotations } = source.metadata;
  const before = (source.status ?? {}) as JsonObject;
  const standing = conditionsOf(source).find(({ type }) => type === 'Ready');
  const status = fault === undefined ? 'True' : 'False';
  const requested = annotations?.[requestAnnotations.reconcile];
  const isAsked = before.observedGeneration !== generation || before.lastHandledReconcileAt !== requested;
  const isNews = standing?.status !== status || (revision && revision !== valueAt(before, ['artifact', 'revision']));
  const writtenAt = typeof before.observedAt === 'string' ? Date.parse(before.observedAt) : 0;
  const isNewFault = since > writtenAt && fault !== standing?.message;
  if (!isAsked && !isNewFault && !(isNews && at > writtenAt)) return undefined;

  const ready: Condition = {
    type: 'Ready',
    status,
    reason: fault === undefined ? 'Succeeded' : 'FetchFailed',
    message: fault ?? (revision ? `found revision '${revision}'` : 'the registry answers'),
    observedGeneration: generation,
    lastTransitionTime: standing?.status === status ? standing.lastTransitionTime : toSecond(at),
  };
  return {
    observedGeneration: generation,
    observedAt: timestamp(at),
    conditions: [ready],
    artifact: revision ? { revision, lastUpdateTime: toSecond(at) } : before.artifact,
    lastHandledReconcileAt: requested,
  };
}
