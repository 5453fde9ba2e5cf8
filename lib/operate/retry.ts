import { pauseView } from '../inspect/order-views.ts';
import { isUnserved, unservedMessage } from '../inspect/unserved.ts';
import type { Heartbeat } from '../records/heartbeat.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { isHeldBack, type Pause, type RetryOrder } from '../release/orders.ts';
import { refusal, type Step } from './order.ts';

/** Gives a release fresh retries, and with `force` a new revision even if nothing has changed. */
export function planRetry(found: ReleaseRecord, order: RetryOrder, heartbeat?: Heartbeat, pauses?: Pause[]): Step {
  const { state } = found.record;
  if (isUnserved(found, heartbeat)) return refusal(found, `is Unserved: ${unservedMessage(found)}`);
  if (state.hold) return refusal(found, `is ${state.hold}, so helmq will not try it`);
  if (isHeldBack(state)) return refusal(found, 'holds after a rollback, so helmq will not try it: run helmq resume');
  return {
    found,
    outcome: `will be ${order.force ? 'applied' : 'tried'} again${pauseView(found, pauses) ? ' once its pause ends' : ''}`,
    event: { reason: 'RetryRequested', text: `${order.force ? 'A forced upgrade' : 'A retry'} was asked for` },
    annotations: { retry: order.at, retriedBy: JSON.stringify(order) },
  };
}
