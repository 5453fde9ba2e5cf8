// What the Releases function, which cannot reach a cluster, asks of a worker.
import type { DeclaredRelease } from '../dialects/declared.ts';

/** The release, and its resource, which has the same name and namespace. */
export interface Target {
  namespace: string;
  name: string;
}

/** A resource of a CloudFormation stack. */
export interface Declarer {
  stack: string;
  logicalId: string;
  physicalId: string;
}

/** One request from CloudFormation, and where its stack stands. */
export interface StackRequest extends Declarer {
  /** The same each time that the request is delivered. */
  id: string;
  isRollingBack: boolean;
  /** When a deployment of the stack last went through. */
  completedAt?: string;
  /** It is about a resource whose Create failed. */
  wasNeverCreated?: boolean;
}

export type Awaited = { until: 'ready' } | { until: 'gone'; uid?: string };

export type ReleaseStep = { cluster?: string; target: Target } & (
  | { do: 'declare'; request: StackRequest; release: DeclaredRelease; movedFrom?: Target }
  | { do: 'withdraw'; request: StackRequest }
  | { do: 'look'; awaited: Awaited }
);

/** `stalled`: something is in the way that may yet clear, such as an outage or a missing Secret. */
export type Progress = { message: string } & (
  { outcome: 'done' | 'failed' | 'stalled' } | { outcome: 'working'; awaited: Awaited }
);
