import type { Command } from '../commands.ts';
import { actionFor, isAsLeft, isUnfinished, sinceLastUninstall, wasDeployed } from '../history.ts';
import { withoutRefs } from '../object.ts';
import { entriesOf, entryOf, nextRolloutId, type Prepared, type Situation } from '../observation.ts';
import { planRevision, preflightFor } from '../plan.ts';
import { isGood } from '../revisions.ts';
import type { ReleaseSpec } from '../spec.ts';
import { addFinalizer } from './claim.ts';
import { recordFailure } from './faults.ts';
import { decodeRevisions } from './history.ts';
import { awaitOtherOperation } from './other-writer.ts';
import { startUninstall } from './uninstall.ts';
import { describeDeploy, isPaused } from './pause.ts';

/** Takes an install or an upgrade as far as the start of its rollout: chart, plan, CRDs, render, preflight. */
export function deploy(situation: Situation, spec: ReleaseSpec): Command {
  const { observed } = situation;
  const { draft, decoded } = observed;
  const history = entriesOf(situation);
  const action = actionFor(history);
  if (draft?.action !== action) return awaitOtherOperation(situation, spec) ?? { do: 'start-draft', action };
  if (!draft.areDependenciesReady) return { do: 'check-dependencies' };
  if (!observed.chart?.isResolved) return { do: 'resolve-chart', spec };
  if (!draft.chart) return { do: 'load-chart', spec };
  const decoding = decodeRevisions(situation) ?? (decoded?.unreadable && recordFailure(situation, decoded.unreadable));
  if (decoding) return decoding;

  const plan = planRevision(situation, spec, draft.chart);
  if (plan.next === 'refuse') return recordFailure(situation, { kind: 'Permanent', step: 'source', cause: plan.cause });
  if (plan.next === 'reinstall') return startUninstall(situation, spec.uninstall) ?? { do: 'end' };
  // A comparison changes nothing, and may find that nothing is waiting.
  if (plan.next === 'deploy' && isPaused(situation)) return { do: 'end', heldBack: describeDeploy(situation) };
  const newest = history.at(-1);
  if (newest && isUnfinished(newest)) {
    const description = `Left ${newest.status}, and given up`;
    return { do: 'set-status', revision: newest.number, status: 'failed', description };
  }
  if (plan.next === 'compare-files') return { do: 'render', spec, action, compareWith: newest?.number };
  if (plan.next === 'keep') return { do: 'adopt', revision: situation.state.revisions[0]! };
  if (!draft.isAttemptNoted) return { do: 'note-attempt', action, chartVersion: draft.chart.version };
  if (plan.next === 'adopt') return { do: 'adopt', revision: decoded!.newest! };
  const request = preflightFor(situation, spec);
  const { baseline } = request;
  // A release that may only need adopting stays Ready meanwhile.
  if (plan.next === 'compare') return { do: 'render', spec, action, baseline, compareWith: newest?.number };

  if (!draft.isProgressShown) return { do: 'show-progress' };
  if (draft.chart.hasCrds && spec[action].crds !== 'skip' && !draft.crdRefusals)
    return { do: 'install-crds', spec, action };
  if (!draft.rendered) return { do: 'render', spec, action, baseline };
  if (!draft.prepared) return { do: 'preflight', ...request };
  return addFinalizer(situation) ?? startRollout(situation, draft.prepared);
}

function startRollout(situation: Situation, prepared: Prepared): Command {
  const isThere = sinceLastUninstall(entriesOf(situation)).length > 0 || prepared.existing.length > 0;
  const wasLive = prepared.rollout.action === 'install' && goesOverLiveRelease(situation, prepared);
  return { do: 'start-rollout', prepared, wasLive, isTakeover: isThere && !situation.state.owned };
}

/** Whether an install is anything but a first one. Helm's history may have been lost, so it is not asked. */
function goesOverLiveRelease(situation: Situation, { existing }: Prepared): boolean {
  const { revisions, inventory, otherWriter } = situation.state;
  const [known] = revisions;
  const newest = sinceLastUninstall(entriesOf(situation)).at(-1);
  const isRetry = newest && isAsLeft(known, newest) && known?.action === 'install' && known.digest !== undefined;
  if (isRetry && !otherWriter) return known.wasLive === true || withoutRefs(existing, inventory).length > 0;
  return existing.length > 0 || revisions.some(wasDeployed);
}

/** Starts the rollback or the uninstall that a failed attempt is waiting for. */
export function remedy(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const { state, observed } = situation;
  const { failure, revisions } = state;
  if (failure?.remedy?.outcome !== 'pending') return undefined;
  const [failed, ...earlier] = revisions;
  const isThere = failed && failed.number === failure.revision && isAsLeft(failed, entriesOf(situation).at(-1));
  const gone = { do: 'fail-remedy', message: 'the revision that failed is no longer the newest' } as const;
  if (!isThere) return gone;
  if (failure.remedy.action === 'uninstall') return startUninstall(situation, spec.uninstall, true) ?? gone;

  const { ignoreTestFailures } = spec.upgrade.onFailure;
  const good = earlier.find((revision) => (ignoreTestFailures ? wasDeployed(revision) : isGood(revision)));
  if (!good || !entryOf(situation, good.number)) {
    return { do: 'fail-remedy', message: 'there is no earlier revision to roll back to' };
  }
  if (observed.draft?.action !== 'rollback') return { do: 'start-draft', action: 'rollback' };
  const { prepared } = observed.draft;
  if (!prepared) return { do: 'prepare-rollback', spec, id: nextRolloutId(situation), from: failed, to: good };
  return { do: 'start-rollout', prepared, wasLive: false, isTakeover: !state.owned };
}
