import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject, ObjectRef } from '../release/object.ts';
import type { KubeClient } from './client.ts';
import { explanationOf, numberAt } from './status-fields.ts';
import { events } from './types.ts';

export interface JobEvent {
  metadata: { creationTimestamp?: string };
  involvedObject: { uid?: string };
  reason?: string;
  message?: string;
  count?: number;
}

/** `unfinished` if its Events tell of a start and no end, and `unknown` if they cannot tell. */
export type JobEnding = { state: 'complete' | 'unfinished' | 'unknown' } | { state: 'failed'; cause: string };

/** Which Job of a name is meant: the one with this UID, or else the last to have run since a time on the server's clock. */
export type JobRun = { uid: string } | { since: string };

const failureReasons = [
  'BackoffLimitExceeded',
  'DeadlineExceeded',
  'PodFailurePolicy',
  'FailedIndexes',
  'MaxFailedIndexesExceeded',
];

// A controller records this many Events about one object, and then drops most of the rest.
const eventBurst = 25;
const eventLagMs = [100, 400, 1500];

export function hasTtl(job: KubeObject): boolean {
  return numberAt(job, 'spec', 'ttlSecondsAfterFinished') !== undefined;
}

/** Why a failed Job has no Pod or log to show. */
export function removalOf(job: KubeObject): string {
  return hasTtl(job) ? 'its ttlSecondsAfterFinished has since removed it and its Pods' : 'it has since been deleted';
}

/** A Job with `ttlSecondsAfterFinished` can end and vanish between two looks. Only its Events then say how it ended. */
export function eventsOfJob(kube: KubeClient, { namespace, name }: ObjectRef): Promise<JobEvent[]> {
  const fieldSelector = `involvedObject.kind=Job,involvedObject.name=${name}`;
  return kube.list<JobEvent>({ type: events, namespace }, { fieldSelector });
}

/** How a Job that is gone ended. `mayLag` if its TTL may have removed it before the Event of its end was written. */
export async function readEnding(kube: KubeClient, job: ObjectRef, run: JobRun, mayLag: boolean): Promise<JobEnding> {
  let ending = endingOf(await eventsOfJob(kube, job), run);
  for (const pause of mayLag ? eventLagMs : []) {
    if (ending.state === 'complete' || ending.state === 'failed') break;
    await sleep(pause, undefined, { signal: kube.scope.signal });
    ending = endingOf(await eventsOfJob(kube, job), run);
  }
  return ending;
}

export function endingOf(all: JobEvent[], run: JobRun): JobEnding {
  const uid = 'uid' in run ? run.uid : lastToRun(all, run.since);
  const own = all.filter(({ involvedObject }) => uid !== undefined && involvedObject.uid === uid);
  const failure = own.find(({ reason = '' }) => failureReasons.includes(reason));
  if (failure) return { state: 'failed', cause: explanationOf(failure) };
  if (own.some(({ reason }) => reason === 'Completed')) return { state: 'complete' };
  const recorded = own.reduce((sum, { count = 1 }) => sum + count, 0);
  return { state: recorded > 0 && recorded < eventBurst ? 'unfinished' : 'unknown' };
}

/** Times are in whole seconds. Within one, the server's order holds: it lists by name, and a name ends in a finer time. */
function lastToRun(all: JobEvent[], since: string): string | undefined {
  const timeOf = ({ metadata }: JobEvent): number => Date.parse(metadata.creationTimestamp ?? '');
  const recent = all.filter((event) => timeOf(event) >= Date.parse(since));
  return recent.sort((a, b) => timeOf(a) - timeOf(b)).at(-1)?.involvedObject.uid;
}
