import type { ObjectRef } from '../release/object.ts';

export type FailureKind = 'Permanent' | 'Unhealthy' | 'Blocked' | 'Transient' | 'Crash';

export type Action = 'install' | 'upgrade' | 'rollback' | 'uninstall' | 'test';

/** The steps that follow the storing of a revision, and can be resumed. */
export type RolloutStep =
  'pre-hooks' | 'apply' | 'prune' | 'delete' | 'wait' | 'post-hooks' | 'test' | 'finish' | 'abort';

export type Step =
  | 'spec'
  | 'values'
  | 'access'
  | 'dependencies'
  | 'claim'
  | 'source'
  | 'history'
  | 'crds'
  | 'render'
  | 'preflight'
  | 'store'
  | 'drift'
  | RolloutStep;

export interface Remedy {
  action: 'rollback' | 'uninstall';
  outcome: 'pending' | 'succeeded' | 'failed';
  message?: string;
  at: string;
}

/** An error as the state machine sees it: placed at its step, masked and bounded. */
export interface Fault {
  kind: FailureKind;
  step: Step;
  /** In Helm's or the server's own words, with secrets masked. Nothing that follows rewrites it. */
  cause: string;
  object?: ObjectRef;
  trait?: FaultTrait;
}

/**
 * `outage`: the API server was unreachable or overloaded, which never fails a revision.
 * `refused`: the server answered no, so the request is known to have changed nothing.
 * `costly`: trying again costs much and seldom helps, as with a render that passed its limit.
 * `busy`: another worker is on a slow download that this one needs, so there is nothing to do but come back.
 */
export type FaultTrait = 'outage' | 'refused' | 'costly' | 'busy';

/** When a failure that changed nothing is tried again, since the cluster may have changed. */
export interface Recheck {
  /** Tries in a row that have failed. */
  count: number;
  /** An event can bring the next try forward to this time, and no further. */
  notBefore: string;
  dueAt: string;
}

export interface Failure extends Omit<Fault, 'trait'> {
  action?: Action;
  /** What to change. */
  hint?: string;
  /** What helmq will do next, or what frees the release. People see it as the end of the hint. */
  next?: string;
  /** The revision that failed, if one was stored. */
  revision?: number;
  remedy?: Remedy;
  /** Digests of what was tried. When either changes, the failure no longer stands. */
  inputs: string;
  chart?: string;
  count: number;
  firstAt: string;
  lastAt: string;
  /** The resource's own retries are spent, or do not apply. Only a recheck, new inputs or a person can end it. */
  final: boolean;
  recheck?: Recheck;
  retryAt?: string;
  deadLetteredAt?: string;
}

interface ReleaseErrorDetails {
  /** Defaults to the step that was running. */
  step?: Step;
  object?: ObjectRef;
  trait?: FaultTrait;
}

/** A failure of one release, with a message fit for its status. */
export class ReleaseError extends Error {
  readonly kind: FailureKind;
  readonly step?: Step;
  readonly object?: ObjectRef;
  readonly trait?: FaultTrait;

  constructor(kind: FailureKind, message: string, details: ReleaseErrorDetails = {}) {
    super(message);
    this.kind = kind;
    this.step = details.step;
    this.object = details.object;
    this.trait = details.trait;
  }
}

/** This worker no longer holds the release's lock. It is no failure of the release, and must end the pass at once. */
export class LockLost extends Error {}

/** A mistake in helmq's own code, as opposed to trouble with the cluster or a chart. */
export function isOwnBug(error: unknown): error is Error {
  return error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError;
}

/** What to change, then what happens next. */
export function fullHint({ hint, next }: Pick<Failure, 'hint' | 'next'>): string | undefined {
  return [hint, next].filter(Boolean).join('; ') || undefined;
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
