// The shapes of `-o json`. They are a promise to scripts: add fields, and never rename or remove one.
import { ordersFor } from '../records/orders.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { describeHold, describePause, isHeldBack, type Order, type Pause } from '../release/orders.ts';
import type { ReleaseState } from '../release/state.ts';
import type { Trigger } from '../release/triggers.ts';

interface OrderView {
  by: string;
  at: string;
  reason: string | null;
}

export interface PauseView extends OrderView {
  scope: Pause['scope'];
  until: string | null;
  /** What helmq would do if the release were not paused. */
  waiting: string | null;
  message: string;
}

export interface RollbackView extends OrderView {
  to: number;
  /** The revision that the rollback stored, or that was deployed already. */
  revision: number | null;
  /** Why it failed. */
  fault: string | null;
  message: string;
}

export interface TriggerView {
  type: Trigger['type'];
  text: string;
  object: string | null;
  fields: string[];
  manager: string | null;
  by: string | null;
}

export function pauseView({ metadata, record: { key, state } }: ReleaseRecord, pauses?: Pause[]): PauseView | null {
  const met = state.paused && state.paused.pause.scope !== 'release' ? [state.paused.pause] : [];
  const { pause } = ordersFor(metadata, key, pauses ?? met, Date.now());
  if (!pause || state.hold === 'disowned') return null;
  const { scope, until = null } = pause;
  const waiting = state.paused?.waiting;
  return { scope, ...orderView(pause), until, waiting: waiting ?? null, message: describePause(pause, waiting) };
}

export function rollbackView(state: ReleaseState): RollbackView | null {
  if (!state.rollback || !isHeldBack(state)) return null;
  const { order, revision = null, fault = null } = state.rollback;
  return { to: order.to, revision, ...orderView(order), fault, message: describeHold(state.rollback) };
}

export function triggerView({ type, text, object, fields = [], manager, by }: Trigger): TriggerView {
  return { type, text, object: object ?? null, fields, manager: manager ?? null, by: by ?? null };
}

function orderView({ by, at, reason }: Order): OrderView {
  return { by, at, reason: reason ?? null };
}
