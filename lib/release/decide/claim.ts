import type { Command } from '../commands.ts';
import { sinceLastUninstall } from '../history.ts';
import { entriesOf, releaseInHand, type Situation } from '../observation.ts';
import { describeOwner, otherOwner, ownershipOf } from '../ownership.ts';
import { releaseName, type ReleaseTarget } from '../spec.ts';
import { recordFailure } from './faults.ts';
import { readHistory } from './history.ts';
import { save } from './report.ts';

/** Makes sure of the claim on the release, and takes it again if it is missing. Undefined too if another has it. */
export function takeClaim(situation: Situation): Command | undefined {
  const { state, observed } = situation;
  const { claim, resource } = observed;
  if (!claim && (state.target || resource.finalizer !== 'none')) return { do: 'read-claim' };
  if (otherOwner(situation) || (state.target && claim?.holder === resource.key)) return undefined;
  // Reading the history first keeps a tenant from claiming a release that it has no right to touch.
  return readHistory(situation) ?? lookForRivals(situation) ?? { do: 'take-claim' };
}

/** When claims have been lost, the resource that has a release goes before one that only names it. */
function lookForRivals(situation: Situation): Command | undefined {
  const { claim, rivals, resource } = situation.observed;
  if (rivals || claim?.holder === resource.key || sinceLastUninstall(entriesOf(situation)).length === 0)
    return undefined;
  if (resource.finalizer !== 'none' && ownershipOf(situation)) return undefined;
  return claim ? { do: 'find-rivals' } : { do: 'read-claim' };
}

export function yieldToClaimant(situation: Situation): Command | undefined {
  const owner = otherOwner(situation);
  return owner === undefined ? undefined : blockedByClaim(situation, releaseInHand(situation).target, owner);
}

export function blockedByClaim(situation: Situation, target: ReleaseTarget, owner: string): Command {
  const cause = `the Helm release ${releaseName(target)} belongs to ${describeOwner(owner)}`;
  return recordFailure(situation, { kind: 'Blocked', step: 'claim', cause });
}

/** A resource gets its finalizer only once it has the release, or is about to write it. */
export function addFinalizer(situation: Situation): Command | undefined {
  const { state, observed } = situation;
  const held = observed.finalizers ?? observed.resource.finalizer;
  if (held === 'own') return undefined;
  // The peer's finalizer may be the only proof that the release was installed for this resource.
  const isProofAtStake = held === 'peer';
  // With a finalizer and no word in the record, a new resource would pass for a restored one of the same name.
  const mayPassForOwner = state.owned === false;
  if ((isProofAtStake || mayPassForOwner) && state.owned !== observed.saved.owned) return save(situation);
  return { do: 'set-finalizers', keep: 'own' };
}
