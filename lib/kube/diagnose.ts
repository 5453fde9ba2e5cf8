import { text as readText } from 'node:stream/consumers';
import { stripVTControlCharacters } from 'node:util';
import { valueAt } from '../util/json.ts';
import type { KubeObject, ResourceType } from '../release/object.ts';
import { formatLabelSelector, type LabelSelector } from '../release/selector.ts';
import { type KubeClient, type ListOptions, pathOf } from './client.ts';
import { hasRun, type PodTrouble, troubleOf } from './pod-trouble.ts';
import { explanationOf, findCondition, groupKindOf, numberAt, textAt } from './status-fields.ts';
import { events, pods, replicaSets } from './types.ts';

export interface Diagnosis {
  /** Empty when nothing is known beyond the object's own health. */
  text: string;
  /** It is stuck for a known reason, and no container has ever run. */
  neverStarted: boolean;
}

const podOwners = ['apps/ReplicaSet', '/ReplicationController', 'apps/StatefulSet', 'apps/DaemonSet', 'batch/Job'];
const nothingKnown: Diagnosis = { text: '', neverStarted: false };

const maxReasonLength = 1000;
const logLines = 20;
const maxLogLength = 2000;
const maxLogBytes = 2 ** 20;
const logSilenceMs = 5000;

/** Says why a workload, Job, Pod or claim is not ready. What helmq may not read is left out. */
export async function diagnose(kube: KubeClient, object: KubeObject, options: { logs: boolean }): Promise<Diagnosis> {
  const kind = groupKindOf(object);
  if (kind === '/Pod') return diagnosePods(kube, object, [object], options.logs);
  if (podOwners.includes(kind)) return diagnoseOwner(kube, object, options.logs);
  if (kind === '/PersistentVolumeClaim') return { text: await latestEvent(kube, object), neverStarted: false };
  if (kind !== 'apps/Deployment') return nothingKnown;
  const revisionOf = (set: KubeObject): number =>
    Number(set.metadata.annotations?.['deployment.kubernetes.io/revision'] ?? 0);
  const [newest] = ((await ownedBy(kube, object, replicaSets)) ?? []).sort((a, b) => revisionOf(b) - revisionOf(a));
  if (newest) return diagnoseOwner(kube, newest, options.logs);
  return { text: clip(explanationOf(findCondition(object, 'ReplicaFailure', 'True'))), neverStarted: false };
}

async function diagnoseOwner(kube: KubeClient, owner: KubeObject, logs: boolean): Promise<Diagnosis> {
  const owned = await ownedBy(kube, owner, pods);
  // A Job's Pods may be gone, or still running while they count as ready.
  const hasEndedPods = Boolean(numberAt(owner, 'status', 'failed') || numberAt(owner, 'status', 'succeeded'));
  const { text, neverStarted } = await diagnosePods(kube, owner, owned ?? [], logs);
  if (text) return { text, neverStarted: neverStarted && !hasEndedPods };
  const refusal =
    explanationOf(findCondition(owner, 'ReplicaFailure', 'True')) || (await latestEvent(kube, owner, 'FailedCreate'));
  return { text: clip(refusal), neverStarted: refusal !== '' && owned?.length === 0 && !hasEndedPods };
}

async function diagnosePods(kube: KubeClient, owner: KubeObject, all: KubeObject[], logs: boolean): Promise<Diagnosis> {
  const mustEnd = owner.kind === 'Job' || owner.kind === 'Pod';
  const createdAt = (pod: KubeObject): number => Date.parse(pod.metadata.creationTimestamp ?? '');
  const [worst] = all
    .filter((pod) => textAt(pod, 'status', 'phase') !== 'Succeeded')
    .filter((pod) => mustEnd || !findCondition(pod, 'Ready', 'True'))
    .map((pod) => ({ pod, ...troubleOf(pod) }))
    .sort((a, b) => Number(b.isFault) - Number(a.isFault) || createdAt(b.pod) - createdAt(a.pod));
  if (!worst) return nothingKnown;
  const { pod, text, isFault, log } = worst;
  // Only Events tell of a volume that cannot be mounted or a probe that fails.
  const warning = isFault ? '' : await latestEvent(kube, pod, 'Warning');
  const tail = logs && log ? await logTail(kube, pod, log) : '';
  const reason = clip(`Pod ${pod.metadata.name}: ${text}${warning && `; ${warning}`}`);
  const isStuck = isFault || warning !== '';
  return { text: tail ? `${reason}\nIts log ends:\n${tail}` : reason, neverStarted: isStuck && !all.some(hasRun) };
}

/** Undefined when they cannot be listed. */
async function ownedBy(kube: KubeClient, owner: KubeObject, type: ResourceType): Promise<KubeObject[] | undefined> {
  const selector = valueAt(owner, ['spec', 'selector']) ?? {};
  const labelSelector = formatLabelSelector(
    (owner.kind === 'ReplicationController' ? { matchLabels: selector } : selector) as LabelSelector,
  );
  const found = await listBeside(kube, owner, type, { labelSelector });
  return found?.filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid));
}

async function latestEvent(kube: KubeClient, object: KubeObject, only?: 'Warning' | 'FailedCreate'): Promise<string> {
  const found = await listBeside(kube, object, events, { fieldSelector: `involvedObject.uid=${object.metadata.uid}` });
  const timeOf = (event: KubeObject): string =>
    textAt(event, 'series', 'lastObservedTime') || textAt(event, 'lastTimestamp') || textAt(event, 'eventTime');
  const byTime = (found ?? [])
    .filter((event) => !only || event.type === only || event.reason === only)
    .sort((a, b) => timeOf(a).localeCompare(timeOf(b)));
  return clip(explanationOf(byTime.findLast((event) => event.type === 'Warning') ?? byTime.at(-1)));
}

function listBeside(
  kube: KubeClient,
  { metadata }: KubeObject,
  type: ResourceType,
  options: ListOptions,
): Promise<KubeObject[] | undefined> {
  return ifPossible(kube, () => kube.list({ type, namespace: metadata.namespace }, options));
}

async function logTail(kube: KubeClient, pod: KubeObject, log: NonNullable<PodTrouble['log']>): Promise<string> {
  const { namespace, name } = pod.metadata;
  const path = pathOf({ type: pods, namespace, name, subresource: 'log' });
  const query = { ...log, tailLines: logLines, limitBytes: maxLogBytes };
  const body = await ifPossible(kube, async () =>
    readText(await kube.open({ method: 'GET', path, query, accept: '*/*', silenceMs: logSilenceMs })),
  );
  const tail = stripVTControlCharacters(body ?? '')
    .replace(/[^\P{Cc}\n\t]/gu, '')
    .trimEnd();
  return tail.length > maxLogLength
    ? `...${tail
        .slice(-maxLogLength)
        .replace(/^\S{0,200}/, '')
        .toWellFormed()}`
    : tail;
}

/** Cuts between words, here as in a log: the half of a secret would no longer be recognised and masked. */
function clip(text: string): string {
  if (text.length <= maxReasonLength) return text;
  return `${text
    .slice(0, maxReasonLength)
    .replace(/\S{0,200}$/, '')
    .toWellFormed()}...`;
}

async function ifPossible<T>(kube: KubeClient, read: () => Promise<T>): Promise<T | undefined> {
  try {
    return await read();
  } catch {
    kube.scope.signal?.throwIfAborted();
    return undefined;
  }
}
