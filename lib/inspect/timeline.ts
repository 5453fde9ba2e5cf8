import type { Failure } from '../failures/failure.ts';
import type { ReleaseState, Revision } from '../release/state.ts';
import { oneLine, shortened } from '../util/text.ts';
import type { TimelineEntry } from './explanation.ts';

const maxCauseLength = 160;

/** What has happened to a release, and what will, oldest first. */
export function timelineOf({ revisions, earlierFailures, failure }: ReleaseState): TimelineEntry[] {
  const entries = [
    ...revisions.toReversed().map(revisionEntry),
    ...earlierFailures.toReversed().flatMap((earlier) => failureEntries(earlier, earlier.cause !== failure?.cause)),
    ...(failure ? failureEntries(failure, false) : []),
  ];
  if (failure?.retryAt) entries.push({ at: failure.retryAt, type: 'retry', text: 'next attempt' });
  return entries.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at));
}

function revisionEntry({ number, action, chartName, chartVersion, status, lastDeployed }: Revision): TimelineEntry {
  const text = `revision ${number}, ${action} of ${chartName} ${chartVersion}: ${status}`;
  return { at: lastDeployed, type: 'revision', text };
}

function failureEntries(failure: Failure, withCause: boolean): TimelineEntry[] {
  const { action, step, count, cause, remedy, deadLetteredAt, lastAt } = failure;
  const outcome = failure.kind === 'Blocked' ? 'blocked' : 'failed';
  const what = [action, outcome, `at the ${step} step`].filter(Boolean).join(' ');
  const text = `${what}${count > 1 ? ` (attempt ${count})` : ''}${withCause ? `: ${brief(cause)}` : ''}`;
  const entries: TimelineEntry[] = [{ at: lastAt, type: 'failure', text }];
  if (remedy) {
    const detail = remedy.message ? `: ${brief(remedy.message)}` : '';
    entries.push({ at: remedy.at, type: 'remedy', text: `${remedy.action} ${remedy.outcome}${detail}` });
  }
  if (deadLetteredAt && !withCause) entries.push({ at: deadLetteredAt, type: 'dead-letter', text: 'dead-lettered' });
  return entries.filter(Boolean);
}

function brief(text: string): string {
  return shortened(oneLine(text), maxCauseLength);
}
