import type { Command } from '../commands.ts';
import { sinceLastUninstall } from '../history.ts';
import { entriesOf, type Situation } from '../observation.ts';
import { otherOwner } from '../ownership.ts';
import { refuseNewDriver } from '../plan.ts';
import { isSameRelease, type ReleaseSpec } from '../spec.ts';
import { blockedByClaim } from './claim.ts';
import { recordFailure } from './faults.ts';
import { examineHistory, readHistory } from './history.ts';
import { findChart } from './inputs.ts';
import { startUninstall } from './uninstall.ts';

/** Lets go of the release that the resource stood for before, if its spec now names another. */
export function move(situation: Situation, spec: ReleaseSpec): Command | undefined {
  const { state, observed } = situation;
  if (!state.target) return undefined;
  const refusal = refuseNewDriver(state.target, spec.target);
  if (refusal) return changeDriver(situation, refusal);
  if (isSameRelease(state.target, spec.target)) return undefined;

  // The old release stays until the new one has a chart and a free name.
  const { chartFault, destination, resource } = observed;
  const first = findChart(situation, spec) ?? (chartFault && recordFailure(situation, chartFault));
  if (first) return first;
  if (!destination) return { do: 'check-destination', target: spec.target };
  const { holder = resource.key } = destination;
  if (holder !== resource.key) return blockedByClaim(situation, spec.target, holder);
  return (
    (otherOwner(situation) ? undefined : examineHistory(situation)) ??
    startUninstall(situation, spec.uninstall) ?? { do: 'release-claim', isFinal: false }
  );
}

/** The driver can change only while nothing is stored under the old one. */
function changeDriver(situation: Situation, cause: string): Command {
  const reading = otherOwner(situation) ? readHistory(situation) : examineHistory(situation);
  if (reading) return reading;
  if (sinceLastUninstall(entriesOf(situation)).length === 0) return { do: 'release-claim', isFinal: false };
  return recordFailure(situation, { kind: 'Permanent', step: 'spec', cause });
}
