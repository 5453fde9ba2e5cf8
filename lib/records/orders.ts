// The orders for one release are annotations on its record, so a command needs no lock and the watcher sees them.
import * as z from 'zod';
import type { ReleaseKey } from '../release/key.ts';
import type { ObjectMeta } from '../release/object.ts';
import type { Orders, Pause } from '../release/orders.ts';
import { parsedAs } from '../util/parse.ts';
import { isInForce, orderSchema, parsePause, pauseId } from './pauses.ts';
import { annotations, pendingRetry } from './published.ts';

/** Lets one release out of pauses of its namespace or the cluster. A later pause covers it again. */
export interface Exemption {
  pauses: string[];
  until?: string;
}

const exemptionSchema = z.object({ pauses: z.array(z.string()), until: z.string().optional() });
const rollbackSchema = orderSchema.extend({ to: z.number() });
const retrySchema = orderSchema.extend({ force: z.boolean().optional() });

/** `wide` are the pauses of namespaces and of the cluster. */
export function ordersFor(metadata: ObjectMeta, key: ReleaseKey, wide: Pause[], now: number): Orders {
  const retry = parsedAs(retrySchema, metadata.annotations?.[annotations.retriedBy]);
  const endOf = ({ until }: Pause): number => (until ? Date.parse(until) : Number.MAX_VALUE);
  return {
    // The one that lasts longest says when the release is free.
    pause: pausesOn(metadata, key, wide, now).toSorted((a, b) => endOf(b) - endOf(a))[0],
    rollback: parsedAs(rollbackSchema, metadata.annotations?.[annotations.rollback]),
    retry: retry?.at === pendingRetry(metadata) ? retry : undefined,
  };
}

/** Every pause that is in force for a release, its own first. */
export function pausesOn(metadata: ObjectMeta, key: ReleaseKey, wide: Pause[], now: number): Pause[] {
  const { pauses = [], until } = parsedAs(exemptionSchema, metadata.annotations?.[annotations.exempt]) ?? {};
  const exempt = until && Date.parse(until) <= now ? [] : pauses;
  const others = widePausesOver(key, wide).filter((pause) => !exempt.includes(pauseId(pause)));
  return [ownPause(metadata) ?? [], others].flat().filter((pause) => isInForce(pause, now));
}

export function widePausesOver({ namespace }: ReleaseKey, wide: Pause[]): Pause[] {
  return wide.filter((pause) => pause.scope === 'cluster' || pause.namespace === namespace);
}

export function ownPause(metadata: ObjectMeta): Pause | undefined {
  const text = metadata.annotations?.[annotations.pause];
  return text === undefined ? undefined : parsePause(text, { scope: 'release' });
}
