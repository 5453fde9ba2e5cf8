// The shapes of `-o json`. They are a promise to scripts: add fields, and never rename or remove one.
import type { ReleaseState } from '../../release/state.ts';
import { revisionView, type RevisionView } from '../release-view.ts';

/** A revision, or a failure that stored none. */
export interface RecentChange extends Pick<RevisionView, 'at' | 'triggers'> {
  revision: number | null;
  action: string | null;
  status: RevisionView['status'] | 'blocked';
  /** Of a failure that stored no revision. */
  cause: string | null;
}

/** What a release's record remembers from after a time, oldest first. */
export function changesAfter({ revisions, failure, earlierFailures }: ReleaseState, time: number): RecentChange[] {
  const stored = revisions
    .map(revisionView)
    .map(({ revision, action, status, at, triggers }) => ({ revision, action, status, at, triggers, cause: null }));
  const failures = [failure ?? [], earlierFailures]
    .flat()
    .filter(({ revision, kind }) => revision === undefined && kind !== 'Transient')
    .map(({ kind, action = null, firstAt, cause }): RecentChange => {
      return {
        revision: null,
        action,
        status: kind === 'Blocked' ? 'blocked' : 'failed',
        at: firstAt,
        triggers: [],
        cause,
      };
    });
  return [...stored, ...failures].filter(({ at }) => Date.parse(at) >= time).sort(byTime);
}

export function byTime(a: { at: string }, b: { at: string }): number {
  return Date.parse(a.at) - Date.parse(b.at);
}
