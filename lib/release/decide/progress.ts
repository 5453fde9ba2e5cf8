import { timestamp } from '../../util/duration.ts';
import type { Command } from '../commands.ts';
import type { HistoryEntry } from '../history.ts';
import { type Contents, entryOf, type Pass, type Situation, type Waiting } from '../observation.ts';
import { markFor } from '../ownership.ts';
import { isApplying, type Rollout } from '../state.ts';
import { atStep, compareProgress, stepAfter } from '../steps.ts';
import { recordFailure } from './faults.ts';
import { save } from './report.ts';

// Much is ready within moments, and a few more looks cost less than another invocation.
const quickLooksMs = [40, 80, 160];
const freshMs = 1000;

const noContents: Contents = { objects: [], kept: [], hooks: [], hookObjects: [] };

export function nextStep(rollout: Rollout): Command {
  return { do: 'go-to-step', step: stepAfter(rollout) };
}

export function endTests(pass: Pass, rollout: Rollout, testsPassed: boolean): Command {
  return { do: 'mark-tested', rollout, mark: { ...markFor(pass, rollout.revision ?? 0), testsPassed } };
}

export function readContents(pass: Pass, rollout: Rollout): Command | undefined {
  const entry = entryOf(pass, rollout.revision);
  if (pass.observed.contents || !entry) return undefined;
  return { do: 'read-contents', revision: entry.number, mustBeServed: rollout.step === 'apply' };
}

/** An uninstall goes on without a revision, if that is gone or cannot be read. */
export function contentsOf(pass: Pass, rollout: Rollout): Contents {
  return (entryOf(pass, rollout.revision) && pass.observed.contents) ?? noContents;
}

/** Makes sure that the record, and the revision's Secret too, say how far the rollout has got. */
export function saveProgress(situation: Situation, rollout: Rollout): Command | undefined {
  return isAt(situation.observed.saved.rollout, rollout) ? checkpoint(situation, rollout) : save(situation);
}

export function checkpoint(situation: Situation, rollout: Rollout): Command | undefined {
  const entry = entryOf(situation, rollout.revision);
  if (!entry || isAt(entry.checkpoint, rollout)) return undefined;
  return { do: 'checkpoint', revision: entry.number, rollout, mark: markFor(situation, entry.number) };
}

function isAt(noted: Rollout | undefined, rollout: Rollout): boolean {
  return noted?.id === rollout.id && compareProgress(noted, rollout) === 0;
}

/** Moves a rollout on to where its revision's Secret shows it to be. The record may be behind, after a crash or a restore. */
export function catchUp(situation: Situation, rollout: Rollout, entry: HistoryEntry): Command | undefined {
  const further = furthestPlace(rollout, entry, situation.now);
  const hasNewUid = isApplying(rollout) && situation.state.revisions[0]?.uid !== entry.uid;
  return further || hasNewUid ? { do: 'catch-up', rollout: further ?? rollout, uid: entry.uid } : undefined;
}

function furthestPlace(rollout: Rollout, { status, checkpoint }: HistoryEntry, now: number): Rollout | undefined {
  const { step } = rollout;
  if (isApplying(rollout)) {
    if (status === 'deployed')
      return step === 'finish' || step === 'abort' ? undefined : atStep(rollout, 'finish', now);
    if (status === 'failed') return step === 'abort' ? undefined : atStep(rollout, 'abort', now);
  }
  if (checkpoint?.action === rollout.action && compareProgress(checkpoint, rollout) > 0) {
    const { hook, hookRuns, abortReason } = checkpoint;
    const place = { id: checkpoint.id, hook: hook && { ...hook, since: timestamp(now) }, hookRuns, abortReason };
    return { ...atStep(rollout, checkpoint.step, now), ...place };
  }
  if (rollout.action !== 'uninstall' || step === 'abort') return undefined;
  if (status === 'uninstalled') return step === 'finish' ? undefined : atStep(rollout, 'finish', now);
  // Its pre-delete hooks have run, in an uninstall that failed later on.
  return status === 'uninstalling' && step === 'pre-hooks' ? atStep(rollout, 'delete', now) : undefined;
}

/** Ends the pass to wait, after a few quick looks if the wait has only just begun. */
export function waitFor(situation: Situation, rollout: Rollout, waiting: Waiting): Command {
  const { observed, now } = situation;
  const ms = now - Date.parse(waiting.since) < freshMs ? quickLooksMs[observed.quickLooks] : undefined;
  if (ms !== undefined) return { do: 'pause', ms };
  // A Job may delete itself when it ends, and then only a note that it was running keeps it from being created again.
  const noting = rollout.hook?.phase === 'running' ? checkpoint(situation, rollout) : undefined;
  if (noting) return noting;
  const unreadable = observed.specFault ?? observed.chartFault;
  return unreadable && !observed.hasFailed ? recordFailure(situation, unreadable) : { do: 'end', waiting };
}
