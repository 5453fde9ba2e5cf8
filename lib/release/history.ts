import type { JsonObject } from '../util/json.ts';
import type { ChartPackage } from './chart.ts';
import type { Revision, RevisionStatus, Rollout } from './state.ts';
import { isPending } from './state.ts';
import type { Trigger } from './triggers.ts';
import type { Hold } from './orders.ts';

/** What helmq writes on a revision's Secret, so that it knows its own work when the record is lost. */
export interface Mark {
  /** The key and the UID of the resource that wrote it. */
  resource: string;
  uid: string;
  /** It went over someone else's release and has not been deployed, so it does not make the release this resource's. */
  isTakeover?: boolean;
  /** Set once its tests have run. */
  testsPassed?: boolean;
  origin: Origin;
}

/** What a revision was made from, which Helm itself does not store. */
export interface Origin {
  action: Revision['action'];
  digest?: string;
  digestUid?: string;
  wasLive?: boolean;
  sourceRevision?: string;
  memo?: JsonObject;
  /** Absent in what older versions of helmq stored. */
  package?: ChartPackage;
  triggers?: Trigger[];
  hold?: Hold;
}

/** What a release Secret's metadata says of its revision. Helm drops helmq's annotations whenever it writes one. */
export interface HistoryEntry {
  number: number;
  status: RevisionStatus;
  uid: string;
  resourceVersion: string;
  /** In epoch milliseconds. */
  writtenAt: number;
  ownerUids: string[];
  /** The rollout that stored it. */
  rolloutId?: string;
  mark?: Mark;
  /** How far a rollout has got among its hooks, so that none runs twice even if the record is lost or stale. */
  checkpoint?: Rollout;
  /** Where in its values those from Secrets are. Unknown if absent. */
  secretPaths?: string[][];
}

/** Whether Helm's newest revision is the one that helmq last wrote or adopted. */
export function isAsLeft(known: Revision | undefined, newest: HistoryEntry | undefined): boolean {
  if (!known || !newest) return !newest && (!known || known.status === 'uninstalled');
  return known.uid === newest.uid && known.status === newest.status;
}

/** The revisions since the release was last uninstalled, oldest first. */
export function sinceLastUninstall<T extends Pick<HistoryEntry, 'status'>>(history: T[]): T[] {
  return history.slice(history.findLastIndex(({ status }) => status === 'uninstalled') + 1);
}

/** The revision whose objects Helm takes to be live. */
export function baselineRevision<T extends HistoryEntry>(history: T[]): T | undefined {
  const installed = sinceLastUninstall(history);
  return installed.findLast(({ status }) => status === 'deployed') ?? installed.at(-1);
}

export function wasDeployed({ status }: { status: RevisionStatus }): boolean {
  return status === 'deployed' || status === 'superseded';
}

/** A release that was never deployed is installed again: an upgrade would skip its install hooks. */
export function actionFor(history: HistoryEntry[]): 'install' | 'upgrade' {
  return sinceLastUninstall(history).some(wasDeployed) ? 'upgrade' : 'install';
}

export function isUnfinished({ status }: HistoryEntry): boolean {
  return isPending(status) || status === 'uninstalling';
}

/** The oldest revisions that must go for one more to fit. The deployed one and those in `needed` always stay. */
export function surplusRevisions(
  history: HistoryEntry[],
  maxHistory: number,
  needed: (number | undefined)[],
): HistoryEntry[] {
  if (maxHistory <= 0 || history.length < maxHistory) return [];
  const deployed = history.findLast(({ status }) => status === 'deployed');
  return history
    .filter((entry) => entry !== deployed && !needed.includes(entry.number))
    .slice(0, history.length - maxHistory + 1);
}
