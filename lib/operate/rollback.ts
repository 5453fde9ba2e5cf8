import { messageOf } from '../failures/failure.ts';
import { storeOf } from '../inspect/history/stored.ts';
import { isUnserved, unservedMessage } from '../inspect/unserved.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import type { Heartbeat } from '../records/heartbeat.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { isHeldBack, type Order, type RollbackOrder } from '../release/orders.ts';
import { rollbackTarget } from '../release/rollback-target.ts';
import { refusal, type Step } from './order.ts';
import { ordersFor } from '../records/orders.ts';

export interface RollbackStep extends Step {
  /** The revision that it goes back to. */
  to?: number;
}

/** Chooses the revision, unless `asked` names one. It reads Helm's history, and writes nothing. */
export async function planRollback(
  kube: KubeClient,
  found: ReleaseRecord,
  order: Order,
  asked?: number,
  heartbeat?: Heartbeat,
): Promise<RollbackStep> {
  const { state } = found.record;
  if (isUnserved(found, heartbeat)) return refusal(found, `is Unserved: ${unservedMessage(found)}`);
  if (state.hold === 'disowned' || state.deleting)
    return refusal(found, `cannot be rolled back: it is ${state.hold ?? 'being deleted'}`);
  try {
    // Whoever may not read Helm's storage can still choose among the revisions in the record.
    const history = (await storeOf(kube, found).history().catch(ignoring(403))) ?? state.revisions.toReversed();
    const to = rollbackTarget(state, history, asked);
    if (isHeldBack(state) && state.rollback?.order.to === to && !state.rollback.fault) {
      return { found, outcome: `holds at revision ${to} already: name a revision to go to another` };
    }
    const newest = history.at(-1);
    const stays = newest?.number === to && newest.status === 'deployed';
    return {
      ...{ found, to, outcome: stays ? `held at revision ${to}, which is deployed` : `rolled back to revision ${to}` },
      event: { reason: 'RollbackRequested', text: `A rollback to revision ${to} was asked for` },
      annotations: { rollback: JSON.stringify({ ...order, to } satisfies RollbackOrder) },
    };
  } catch (error) {
    return refusal(found, `cannot be rolled back: ${messageOf(error)}`);
  }
}

/** How an order has ended. Undefined while it has not. */
export function rollbackResult(
  { metadata, record }: ReleaseRecord,
  { at }: Order,
): { revision?: number; fault?: string } | undefined {
  const { rollback, rollout } = record.state;
  if (record.lock) return undefined;
  if (rollback?.order.at === at) {
    const isUnderWay =
      rollback.phase === 'asked' || (rollout?.action === 'rollback' && rollout.revision === rollback.revision);
    return isUnderWay ? undefined : rollback;
  }
  const standing = ordersFor(metadata, record.key, [], Date.now()).rollback;
  if (standing?.at === at) return undefined;
  return {
    fault: standing ? `${standing.by} has asked for another rollback since` : 'helmq resume withdrew the order',
  };
}
