// What the commands and the page share in giving an order: who asks, and the carrying out of a plan.
import pMap from 'p-map';
import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, ignoring, wasRefused } from '../kube/error.ts';
import { createEvent } from '../kube/events.ts';
import type { ReleaseRecord } from '../records/record.ts';
import type { RecordStore } from '../records/store.ts';
import { apiVersionOf } from '../release/object.ts';
import { describeOrder, type Order } from '../release/orders.ts';
import { timestamp } from '../util/duration.ts';
import { oneLine, plainText } from '../util/text.ts';

/** What an order comes to for one release. Planning writes nothing, so a dry run shows just this. */
export interface Step {
  found: ReleaseRecord;
  /** Follows the release's name: `paused`, `is not paused`. */
  outcome: string;
  /** Set if the order cannot be carried out for this release. */
  isRefused?: boolean;
  /** Its write got no answer, and may have been carried out. */
  isInDoubt?: boolean;
  /** The Event's reason, and the start of its message. Unset if nothing changes. */
  event?: { reason: string; text: string };
  /** For the record. */
  annotations?: Parameters<RecordStore['annotate']>[1];
}

export interface Done extends Step {
  /** Why the Event could not be left. The order stands all the same. */
  eventFault?: string;
}

export const writesAtOnce = 8;
// A reason goes into annotations, statuses and Events.
const maxReasonLength = 300;

const reviews = {
  group: 'authentication.k8s.io',
  version: 'v1',
  plural: 'selfsubjectreviews',
  kind: 'SelfSubjectReview',
  namespaced: false,
};

/** An order given now, by the user that the API server takes the client for. */
export async function newOrder(kube: KubeClient, reason?: string): Promise<Order> {
  if (reason && reason.length > maxReasonLength)
    throw new Error(`a reason may have at most ${maxReasonLength} characters`);
  const review = { apiVersion: apiVersionOf(reviews), kind: reviews.kind };
  // Kubernetes before 1.28 cannot say.
  const answer = await kube
    .create<{ status?: { userInfo?: { username?: string } } }>({ type: reviews }, review)
    .catch(ignoring(403, 404));
  const by = answer?.status?.userInfo?.username ?? 'an unknown user';
  return { by, at: timestamp(), reason: plainText(oneLine(reason ?? '')).trim() || undefined };
}

export function refusal(found: ReleaseRecord, outcome: string): Step {
  return { found, outcome, isRefused: true };
}

/** Every order is written before the first Event, and one release that fails stops no other. */
export async function carryOut(records: RecordStore, steps: Step[], order: Order): Promise<Done[]> {
  const write = async (step: Step): Promise<Step> => {
    try {
      if (step.annotations) await records.annotate(step.found.record.key, step.annotations);
      return step;
    } catch (error) {
      if (hasCode(error, 404)) return { found: step.found, outcome: 'was deleted meanwhile' };
      const isInDoubt = !wasRefused(error);
      const outcome = `${isInDoubt ? 'may or may not have been changed' : 'is unchanged'}: ${messageOf(error)}`;
      return { ...refusal(step.found, outcome), isInDoubt };
    }
  };
  const tell = async (step: Step): Promise<Done> => {
    const eventFault = await leaveEvent(records.kube, step, order).catch(messageOf);
    return eventFault ? { ...step, eventFault } : step;
  };
  return pMap(await pMap(steps, write, { concurrency: writesAtOnce }), tell, { concurrency: writesAtOnce });
}

async function leaveEvent(kube: KubeClient, { found, event }: Step, order: Order): Promise<undefined> {
  const { key, state } = found.record;
  if (!event || !state.resource) return;
  const { kind, uid } = state.resource;
  const type = await kube.typeInGroup(key.type.slice(key.type.indexOf('.') + 1), kind);
  if (!type) return;
  const resource = { apiVersion: apiVersionOf(type), kind, namespace: key.namespace || undefined, name: key.name, uid };
  await createEvent(kube, resource, {
    type: 'Normal',
    reason: event.reason,
    message: `${event.text} ${describeOrder(order)}`,
  });
}
