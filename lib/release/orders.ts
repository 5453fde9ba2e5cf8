// What people ask of helmq by its commands. Orders lie in helmq's own namespace, so Git does not undo them.
import type { ReleaseState } from './state.ts';

export interface Order {
  /** The user, as the API server knows them. */
  by: string;
  at: string;
  reason?: string;
}

export interface Pause extends Order {
  /** A namespace's or the cluster's also covers resources that are made later. */
  scope: 'release' | 'namespace' | 'cluster';
  namespace?: string;
  until?: string;
  /** It is not in force before this time. */
  liftedUntil?: string;
}

export interface RollbackOrder extends Order {
  to: number;
}

export interface RetryOrder extends Order {
  /** Apply the release again, even if nothing has changed. */
  force?: boolean;
}

/** The orders that stand for one release. */
export interface Orders {
  pause?: Pause;
  rollback?: RollbackOrder;
  /** Who asked for the retry that no pass has answered. */
  retry?: RetryOrder;
}

/** How far the last order to roll back has got. It is kept after its end, so that an order acts once. */
export interface Rollback {
  readonly order: RollbackOrder;
  readonly phase: 'asked' | 'holding' | 'over';
  /** The revision that it stored, or that was deployed already. Unset if it was refused. */
  readonly revision?: number;
  /** Why it was refused, or failed. */
  readonly fault?: string;
  readonly against?: HeldInputs;
  /** It was found on the revision after the record was lost, and the record lacks the order still. */
  readonly isRecovered?: boolean;
}

/** Digests of the inputs that a release is held against, made with the resource's `uid`. */
export interface HeldInputs {
  inputs: string;
  /** Unknown until their chart is. */
  content?: string;
  uid: string;
}

/** What the revision of a person's rollback keeps, so that its hold outlasts the record. */
export type Hold = Pick<Rollback, 'order' | 'against'>;

export function isHeldBack({ rollback }: ReleaseState): boolean {
  return rollback?.phase === 'holding';
}

/** `by ada (bad certificate)` */
export function describeOrder({ by, reason }: Order): string {
  return `by ${by}${reason ? ` (${reason})` : ''}`;
}

export function describeScope({ scope, namespace }: Pause): string {
  return { release: 'this release', namespace: `the namespace ${namespace}`, cluster: 'the whole cluster' }[scope];
}

export function describePause(pause: Pause, waiting?: string): string {
  const scope = pause.scope === 'release' ? '' : ` with ${describeScope(pause)}`;
  const until = pause.until ? ` until ${pause.until}` : '';
  return `Paused${scope} ${describeOrder(pause)}${until}${waiting ? `. Behind it waits ${waiting}` : ''}`;
}

export function describeHold({ order, fault }: Rollback): string {
  const rollback = `to revision ${order.to} ${describeOrder(order)}`;
  const outcome = fault ? `The rollback ${rollback} failed: ${fault}` : `Rolled back ${rollback}`;
  return `${outcome}. It holds until its inputs change or you run helmq resume`;
}
