import { type Origin, wasDeployed } from './history.ts';
import type { Revision } from './state.ts';

const remembered = 5;

/** Puts a revision first. The last good one is never forgotten, since a rollback needs it. */
export function withNewest(revisions: Revision[], newest: Revision): Revision[] {
  const older = revisions.filter(({ number }) => number < newest.number);
  const good = older.find(isGood);
  return [newest, ...older.filter((revision, index) => index < remembered - 1 || revision === good)];
}

export function isGood(revision: Revision): boolean {
  return wasDeployed(revision) && revision.tests?.passed !== false;
}

export function withChange(revisions: Revision[], number: number | undefined, change: Partial<Revision>): Revision[] {
  return revisions.map((revision) => (revision.number === number ? { ...revision, ...change } : revision));
}

/** The revisions once the one numbered `newest` has taken the place of those deployed before it. */
export function withSuperseded(revisions: Revision[], newest: number): Revision[] {
  return revisions.map((revision) =>
    revision.number < newest && revision.status === 'deployed' ? { ...revision, status: 'superseded' } : revision,
  );
}

export function originOf(revision: Origin): Origin {
  const { action, digest, digestUid, wasLive, sourceRevision, memo, triggers, hold } = revision;
  return { action, digest, digestUid, wasLive, sourceRevision, memo, triggers, hold, package: revision.package };
}
