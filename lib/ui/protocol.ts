// What the server and its page say to each other. Both ship together, so none of this is a promise to anyone else.
import type { FailureKind, Step } from '../failures/failure.ts';
import type { TimelineEntry } from '../inspect/explanation.ts';
import type { RollbackView } from '../inspect/order-views.ts';
import type { Phase, ReleaseDetail } from '../inspect/release-view.ts';
import type { HealthStatus } from '../release/health.ts';
import type { Pause } from '../release/orders.ts';

/** As much of a release as the lists show. */
export interface Row {
  /** The release's key. In a fleet, the cluster's name comes first. */
  id: string;
  /** Set only in a fleet. */
  cluster?: string;
  kind: string;
  namespace: string;
  name: string;
  state: Phase;
  health?: HealthStatus;
  chart: string;
  /** The chart of the deployed revision. After a failed upgrade, `chart` is another. */
  deployed?: { name: string; version: string };
  revision: number | null;
  message: string;
  /** All that a search looks at, uncut and in lower case. */
  words: string;
  changedAt: string | null;
  /** Changes when the release's detail or explanation may have. */
  version: string;
  /** It has failed, helmq would try it again, and nobody has asked for that yet. */
  canRetry: boolean;
  deadLetter?: { causeId: string; kind: FailureKind; step: Step; cause: string; hint: string | null; at: string };
  /** Its own, even while that is lifted, and the wider ones that are in force for it. */
  pauses: Pause[];
  /** What helmq would do if it were not paused. */
  waiting?: string;
  rollback?: RollbackView;
}

export interface Vitals {
  /** What to call the cluster. */
  cluster: string;
  /** `late` has missed two heartbeats, `stuck` cannot reach its queue, and `unknown` has a heartbeat that may not be read. */
  watcher: 'alive' | 'late' | 'stuck' | 'stopped' | 'unknown';
  /** Why the releases shown may be out of date. */
  fault?: string;
  /** Those of namespaces and of the cluster. Unset if they may not be read. */
  pauses?: Pause[];
  /** The records that a newer helmq wrote, which have no row. */
  leftOut?: { count: number; example: string };
}

/** Of one cluster of a fleet. */
export interface ClusterVitals extends Vitals {
  /** False until its releases have been read once. */
  isListed: boolean;
  /** The time of its rows, while it has a fault. */
  oldSince?: string;
}

/** The answer of `/api/changes`, and one line of `/api/updates`. */
export interface Update {
  changed: Row[];
  removed: string[];
  /** `changed` has every release. */
  isWhole: boolean;
  /** To ask for what changes after this. */
  cursor: number;
  vitals: Vitals;
  /** When the releases were last known to be as the cluster has them. */
  asOf: string;
  sentAt: number;
}

/** Takes the place of `Update` in a fleet. Its `asOf` holds for the clusters that have no fault. */
export interface FleetUpdate extends Omit<Update, 'vitals'> {
  clusters: ClusterVitals[];
}

export interface Story {
  detail: ReleaseDetail;
  timeline: TimelineEntry[];
}

export interface RedriveResult {
  redriven: number;
  /** The first error, if any release could not be redriven. */
  fault?: string;
}

export interface OrderRequest {
  action: 'retry' | 'pause' | 'resume' | 'rollback';
  ids?: string[];
  /** In place of `ids`, for a pause or a resume: all of a namespace, or else of the cluster. A fleet needs `clusters`. */
  all?: { namespace?: string; clusters?: string[] };
  /** Where each release is to be rolled back to, if not to its default. */
  revisions?: Record<string, number>;
  reason?: string;
  /** Of a pause, as `2h`. */
  duration?: string;
  /** The `sentAt` of the last update that the page had. */
  seenAt?: number;
}

/** What an order would come to, or has come to. */
export interface OrderResult {
  steps: {
    id: string;
    cluster?: string;
    name: string;
    outcome: string;
    effect: 'change' | 'none' | 'refused';
    to?: number;
  }[];
  /** For pauses of namespaces and of the cluster. */
  wide: string[];
  warning?: string;
}
