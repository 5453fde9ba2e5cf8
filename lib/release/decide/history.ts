import { timestamp } from '../../util/duration.ts';
import type { Command } from '../commands.ts';
import { type HistoryEntry, isAsLeft, type Mark, type Origin, wasDeployed } from '../history.ts';
import { entriesOf, type Pass, type Situation } from '../observation.ts';
import { isOwnMark, ownershipOf } from '../ownership.ts';
import { hasHeldInputs, hasPresentInputs } from '../plan.ts';
import { isApplying, isPending, type Revision, type Rollout } from '../state.ts';

/** Reads Helm's whole history, and decodes its newest revision unless the record knows that one. */
export function readHistory(pass: Pass): Command | undefined {
  const { state, observed } = pass;
  if (!observed.history?.isWhole) return { do: 'read-history' };
  const newest = observed.history.entries.at(-1);
  return newest && newest.uid !== state.revisions[0]?.uid ? decodeRevisions(pass) : undefined;
}

export function decodeRevisions(pass: Pass): Command | undefined {
  const { state, observed } = pass;
  const newest = entriesOf(pass).at(-1);
  if (observed.decoded || !newest) return undefined;
  // The record's inventory covers helmq's own revisions, but only if the record is current.
  const covered = isAsLeft(state.revisions[0], newest) ? state.revisions : [];
  return { do: 'decode-revisions', inventoried: covered.flatMap(({ uid, digest }) => (digest && uid) || []) };
}

/** Brings the record in line with Helm's storage, which outlasts it: whose release it is, and which work is helmq's. */
export function examineHistory(situation: Situation): Command | undefined {
  return readHistory(situation) ?? recordOwner(situation) ?? recogniseOwnWork(situation) ?? closeLeftovers(situation);
}

export function recordOwner(pass: Pass): Command | undefined {
  const [recorded, owned] = [pass.state.owned, ownershipOf(pass)];
  const isSame = recorded && owned ? recorded.firstDeployed === owned.firstDeployed : recorded === owned;
  return isSame ? undefined : { do: 'record-owner', owned };
}

/** Takes up a revision that is helmq's own although the record lacks it, or knows it under another UID. */
function recogniseOwnWork(situation: Situation): Command | undefined {
  const { state, observed } = situation;
  const [known] = state.revisions;
  const newest = entriesOf(situation).at(-1);
  if (!newest || isAsLeft(known, newest)) return undefined;
  // Someone has deleted the Secret of a later revision, as people do to unlock the Helm CLI.
  const hasLostLater = known && newest.number < known.number;
  if (hasLostLater && (isPending(known.status) || newest.status === 'superseded')) return undefined;

  const mark = ownMarkOn(situation, newest);
  const sameNumber = state.revisions.find(({ number }) => number === newest.number);
  if (!mark && sameNumber?.status !== newest.status) return undefined;
  const decoded = observed.decoded?.newest;
  if (!decoded) return decodeRevisions(situation);

  const twin = sameNumber?.lastDeployed === decoded.lastDeployed ? sameNumber : undefined;
  if (!mark && !twin) return undefined;
  const origin = mark && (mark.uid === observed.resource.uid ? mark.origin : originAfterRestore(mark));
  // Secrets from an old backup can show a first install under way, although the record has seen it deployed.
  const wasLive = (!wasDeployed(newest) && state.revisions.some(wasDeployed)) || (twin ?? origin)?.wasLive;
  const tests = twin?.tests ?? (mark?.testsPassed === undefined ? undefined : { passed: mark.testsPassed, runs: {} });
  const revision: Revision = { ...decoded, ...origin, ...twin, wasLive, tests, uid: newest.uid, status: newest.status };
  const isProof = mark && !mark.isTakeover && newest.status !== 'uninstalled';
  const owned = isProof ? { firstDeployed: revision.firstDeployed } : state.owned;
  return { do: 'recognise', revision, rollout: rolloutOn(situation, newest), isKnown: twin !== undefined, owned };
}

/** A resource that comes back from Git after a restore has no finalizer. It knows its revision by the inputs. */
function ownMarkOn(situation: Situation, { mark, status }: HistoryEntry): Mark | undefined {
  if (!mark || isOwnMark(situation, mark)) return mark;
  const isCurrent = mark.resource === situation.observed.resource.key && (status === 'deployed' || isPending(status));
  const isKnown =
    hasPresentInputs(situation, originAfterRestore(mark)) || hasHeldInputs(situation, mark.origin.hold?.against);
  return isCurrent && isKnown ? mark : undefined;
}

function originAfterRestore({ origin, uid }: Mark): Origin {
  return { ...origin, digestUid: origin.digestUid ?? uid };
}

/** The rollout that a pending revision is in the middle of. Its timeouts start again. */
function rolloutOn({ observed, now }: Situation, { status, checkpoint }: HistoryEntry): Rollout | undefined {
  if (!isPending(status) || !checkpoint || !isApplying(checkpoint)) return undefined;
  const { hook, ownership } = checkpoint;
  return {
    ...checkpoint,
    stepStartedAt: timestamp(now),
    hook: hook && { ...hook, since: timestamp(now) },
    // An owner reference with the UID from before a restore would have Kubernetes delete the object.
    ownership: ownership && { ...ownership, resource: { ...ownership.resource, uid: observed.resource.uid } },
  };
}

/** A revision of helmq's with no rollout behind it must not stay pending, which would lock the Helm CLI out. */
function closeLeftovers(situation: Situation): Command | undefined {
  const { state, observed } = situation;
  if (observed.resource.isDeleting && observed.isDismantling) return undefined;
  const entries = entriesOf(situation);
  const lastDeployed = entries.findLast(({ status }) => status === 'deployed');
  for (const entry of entries) {
    const { number, status, uid, mark, rolloutId } = entry;
    if (!isPending(status) && (status !== 'deployed' || entry === lastDeployed)) continue;
    const isOwn = mark ? isOwnMark(situation, mark) : state.revisions.some((known) => known.uid === uid);
    if (!rolloutId || !isOwn) continue;
    const description =
      entry === entries.at(-1) ? `Left ${status}, and given up` : `Overtaken by revision ${number + 1}`;
    return { do: 'set-status', revision: number, status: isPending(status) ? 'failed' : 'superseded', description };
  }
  return undefined;
}
