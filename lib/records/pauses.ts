// Pauses of a namespace or of the whole cluster. One ConfigMap holds them all.
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Address } from '../kube/client.ts';
import type { Connection } from '../kube/connection.ts';
import { hasCode, ignoring } from '../kube/error.ts';
import { configMaps } from '../kube/types.ts';
import type { KubeObject } from '../release/object.ts';
import type { Pause } from '../release/orders.ts';
import { parsedAs } from '../util/parse.ts';
import { reusedFor } from '../util/reuse.ts';
import { RecordStore } from './store.ts';

export type Scope = Pick<Pause, 'scope' | 'namespace'>;

export interface StoredPauses {
  pauses: Pause[];
  /** Of the ConfigMap, if there is one. */
  version?: string;
}

export const orderSchema = z.object({ by: z.string(), at: z.string(), reason: z.string().optional() });
const time = z.iso.datetime({ offset: true }).optional();
const pauseSchema = orderSchema.extend({ until: time, liftedUntil: time });

const namespacePrefix = 'namespace.';
// Workers take the answer "there is no pause" on trust for this long, which spares each pass a request.
const trustedMs = 1000;

export function pausesAddress({ namespace }: RecordStore): Address {
  return { type: configMaps, namespace, name: 'pauses' };
}

export function pauseId({ scope, at }: Pause): string {
  return `${scope} ${at}`;
}

export function hasEnded({ until }: Pause, now: number): boolean {
  return until !== undefined && Date.parse(until) <= now;
}

export function isInForce(pause: Pause, now: number): boolean {
  return !hasEnded(pause, now) && !(Date.parse(pause.liftedUntil ?? '') > now);
}

/** One that cannot be read still pauses. */
export function parsePause(text: string, scope: Scope): Pause {
  return {
    ...(parsedAs(pauseSchema, text) ?? { by: 'someone', at: '', reason: 'its entry cannot be read' }),
    ...scope,
  };
}

export function formatPause({ scope, namespace, ...order }: Pause): string {
  return JSON.stringify(order);
}

/** Those that have ended by time are among them. */
export async function readPauses(store: RecordStore): Promise<Pause[]> {
  return (await readStored(store)).pauses;
}

async function readStored(store: RecordStore): Promise<StoredPauses> {
  const found = await store.kube.get<KubeObject & { data?: Record<string, string> }>(pausesAddress(store));
  const pauses = Object.entries(found?.data ?? {}).flatMap(([key, text]) => {
    if (key === 'cluster') return parsePause(text, { scope: 'cluster' });
    const namespace = key.slice(namespacePrefix.length);
    return key.startsWith(namespacePrefix) ? parsePause(text, { scope: 'namespace', namespace }) : [];
  });
  return { pauses, version: found?.metadata.resourceVersion };
}

const recentReads = new WeakMap<Connection, () => Promise<StoredPauses>>();

/** For a worker. A pause is read afresh, so that its end is seen at once. */
export async function readPausesForPass(store: RecordStore): Promise<StoredPauses> {
  const { kube, namespace } = store;
  // The answer is shared by passes, so no one pass's signal may cut it short.
  const shared = new RecordStore(kube.scoped({ signal: undefined }), namespace);
  const read = recentReads.get(kube.connection) ?? reusedFor(trustedMs, () => readStored(shared));
  recentReads.set(kube.connection, read);
  const recent = await read();
  return recent.pauses.every((pause) => hasEnded(pause, Date.now())) ? recent : readStored(store);
}

/** Resolves once every pass that starts will see it. */
export async function writePause(store: RecordStore, pause: Pause): Promise<void> {
  const address = pausesAddress(store);
  const data = { [keyOf(pause)]: formatPause(pause) };
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: address.name }, data };
  await store.kube.create(address, object).catch((error: unknown) => {
    if (!hasCode(error, 409)) throw error;
    return store.kube.patch(address, 'merge', { data });
  });
  await sleep(trustedMs);
}

export async function removePauses(store: RecordStore, scopes: Scope[]): Promise<void> {
  const data = Object.fromEntries(scopes.map((scope) => [keyOf(scope), null]));
  await store.kube.patch(pausesAddress(store), 'merge', { data }).catch(ignoring(404));
}

function keyOf({ scope, namespace }: Scope): string {
  return scope === 'cluster' ? scope : `${namespacePrefix}${namespace}`;
}
