// What a drift check found, and the pause before an object is repaired again when someone keeps undoing that.
import type { Fault } from '../failures/failure.ts';
import type { Settings } from '../settings/settings.ts';
import { timestamp } from '../util/duration.ts';
import type { Condition } from './conditions.ts';

export interface Drift {
  readonly changes: string[];
  /** None of the changes is left. */
  readonly repaired: boolean;
  /** The objects that have been repaired lately, by identity. */
  readonly repairs?: Record<string, Repairs>;
  /** For each object that is left drifted because its repairs were undone: who does that, and what happens next. */
  readonly contested?: string[];
}

export interface Repairs {
  /** In a row, each soon undone. */
  count: number;
  /** The object is not repaired again before this. */
  notBefore: string;
}

export interface Drifted {
  identity: string;
  /** The object's name, and how it differs. */
  text: string;
  /** The field manager that wrote the difference, if that is known. */
  writer?: string;
  /** `doubted` is a Job that may have finished, although no Event says so yet. */
  outcome: 'repaired' | 'left' | 'held' | 'doubted';
}

export interface DriftFindings {
  drifted: Drifted[];
  /** Why an object could not be checked or repaired. The others were. */
  fault?: Fault;
}

const promptRepairs = 3;
const firstPauseMs = 30_000;
// A repair that lasts this long has held.
const heldMs = 5 * 60_000;
const eventLagMs = 10_000;
const changesKept = 20;
const maxRepairs = 200;

export function withDriftFindings(
  last: Drift | undefined,
  { drifted }: DriftFindings,
  isRepairing: boolean,
  { slowRetry }: Pick<Settings, 'slowRetry'>,
  now: number,
): Drift {
  const recent = Object.entries(last?.repairs ?? {}).filter(
    ([, { notBefore }]) => now < Date.parse(notBefore) + heldMs,
  );
  const repairs = new Map(recent);
  const contested = [];
  for (const { identity, outcome, text, writer } of drifted) {
    const { count = 0, notBefore } = repairs.get(identity) ?? {};
    if (outcome === 'doubted') repairs.set(identity, { count, notBefore: timestamp(now + eventLagMs) });
    if (outcome === 'repaired') {
      const excess = count + 1 - promptRepairs;
      const pauseMs = excess < 0 ? 0 : Math.min(firstPauseMs * 2 ** excess, slowRetry);
      repairs.set(identity, { count: count + 1, notBefore: timestamp(now + pauseMs) });
    }
    if (outcome !== 'held' || count < promptRepairs) continue;
    const who = writer ? `the field manager "${writer}"` : 'another writer';
    contested.push(`${text}, and ${who} has undone ${count} repairs in a row. The next is at ${notBefore}`);
  }
  return {
    changes: drifted.slice(0, changesKept).map(({ text }) => text),
    repaired: isRepairing && drifted.every(({ outcome }) => outcome === 'repaired'),
    repairs: repairs.size > 0 ? Object.fromEntries([...repairs].slice(-maxRepairs)) : undefined,
    contested: contested.length > 0 ? contested.slice(0, promptRepairs) : undefined,
  };
}

/** When the first repair that was put off is due. */
export function nextRepairAt({ repairs }: Drift, { drifted }: DriftFindings): number | undefined {
  const waiting = drifted.filter(({ outcome }) => outcome === 'held' || outcome === 'doubted');
  const times = waiting.flatMap(({ identity }) => Date.parse(repairs?.[identity]?.notBefore ?? '') || []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

export function driftCondition(drift: Drift | undefined): Condition | undefined {
  if (!drift) return undefined;
  const { changes, repaired, contested } = drift;
  return changes.length > 0 && !repaired
    ? { type: 'Drifted', status: 'True', reason: 'DriftDetected', message: (contested ?? changes).join('; ') }
    : { type: 'Drifted', status: 'False', reason: 'NoDriftDetected', message: 'The objects match the release' };
}
