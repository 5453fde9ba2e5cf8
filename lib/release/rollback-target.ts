import { type HistoryEntry, sinceLastUninstall, wasDeployed } from './history.ts';
import { isObstacle } from './failures.ts';
import { isPending, type ReleaseState } from './state.ts';

type Entry = Pick<HistoryEntry, 'number' | 'status'>;

/** The revision that `helmq rollback` goes to. `history` is oldest first. It throws if there is none. */
export function rollbackTarget(state: ReleaseState, history: Entry[], asked?: number): number {
  const stored = sinceLastUninstall(history).filter(({ status }) => !isPending(status));
  if (asked !== undefined) {
    if (stored.some(({ number }) => number === asked)) return asked;
    throw new Error(describeMissing(asked, stored));
  }
  // The one before the present is what a person has just left, and a second run of the command must not bring it back.
  const { phase = 'over', order } = state.rollback ?? {};
  if (phase !== 'over' && stored.some(({ number }) => number === order?.to)) return order!.to;

  const hasFailedTests = (number: number): boolean =>
    state.revisions.some((known) => known.number === number && known.tests?.passed === false);
  const good = stored.filter((entry) => wasDeployed(entry) && !hasFailedTests(entry.number));
  const mayStay = followsFailedAttempt(state);
  const target = good.findLast(({ number }) => mayStay || number !== history.at(-1)?.number);
  if (target) return target.number;
  throw new Error(`no ${good.length > 0 ? 'earlier ' : ''}revision was deployed: ${describeStored(stored)}`);
}

/** Trouble that came after the present inputs were rolled out, such as a source that is down, is no failed attempt. */
function followsFailedAttempt({ failure, attempt }: ReleaseState): boolean {
  if (!failure || failure.step === 'drift' || failure.action === 'test') return false;
  return !isObstacle(failure) || failure.action !== undefined || failure.inputs !== attempt?.inputs;
}

export function describeMissing(number: number, stored: Entry[]): string {
  return `revision ${number} is not in the history: ${describeStored(stored)}`;
}

function describeStored(stored: Entry[]): string {
  if (stored.length === 0) return 'no revision is stored';
  return `there ${stored.length > 1 ? 'are' : 'is only'} ${stored.map(({ number, status }) => `${number} (${status})`).join(', ')}`;
}
