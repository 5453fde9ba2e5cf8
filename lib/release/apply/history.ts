import { timestamp } from '../../util/duration.ts';
import { isObstacle, withCleanSlate, withoutFailure, withRemedyOutcome } from '../failures.ts';
import type { HistoryEntry } from '../history.ts';
import { uniqueRefs } from '../object.ts';
import { entriesOf, type History, type Observation, type Situation } from '../observation.ts';
import { presentPackage } from '../packages.ts';
import { withChange, withNewest } from '../revisions.ts';
import type { Attempt, OtherWriter, ReleaseState, Revision } from '../state.ts';
import type { Change, Transitions } from './transition.ts';
import { recoveredHold, withoutHold } from './orders.ts';
import { presentPrint } from '../triggers.ts';

/** What Helm's storage holds, and what helmq makes of revisions that it did not just write. */
export const historyTransitions = {
  'read-history'(before, { around }, found) {
    const { observed, now } = before;
    const old = entriesOf(before).at(-1);
    const newest = found.at(-1);
    const isSameNewest = old?.uid === newest?.uid;
    // A look at one revision leaves the whole history good, as long as that revision is still the newest.
    const staysWhole = around !== undefined && observed.history?.isWhole === true && isSameNewest && newest;
    const entries = staysWhole ? [...entriesOf(before).slice(0, -1), newest] : found;
    const history = { entries, isWhole: around === undefined || Boolean(staysWhole), readAt: now };
    const decoded = isSameNewest && old?.status === newest?.status ? observed.decoded : undefined;
    return { observed: { history, decoded, fresh: { ...observed.fresh, history: true } } };
  },

  'decode-revisions': (_before, _, decoded) => ({ observed: { decoded, hasNewRevisions: true } }),

  'record-owner': (_, { owned }) => ({ state: { owned } }),

  recognise(before, { revision, rollout, isKnown, owned }) {
    const { state, observed, now } = before;
    const objects = observed.decoded?.objects ?? [];
    return {
      state: {
        // A failure in a stale record was about an earlier revision, and its remedy must not fall on this one.
        ...(isKnown && revision.number <= (state.revisions[0]?.number ?? 0) ? state : withoutFailure(state)),
        revisions: withNewest(withBaseline(before), revision),
        inventory: isKnown ? uniqueRefs([...state.inventory, ...objects]) : objects,
        rollout: rollout && { ...rollout, expectedAt: timestamp(now) },
        owned,
        rollback: recoveredHold(state, revision),
        otherWriter: undefined,
        unverifiedSince: state.unverifiedSince ?? timestamp(now),
      },
      observed: { hasNewRevisions: true, contents: undefined, step: { enteredAt: now } },
    };
  },

  adopt(before, { revision }) {
    const { state, observed, now } = before;
    const made = { digest: observed.chart?.content, digestUid: undefined, package: presentPackage(before) };
    // A revision that is helmq's already only learns that the present archive holds its chart.
    if (revision.digest) {
      return {
        state: { revisions: withChange(state.revisions, revision.number, made) },
        observed: { draft: undefined },
      };
    }
    const origin = { ...made, sourceRevision: state.chart?.revision, memo: observed.spec?.memo };
    // Whoever deployed it has run its tests, or chosen not to.
    const triggers = [{ type: 'adoption', text: 'adopted as another tool had deployed it' } as const];
    const adopted = { ...revision, ...origin, triggers, tests: { passed: true, runs: {} } };
    return {
      state: {
        ...withCleanSlate(state),
        revisions: withNewest(state.revisions, adopted),
        inventory: observed.decoded?.objects ?? [],
        chartNotes: observed.decoded?.chartNotes,
        owned: { firstDeployed: revision.firstDeployed },
        otherWriter: undefined,
        unverifiedSince: timestamp(now),
      },
      observed: { draft: undefined, hasNewRevisions: true },
    };
  },

  'notice-writer'({ state: before, observed, now }, { revision }) {
    // Their revision is left alone in turn, which takes the place of any hold.
    const state = withoutHold(before);
    const { failure, otherWriter, attempt } = before;
    const held = state === before ? undefined : { inputs: observed.inputs ?? '', chart: before.chart?.id };
    const failed = failure && (!isObstacle(failure) || failure.deadLetteredAt) ? failure : undefined;
    const tried = [failed, otherWriter?.overrode, attempt, held].find((each) => each?.inputs === observed.inputs);
    const noticed: OtherWriter = {
      revision,
      noticedAt: timestamp(now),
      overrode: tried && { inputs: tried.inputs, chart: tried.chart },
    };
    const settled = withRemedyOutcome(state, 'failed', 'someone else wrote the release', now);
    return {
      state: { ...(failure?.kind === 'Blocked' ? state : withoutFailure(settled)), otherWriter: noticed },
      // Whoever asked to retry a failure did not know of this revision, and has not asked to undo it.
      observed: { retry: observed.retry?.isAboutFailure ? undefined : observed.retry },
    };
  },

  'overrule-writer': ({ state: { otherWriter } }) => ({
    state: { otherWriter: otherWriter && { ...otherWriter, overrode: undefined } },
  }),

  'set-status': (before, _, { written }) => withWritten(before, written),

  'find-missing': (_before, _, missing) => ({ observed: { missing } }),

  settle(before) {
    const { state, observed } = before;
    const drift = observed.spec?.drift && state.drift;
    return {
      state: {
        ...withCleanSlate(state),
        // From here on, a revision by anyone else is one that these inputs did not ask for.
        attempt: presentAttempt(before),
        // A recognised revision's notes are safe to show only now that its secrets are known to be the present ones.
        chartNotes: observed.decoded?.chartNotes ?? state.chartNotes,
        ...{ drift, inSync: true, unverifiedSince: undefined, retried: undefined },
        print: presentPrint(before, state.revisions[0]?.chartVersion ?? ''),
      },
      observed: { isSettled: true },
    };
  },
} satisfies Partial<Transitions>;

/** The attempt, as one at the present inputs. A revision that was recognised has had none in this record. */
export function presentAttempt({ state, observed }: Situation): Attempt | undefined {
  const [revision] = state.revisions;
  if (!revision) return state.attempt;
  const { action, chartVersion, sourceRevision, memo } = revision;
  const made = { action: action === 'install' ? action : 'upgrade', chartVersion, sourceRevision, memo } as const;
  const attempt = state.attempt ?? { ...made, generation: observed.resource.generation };
  return { ...attempt, inputs: observed.inputs ?? '', chart: observed.chart?.id ?? '' };
}

/** A rollback may have to return to a revision that another writer made. */
export function withBaseline({ state, observed }: Situation): Revision[] {
  const baseline = observed.decoded?.baseline;
  if (!baseline || state.revisions.some(({ uid }) => uid === baseline.uid)) return state.revisions;
  return withNewest(state.revisions, baseline);
}

/** The history and the record's revisions, after helmq has written some of them. */
export function withWritten(
  { state, observed }: Situation,
  written: HistoryEntry[],
): Change & { state: Pick<ReleaseState, 'revisions'> } {
  const statusOf = (revision: Revision): Revision => {
    const entry = written.find(({ uid }) => uid === revision.uid);
    return entry ? { ...revision, status: entry.status } : revision;
  };
  return {
    state: { revisions: state.revisions.map(statusOf) },
    observed: { history: withEntries(observed, written), hasNewRevisions: true },
  };
}

function withEntries({ history }: Observation, written: HistoryEntry[]): History | undefined {
  if (!history) return undefined;
  const others = history.entries.filter(({ number }) => !written.some((entry) => entry.number === number));
  return { ...history, entries: [...others, ...written].sort((a, b) => a.number - b.number) };
}
