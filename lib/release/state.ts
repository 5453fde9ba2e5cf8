import type { Action, Failure, RolloutStep } from '../failures/failure.ts';
import type { ResolvedChart } from './chart.ts';
import type { JsonObject } from '../util/json.ts';
import type { ObjectRef } from './object.ts';
import type {
  Actor,
  ApplyPolicy,
  FailurePolicy,
  Ownership,
  ReleaseTarget,
  TestPolicy,
  UninstallPolicy,
} from './spec.ts';

export type RevisionStatus =
  | 'deployed'
  | 'superseded'
  | 'failed'
  | 'pending-install'
  | 'pending-upgrade'
  | 'pending-rollback'
  | 'uninstalling'
  | 'uninstalled';

/** In the shape that Helm stores. */
export interface HookRun {
  started_at: string;
  completed_at?: string;
  phase: 'Running' | 'Succeeded' | 'Failed';
}

/** A Helm revision that helmq wrote or adopted. */
export interface Revision {
  number: number;
  /** Of its Secret. */
  uid?: string;
  status: RevisionStatus;
  action: 'install' | 'upgrade' | 'rollback';
  /** The chart, values and post-rendering that it was made from. Unknown for another writer's revision. */
  digest?: string;
  chartName: string;
  chartVersion: string;
  appVersion?: string;
  sourceRevision?: string;
  firstDeployed: string;
  lastDeployed: string;
  deleted?: string;
  tests?: { passed: boolean; message?: string; runs: Record<string, HookRun> };
  memo?: JsonObject;
  /** What the dialect made of the stored revision when it was last read or written. */
  observed?: JsonObject;
}

export interface HookProgress {
  event: string;
  /** Among the hooks of the event. Those before it have succeeded. */
  index: number;
  /** `creating` is saved once any older object is gone, so whatever is found under the name afterwards is this run. */
  phase: 'clearing' | 'creating' | 'running' | 'tidying';
  since: string;
  /** Of the Jobs and Pods that were created, by identity. */
  uids?: Record<string, string>;
}

interface RolloutProgress {
  id: string;
  /** Absent when an uninstall finds no stored release. */
  revision?: number;
  step: RolloutStep;
  startedAt: string;
  stepStartedAt: string;
  /** It runs as the remedy for the present failure. */
  isRemedy?: boolean;
  /** How many objects the apply step has got through. */
  cursor?: number;
  hook?: HookProgress;
  /** By the hook's position in the release. */
  hookRuns: Record<number, HookRun>;
  /** Set with the `abort` step: why the revision will be marked failed. */
  abortReason?: string;
}

export interface ApplyRollout extends RolloutProgress {
  action: 'install' | 'upgrade' | 'rollback';
  revision: number;
  policy: ApplyPolicy;
  onFailure?: FailurePolicy;
  maxHistory: number;
  ownership?: Ownership;
  /** The revision whose objects are live, which client-side patches are computed from. */
  baseline?: number;
  clientSide: boolean;
  /** It answers a request for a forced upgrade. */
  forced?: boolean;
  /** Objects that did not exist before, kept only for `cleanupOnFail`. */
  added: ObjectRef[];
}

export interface UninstallRollout extends RolloutProgress {
  action: 'uninstall';
  policy: UninstallPolicy;
}

export interface TestRollout extends RolloutProgress {
  action: 'test';
  revision: number;
  policy: TestPolicy;
  /** That of the install or upgrade under test. */
  onFailure: FailurePolicy;
}

/** An action in progress. It carries its policy, so it can be resumed with nothing else at hand. */
export type Rollout = ApplyRollout | UninstallRollout | TestRollout;

/** Opaque tokens with which a resource asks for a pass, a forced upgrade or fresh retries. Each acts once. */
export interface Requests {
  reconcile?: string;
  force?: string;
  reset?: string;
}

/** The last install or upgrade that was tried, or adopted. */
export interface Attempt {
  action: Extract<Action, 'install' | 'upgrade'>;
  generation?: number;
  inputs: string;
  chart: string;
  chartVersion: string;
  sourceRevision?: string;
  durationMs?: number;
  memo?: JsonObject;
}

/** All that helmq knows of a release, besides Helm's own storage. */
export interface ReleaseState {
  /** The resource that this describes. */
  resource?: { uid: string; kind: string; generation?: number };
  /** The Helm release that it has claimed. */
  target?: ReleaseTarget;
  actor?: Actor;
  hold?: 'suspended' | 'disowned';
  deleting?: boolean;
  /** What the source resolved to, under which inputs. */
  chart?: ResolvedChart & { inputs: string; refreshToken?: string; lookedAt?: number };
  attempt?: Attempt;
  /** An upgrade was asked for, whether or not anything has changed. */
  forced?: boolean;
  rollout?: Rollout;
  /** What a rollout is waiting for. */
  waitingFor?: string;
  /** The release matches its inputs. */
  inSync: boolean;
  /** Newest first. */
  revisions: Revision[];
  /** Every object that the release may have made since its last deployed revision, that one's included. */
  inventory: ObjectRef[];
  failure?: Failure;
  /** Newest first. */
  earlierFailures: Failure[];
  /** Failed attempts at the present inputs. */
  failedAttempts: { install: number; upgrade: number };
  /** Passes in a row that ended Transient or Blocked. */
  setbacks: number;
  /** The `deadLetteredAt` of the last dead letter that the queue accepted. */
  deadLetterSent?: string;
  /** A person has been told of the failure, and is owed word of the recovery. */
  alerted?: boolean;
  /** What the last drift check found, where one is asked for. */
  drift?: { changes: string[]; repaired: boolean };
  /** From the dialect, about the resource. */
  notes: string[];
  /** From the last rollout, about its objects. */
  warnings: string[];
  /** The chart's NOTES.txt, with secrets masked. */
  chartNotes?: string;
  handled: Requests;
}

export function emptyState(): ReleaseState {
  return {
    inSync: false,
    revisions: [],
    inventory: [],
    earlierFailures: [],
    failedAttempts: { install: 0, upgrade: 0 },
    setbacks: 0,
    notes: [],
    warnings: [],
    handled: {},
  };
}

export function isApplying(rollout: Rollout): rollout is ApplyRollout {
  return rollout.action !== 'uninstall' && rollout.action !== 'test';
}
