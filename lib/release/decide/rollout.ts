import type { Command } from '../commands.ts';
import { type HistoryEntry, surplusRevisions } from '../history.ts';
import { entriesOf, entryOf, type Situation } from '../observation.ts';
import { describeOwner, markFor, otherOwner } from '../ownership.ts';
import { type ApplyRollout, isApplying, type Rollout, type TestRollout } from '../state.ts';
import { abandon, abort } from './abort.ts';
import { applyStep } from './apply-steps.ts';
import { gate, isOwnRevision } from './gate.ts';
import { runHooks } from './hooks.ts';
import { catchUp, endTests, readContents } from './progress.ts';
import { save } from './report.ts';
import { continueUninstall } from './uninstall.ts';

// Steps closer together than this share one look for another writer.
const recheckMs = 200;

/** Takes the rollout in progress one command further. With a reason, it is no longer wanted and is brought to an end. */
export function runRollout(situation: Situation, rollout: Rollout, reasonToAbandon?: string): Command {
  const owner = otherOwner(situation);
  if (owner) return { do: 'drop-rollout', reason: `the release has passed to ${describeOwner(owner)}` };
  if (rollout.action === 'uninstall') return continueUninstall(situation, rollout);
  if (situation.observed.draft?.before && isApplying(rollout)) return storeRevision(situation, rollout);

  const first = checkRevision(situation, rollout);
  if (first) return first;
  if (rollout.step === 'abort') return abort(situation, rollout);
  const reading = readContents(situation, rollout);
  if (reading) return reading;
  if (reasonToAbandon && rollout.step !== 'finish') return abandon(situation, rollout, reasonToAbandon);
  if (rollout.action !== 'test') return applyStep(situation, rollout);
  return rollout.step === 'test' ? runHooks(situation, rollout) : endTests(situation, rollout, true);
}

/** The rollout is saved first, and the history is trimmed next, so that a quota on Secrets has room for the new one. */
function storeRevision(situation: Situation, rollout: ApplyRollout): Command {
  const { saved, draft } = situation.observed;
  if (saved.rollout?.id !== rollout.id) return save(situation);
  const revisions = surplusRevisions(entriesOf(situation), rollout.maxHistory, [rollout.baseline, draft?.rollbackTo]);
  if (revisions.length > 0) return gate(situation, rollout, { of: 'old-revisions', revisions });
  return { do: 'store-revision', rollout, mark: markFor(situation, rollout.revision) };
}

/** People run `helm rollback` and `helm uninstall` whatever is pending. */
function checkRevision(situation: Situation, rollout: ApplyRollout | TestRollout): Command | undefined {
  const { history, step } = situation.observed;
  if (!history || step.enteredAt - history.readAt > recheckMs) return { do: 'read-history', around: rollout.revision };
  if (!isOwnRevision(situation, rollout)) return { do: 'drop-rollout', reason: 'someone else wrote the release' };
  const entry = entryOf(situation, rollout.revision) as HistoryEntry;
  const testsPassed = rollout.action === 'test' ? entry.mark?.testsPassed : undefined;
  return testsPassed === undefined ? catchUp(situation, rollout, entry) : endTests(situation, rollout, testsPassed);
}
