import type { Address } from '../kube/client.ts';
import { digestOf } from '../util/json.ts';
import { type ObjectMeta, typeName } from '../release/object.ts';
import type { Poll } from '../release/polls.ts';
import type { Followed } from './followed.ts';

export const annotations = {
  /** Written by workers: the `Published` facts, as JSON. */
  published: 'helmq.dev/published',
  /** Written by `helmq retry` and `dlq redrive`: a token that asks for a fresh attempt. */
  retry: 'helmq.dev/retry',
  /** Written with it: who asked, and whether with `--force`. */
  retriedBy: 'helmq.dev/retried-by',
  /** Written by `helmq pause`, and removed by `helmq resume`. */
  pause: 'helmq.dev/pause',
  /** Written by `helmq resume`, for a release whose namespace or cluster stays paused. */
  exempt: 'helmq.dev/exempt',
  /** Written by `helmq rollback`, and removed by `helmq resume`. */
  rollback: 'helmq.dev/rollback',
  /** Written by `helmq dlq purge`: the time of the dead letter that was dismissed. */
  purged: 'helmq.dev/purged',
};

/** The `resourceVersion` at which a pass saw each object that it depends on; null for one that was missing. */
export type References = Record<string, string | null>;

/** What a record says in its metadata, which is all that the watcher reads. */
export interface Published {
  key: string;
  /** The fingerprint of the resource at the last finished pass. */
  seen?: string;
  references?: References;
  /** When the watcher should enqueue the release, in epoch milliseconds. While locked, the end of the lease. */
  wakeAt?: number;
  locked?: boolean;
  /** The last retry token that was acted on. */
  retried?: string;
  /** A digest of the orders that the last finished pass saw, if there were any. */
  orders?: string;
  /** A person has been told that the release is failing. */
  failing?: boolean;
  /** Absent only in what older versions of helmq wrote. */
  objects?: Followed;
  poll?: Poll;
}

/** In a reference, stands for every object of a kind in one namespace, or of a kind that has none. */
export const anyName = '*';

export function referenceId({ type, namespace, name }: Address): string {
  return `${typeName(type)}/${(type.namespaced && namespace) || ''}/${name}`;
}

export function publishedIn(metadata: ObjectMeta): Published | undefined {
  try {
    return JSON.parse(metadata.annotations?.[annotations.published] ?? '') as Published;
  } catch {
    return undefined;
  }
}

/** The retry token that no worker has acted on yet. */
export function pendingRetry(metadata: ObjectMeta, published = publishedIn(metadata)): string | undefined {
  const token = metadata.annotations?.[annotations.retry];
  return token === published?.retried ? undefined : token;
}

export function digestOfOrders(metadata: ObjectMeta): string | undefined {
  const orders = [annotations.pause, annotations.exempt, annotations.rollback].map(
    (name) => metadata.annotations?.[name],
  );
  return orders.some((text) => text !== undefined) ? digestOf(orders, 12) : undefined;
}

/** Set while a command has asked for something that no worker has looked at. It differs for each such request. */
export function pendingRequest(metadata: ObjectMeta, published = publishedIn(metadata)): string | undefined {
  const orders = digestOfOrders(metadata);
  const retry = pendingRetry(metadata, published);
  return orders === published?.orders ? retry : `${retry ?? ''} orders ${orders}`;
}

/** Changes with anything that a person can do to a resource, and with nothing that helmq writes on it. */
export function fingerprintOf(metadata: ObjectMeta | undefined, isManaged: boolean): string {
  if (!metadata) return 'gone';
  const { uid, generation, deletionTimestamp, labels, annotations } = metadata;
  return digestOf([uid, generation, deletionTimestamp, labels, annotations, isManaged], 16);
}

/** Whether an object has moved on since a pass saw it. An older version is only a view that lags. */
export function hasChanged(seen: string | null, current: string | undefined): boolean {
  if (seen === null || current === undefined) return (seen === null) !== (current === undefined);
  return Number(current) > Number(seen);
}
