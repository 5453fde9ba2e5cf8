import type { Action, Failure, RolloutStep } from '../failures/failure.ts';
import type { ResolvedChart } from './chart.ts';
import type { Drift } from './drift.ts';
import type { Health } from './health.ts';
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
import type { Hold, Pause, RetryOrder, Rollback } from './orders.ts';
import type { InputPrint, Trigger } from './triggers.ts';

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
  readonly started_at: string;
  readonly completed_at?: string;
  readonly phase: 'Running' | 'Succeeded' | 'Failed';
}

/** A Helm revision that helmq wrote or adopted. */
export interface Revision {
  readonly number: number;
  /** Of its Secret. */
  readonly uid?: string;
  readonly status: RevisionStatus;
  readonly action: 'install' | 'upgrade' | 'rollback';
  /** The chart, values and post-rendering that it was made from. Unknown for another writer's revision. */
  readonly digest?: string;
  /** The resource UID that `digest` was computed with, if the resource has since been restored under a new one. */
  readonly digestUid?: string;
  /** An install that went over a release or objects that were already there. Its failure never uninstalls them. */
  readonly wasLive?: boolean;
  readonly chartName: string;
  readonly chartVersion: string;
  readonly appVersion?: string;
  readonly sourceRevision?: string;
  /** Absent for another writer's revision, and for those of older versions of helmq. */
  readonly triggers?: Trigger[];
  readonly hold?: Hold;
  readonly firstDeployed: string;
  readonly lastDeployed: string;
  readonly deleted?: string;
  readonly tests?: { passed: boolean; message?: string; runs: Record<string, HookRun> };
  readonly memo?: JsonObject;
  /** What the dialect made of the stored revision when it was last read or written. */
  readonly observed?: JsonObject;
}

export interface HookProgress {
  readonly event: string;
  /** Among the hooks of the event. Those before it have succeeded. */
  readonly index: number;
  /** `creating` is saved once any older object is gone, so whatever is found under the name afterwards is this run. */
  readonly phase: 'clearing' | 'creating' | 'running' | 'tidying';
  readonly since: string;
  /** Of the Jobs and Pods that were created, by identity. */
  readonly uids?: Record<string, string>;
}

interface RolloutProgress {
  readonly id: string;
  /** Absent when an uninstall finds no stored release. */
  readonly revision?: number;
  readonly step: RolloutStep;
  readonly startedAt: string;
  /** Timeouts count from here, from `hook.since` and from `failingSince`. Time that helmq is away moves all three on. */
  readonly stepStartedAt: string;
  /** Since when the step has met only errors. */
  readonly failingSince?: string;
  /** When helmq meant to look at the rollout again. If it comes much later, it has been away. */
  readonly expectedAt?: string;
  /** It runs as the remedy for the present failure. */
  readonly isRemedy?: boolean;
  /** How many objects the apply step has got through. */
  readonly cursor?: number;
  /** The positions of those among them that the server refused, which are sent again. */
  readonly refused?: number[];
  readonly hook?: HookProgress;
  /** By the hook's position in the release. */
  readonly hookRuns: Record<number, HookRun>;
  /** Set with the `abort` step: why the revision will be marked failed. */
  readonly abortReason?: string;
}

export interface ApplyRollout extends RolloutProgress {
  readonly action: 'install' | 'upgrade' | 'rollback';
  readonly revision: number;
  readonly policy: ApplyPolicy;
  readonly onFailure?: FailurePolicy;
  readonly maxHistory: number;
  readonly ownership?: Ownership;
  /** The revision whose objects are live, which client-side patches are computed from. */
  readonly baseline?: number;
  readonly clientSide: boolean;
  /** It is the rollback that a person asked for. */
  readonly isOrdered?: boolean;
  /** It answers a request for a forced upgrade. */
  readonly forced?: boolean;
  /** Objects that did not exist before, kept only for `cleanupOnFail`. */
  readonly added: ObjectRef[];
  /** The objects of the chart's `crds/`, which are never pruned. If they are unknown, no CRD is pruned. */
  readonly crds?: ObjectRef[];
}

export interface UninstallRollout extends RolloutProgress {
  readonly action: 'uninstall';
  readonly policy: UninstallPolicy;
  /** The UID of the newest revision at the start, or empty if there was none. Another one there ends the uninstall. */
  readonly newestUid?: string;
  /** The version of the resource that asked for it, by a new release name, namespace or chart name. */
  readonly askedBy?: { inputs: string; generation?: number };
}

export interface TestRollout extends RolloutProgress {
  readonly action: 'test';
  readonly revision: number;
  readonly policy: TestPolicy;
  /** That of the install or upgrade under test. */
  readonly onFailure: FailurePolicy;
}

/** An action in progress. It carries its policy, so it can be resumed with nothing else at hand. */
export type Rollout = ApplyRollout | UninstallRollout | TestRollout;

/** Opaque tokens with which a resource asks for a pass, a forced upgrade or fresh retries. Each acts once. */
export interface Requests {
  readonly reconcile?: string;
  readonly force?: string;
  readonly reset?: string;
}

/** The last install or upgrade that was tried, or adopted. */
export interface Attempt {
  readonly action: Extract<Action, 'install' | 'upgrade'>;
  readonly generation?: number;
  readonly inputs: string;
  readonly chart: string;
  readonly chartVersion: string;
  readonly sourceRevision?: string;
  readonly durationMs?: number;
  readonly memo?: JsonObject;
}

/** Someone else has upgraded, rolled back or uninstalled the release since helmq last wrote it. */
export interface OtherWriter {
  /** Identifies what they left as the newest revision. */
  readonly revision: string;
  readonly noticedAt: string;
  /** The inputs that they overrode. helmq leaves their revision alone for as long as these hold. */
  readonly overrode?: { inputs: string; chart?: string };
}

/** Values that have changed outside the resource, and are left to settle before they are rolled out. */
export interface DelayedValues {
  readonly inputs: string;
  /** When the first and the latest change were seen. */
  readonly firstAt: string;
  readonly lastAt: string;
}

/** All that helmq knows of a release, besides Helm's own storage. Only `apply` makes a new one. */
export interface ReleaseState {
  /** The resource that this describes. */
  readonly resource?: { uid: string; kind: string; generation?: number };
  /** The Helm release that it has claimed. */
  readonly target?: ReleaseTarget;
  readonly actor?: Actor;
  /**
   * Set if this resource installed or adopted that release, and false if the release is someone else's. Helm keeps
   * `firstDeployed` through upgrades and rollbacks, so it tells this release from a later one of the same name.
   */
  readonly owned?: false | { firstDeployed: string };
  readonly otherWriter?: OtherWriter;
  /** Since when helmq has had a revision that it did not see through itself, and whose objects it has not yet found. */
  readonly unverifiedSince?: string;
  readonly hold?: 'suspended' | 'disowned';
  /** The pause that the last pass met, and what that kept it from doing. */
  readonly paused?: { pause: Pause; waiting?: string };
  readonly rollback?: Rollback;
  /** Who asked for the next attempt. */
  readonly retried?: RetryOrder;
  /** Of the inputs as they were last rolled out, or found to change nothing. */
  readonly print?: InputPrint;
  readonly deleting?: boolean;
  readonly deletingSince?: string;
  /** What the source resolved to, under which inputs. */
  readonly chart?: ResolvedChart & { inputs: string; refreshToken?: string; lookedAt?: number };
  readonly attempt?: Attempt;
  /** An upgrade was asked for, whether or not anything has changed. */
  readonly forced?: boolean;
  readonly rollout?: Rollout;
  /** What a rollout or a deletion is waiting for. */
  readonly waitingFor?: string;
  readonly delayed?: DelayedValues;
  /** The release matches its inputs, or did until the change that is `delayed`. */
  readonly inSync: boolean;
  /** Newest first. */
  readonly revisions: Revision[];
  /** Every object that the release may have made since its last deployed revision, that one's included. */
  readonly inventory: ObjectRef[];
  readonly failure?: Failure;
  /** Newest first. */
  readonly earlierFailures: Failure[];
  /** Failed attempts at the present inputs. */
  readonly failedAttempts: { install: number; upgrade: number };
  /** Passes in a row that ended Transient or Blocked. */
  readonly setbacks: number;
  /** The `deadLetteredAt` of the last dead letter that the queue accepted. */
  readonly deadLetterSent?: string;
  /** A person has been told of the failure, and is owed word of the recovery. */
  readonly alerted?: boolean;
  /** What the last drift check found, where one is asked for. */
  readonly drift?: Drift;
  /** How the objects were doing at the last look. Unset while none is installed. */
  readonly health?: Health;
  /** From the dialect, about the resource. */
  readonly notes: string[];
  /** From the last rollout, about its objects. */
  readonly warnings: string[];
  /** The chart's NOTES.txt, with secrets masked. */
  readonly chartNotes?: string;
  readonly handled: Requests;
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

export function isPending(status: RevisionStatus): boolean {
  return status.startsWith('pending-');
}
