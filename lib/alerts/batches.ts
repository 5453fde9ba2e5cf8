import type { Outgoing } from '../records/outgoing.ts';
import { withMaskedCausesJoined } from './masked-causes.ts';

/** A message with the name of its ConfigMap. */
export type Stored = Outgoing & { name: string };

/** What goes to a receiver in one request. */
export interface Batch {
  messages: Stored[];
  /** In epoch milliseconds. */
  dueAt: number;
}

const hourMs = 3_600_000;
const keptMs = { notice: 24 * hourMs, event: hourMs };
const maxKept = 10_000;

/**
 * Takes messages oldest first, and gives batches in the order in which to send them. With a window, a notice waits that
 * long for others of its group, and never overtakes an earlier one of its own release.
 */
export function batchesOf(waiting: Stored[], windowMs: number | undefined): Batch[] {
  const batches: Batch[] = [];
  const positionsOfGroup = new Map<string, number[]>();
  const lastOfRelease = new Map<string, number>();
  for (const message of waiting) {
    const group = message.type === 'notice' && windowMs !== undefined ? message.group : message.name;
    const positions = positionsOfGroup.get(group) ?? [];
    const earliest = lastOfRelease.get(message.release) ?? 0;
    let position = positions.find((candidate) => candidate >= earliest);
    if (position === undefined) {
      position = batches.push({ messages: [], dueAt: Date.parse(message.at) + (windowMs ?? 0) }) - 1;
      positionsOfGroup.set(group, [...positions, position]);
    }
    batches[position]?.messages.push(message);
    lastOfRelease.set(message.release, position);
  }
  return batches;
}

/** The batches whose time has come. */
export function dueBatches(waiting: Stored[], windowMs: number | undefined, now: number): Batch[] {
  const [oldest] = waiting;
  if (!oldest || Date.parse(oldest.at) + (windowMs ?? 0) > now) return [];
  const batches = batchesOf(windowMs === undefined ? waiting : withMaskedCausesJoined(waiting), windowMs);
  const firstEarly = batches.findIndex(({ dueAt }) => dueAt > now);
  return firstEarly < 0 ? batches : batches.slice(0, firstEarly);
}

export function isTooOld({ type, at }: Outgoing, now: number): boolean {
  return now - Date.parse(at) > keptMs[type];
}

/** Of messages oldest first, those to give up on, so that a receiver that stays down cannot fill the cluster. */
export function givenUp(messages: Stored[], now: number): Stored[] {
  return [...Map.groupBy(messages, ({ type }) => type).values()].flatMap((ofType) =>
    ofType.filter((message, index) => index < ofType.length - maxKept || isTooOld(message, now)),
  );
}
