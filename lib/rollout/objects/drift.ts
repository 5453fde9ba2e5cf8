import { ReleaseError } from '../../failures/failure.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { applyObject } from '../../kube/apply.ts';
import { hasCode } from '../../kube/error.ts';
import { otherWriterOf } from '../../kube/field-managers.ts';
import { planRepair } from '../../kube/repair.ts';
import { absent, contentOf } from '../../records/sightings.ts';
import type { CommandOf } from '../../release/commands.ts';
import type { Drifted } from '../../release/drift.ts';
import { describeObject, identityOf, type KubeObject } from '../../release/object.ts';
import { formatPointer } from '../../util/json-diff.ts';
import type { RolloutContext } from '../context.ts';
import { kindByKind } from './batches.ts';
import { ignoredPaths, isLeftOut, withIgnoredValues } from './ignored.ts';
import { loadRevision, objectsOf } from './manifest.ts';
import { withOwnership } from './marks.ts';
import { expiryOf, repairOptions } from './missing.ts';
import type { Placed } from './place.ts';
import { note, readLive, seenOf } from './seen.ts';

interface DriftCheck extends CommandOf<'check-drift'> {
  /** The Jobs that earlier looks saw with a TTL. */
  expiring: string[];
}

interface Difference {
  text: string;
  writer?: string;
  isDoubtful?: boolean;
  repair(): Promise<KubeObject>;
}

const pathsNamed = 5;
const attempts = 5;

/**
 * Compares each live object with the revision's, and puts it back if the policy says so. It goes on past an object that
 * cannot be checked or repaired, and gives the first such error beside what it found.
 */
export async function checkDrift(
  context: RolloutContext,
  check: DriftCheck,
): Promise<{ drifted: Drifted[]; error?: ReleaseError }> {
  const { release } = await loadRevision(context, check.revision);
  const drifted: Drifted[] = [];
  try {
    const all = await objectsOf(context, release, 'any-version');
    // What this pass has just applied cannot have drifted.
    const objects = all.filter(
      (placed) => !seenOf(context, placed)?.isApplied && !isLeftOut(placed.object, check.policy),
    );
    const found = new Map<Placed, Drifted>();
    await kindByKind(objects, (placed) => checkObject(context, check, release, placed, found)).finally(() =>
      drifted.push(...objects.flatMap((placed) => found.get(placed) ?? [])),
    );
    return { drifted };
  } catch (error) {
    context.signal.throwIfAborted();
    const { kind, message, object } = asReleaseError(error);
    if (kind === 'Crash') throw error;
    // The release itself is sound, so this is never a final verdict on its inputs.
    const cause = `cannot ${check.policy.repair ? 'repair' : 'check for'} drift: ${message}`;
    return { drifted, error: new ReleaseError('Transient', cause, { object }) };
  }
}

async function checkObject(
  context: RolloutContext,
  check: DriftCheck,
  release: HelmRelease,
  placed: Placed,
  found: Map<Placed, Drifted>,
): Promise<void> {
  const identity = identityOf(placed.ref);
  for (let attempt = 1; ; attempt++) {
    try {
      found.delete(placed);
      const live = await readLive(context, placed);
      note(context, placed, { live, content: live ? contentOf(placed.type, live) : absent });
      const difference = await (live
        ? compare(context, check, release, placed, live)
        : absence(context, check, release, placed));
      if (!difference) return;
      const { text, writer } = difference;
      const drifted = { identity, text: `${describeObject(placed.ref)} ${text}`, writer };
      const holding = reasonToHold(check, identity, difference);
      found.set(placed, { ...drifted, outcome: holding ?? 'left' });
      if (holding) return;
      const repaired = await difference.repair();
      note(context, placed, { live: repaired, content: contentOf(placed.type, repaired), isRepaired: true });
      found.set(placed, { ...drifted, outcome: 'repaired' });
      return;
    } catch (error) {
      // Another writer got in between two requests.
      if (!hasCode(error, 409)) throw error;
      // No object has this digest, so the watcher asks for another check.
      if (attempt === attempts) return note(context, placed, { content: '?', isRepaired: true });
    }
  }
}

function reasonToHold(
  { policy, repairs }: DriftCheck,
  identity: string,
  { isDoubtful }: Difference,
): Drifted['outcome'] | undefined {
  if (!policy.repair) return 'left';
  const earlier = repairs?.[identity];
  if (!earlier) return isDoubtful ? 'doubted' : undefined;
  return Date.now() < Date.parse(earlier.notBefore) ? 'held' : undefined;
}

async function absence(
  context: RolloutContext,
  { spec, expiring }: DriftCheck,
  release: HelmRelease,
  placed: Placed,
): Promise<Difference | undefined> {
  const expiry = await expiryOf(context, placed, expiring);
  // The Helm CLI lets the server make up a generated name, so such an object may exist under another.
  if (expiry === 'finished' || placed.isGenerated) return undefined;
  const wanted = withOwnership(placed.object, release, spec.ownership);
  const options = repairOptions(release, context.fieldManager);
  return {
    text: 'is missing',
    isDoubtful: expiry === 'unfinished',
    repair: async () => (await applyObject(context.kube, placed.type, wanted, options)).object,
  };
}

async function compare(
  { kube, fieldManager }: RolloutContext,
  { spec, policy }: DriftCheck,
  release: HelmRelease,
  { type, object }: Placed,
  live: KubeObject,
): Promise<Difference | undefined> {
  // A person may mark the live object, to be left alone while they work on it. One that is going is made again once gone.
  if (isLeftOut(live, policy) || live.metadata.deletionTimestamp) return undefined;
  const wanted = withIgnoredValues(withOwnership(object, release, spec.ownership), live, ignoredPaths(object, policy));
  const repair = await planRepair(kube, type, { live, wanted }, repairOptions(release, fieldManager));
  const { paths } = repair;
  if (paths.length === 0) return undefined;
  const named = paths.slice(0, pathsNamed).map(formatPointer).join(', ');
  return {
    text: `differs at ${named}${paths.length > pathsNamed ? ' and more' : ''}`,
    writer: otherWriterOf(live.metadata.managedFields ?? [], paths),
    repair: () => repair.carryOut(),
  };
}
