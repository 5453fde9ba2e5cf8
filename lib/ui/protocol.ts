// What the server and its page say to each other. Both ship together, so none of this is a promise to anyone else.
import type { FailureKind, Step } from '../failures/failure.ts';
import type { TimelineEntry } from '../inspect/explanation.ts';
import type { Phase, ReleaseDetail } from '../inspect/release-view.ts';
import type { HealthStatus } from '../release/health.ts';

/** As much of a release as the lists show. */
export interface Row {
  /** The release's key. */
  id: string;
  kind: string;
  namespace: string;
  name: string;
  state: Phase;
  health?: HealthStatus;
  chart: string;
  revision: number | null;
  message: string;
  changedAt: string | null;
  /** Changes when the release's detail or explanation may have. */
  version: string;
  deadLetter?: { causeId: string; kind: FailureKind; step: Step; cause: string; hint: string | null; at: string };
}

export interface Vitals {
  /** What to call the cluster. */
  cluster: string;
  /** Unknown until the heartbeat has been read. */
  watcher: 'alive' | 'stopped' | 'unknown';
  /** Why the releases shown may be out of date. */
  fault?: string;
}

/** One line of `/api/updates`. The first has every release. */
export interface Update {
  changed: Row[];
  removed: string[];
  vitals: Vitals;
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
