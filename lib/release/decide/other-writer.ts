import type { Command } from '../commands.ts';
import { type HistoryEntry, isAsLeft, isUnfinished } from '../history.ts';
import { entriesOf, type Situation } from '../observation.ts';
import type { ReleaseSpec } from '../spec.ts';
import { recordFailure } from './faults.ts';
import { decodeRevisions } from './history.ts';

function isGone(newest: HistoryEntry | undefined): boolean {
  return !newest || newest.status === 'uninstalled' || newest.status === 'uninstalling';
}

/** People run `helm rollback`, `upgrade` and `uninstall` at any time, and most of all on a release that has failed. */
export function noticeOtherWriter(situation: Situation): Command | undefined {
  const { revisions, otherWriter } = situation.state;
  const newest = entriesOf(situation).at(-1);
  if (revisions.length === 0 || isAsLeft(revisions[0], newest)) return undefined;
  const revision = newest ? `${newest.number}/${newest.uid}${newest.status === 'uninstalled' ? '/gone' : ''}` : 'gone';
  return otherWriter?.revision === revision ? undefined : { do: 'notice-writer', revision };
}

/** Leaves what someone else wrote as it is, until the inputs change or a person who knows of it asks for a retry. */
export function yieldToOtherWriter(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const { state, observed, now } = situation;
  const { overrode, noticedAt = '' } = state.otherWriter ?? {};
  const newest = entriesOf(situation).at(-1);
  if (!overrode || isAsLeft(state.revisions[0], newest)) return undefined;

  const hasNewChart = overrode.chart !== undefined && observed.chart && observed.chart.id !== overrode.chart;
  // A resource with an interval restores a release that is gone, though not the moment that someone removes it.
  const mayReinstall = !newest && now - Date.parse(noticedAt) >= (spec.intervalMs ?? Infinity);
  const isOverruled = observed.retry !== undefined || state.forced || mayReinstall;
  if (isOverruled || overrode.inputs !== observed.inputs || hasNewChart) return { do: 'overrule-writer' };

  const deed = isGone(newest)
    ? 'uninstalled the release'
    : `wrote revision ${newest?.number} (${observed.decoded?.description ?? newest?.status})`;
  const cause = `someone else ${deed}. helmq leaves it so until the inputs change or you run helmq retry`;
  return decodeRevisions(situation) ?? recordFailure(situation, { kind: 'Blocked', step: 'history', cause });
}

/** When the wait ends for an operation of someone else's that may still be running. Undefined if there is none. */
export function otherOperationEndsAt(situation: Situation, spec: ReleaseSpec): number | undefined {
  const { state, observed, now } = situation;
  const newest = entriesOf(situation).at(-1);
  if (!newest || !isUnfinished(newest) || isAsLeft(state.revisions[0], newest) || observed.retry) return undefined;
  const endsAt = newest.writtenAt + spec.upgrade.timeoutMs;
  return endsAt > now ? endsAt : undefined;
}

export function awaitOtherOperation(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const endsAt = otherOperationEndsAt(situation, spec);
  if (endsAt === undefined) return undefined;
  const { number, status } = entriesOf(situation).at(-1) ?? {};
  const cause = `revision ${number} is ${status}, and someone else started it`;
  return recordFailure(situation, { kind: 'Blocked', step: 'history', cause }, endsAt);
}
