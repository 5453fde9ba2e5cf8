import { ReleaseError } from '../../failures/failure.ts';
import type { HelmRelease } from '../../helm/release.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { type ApplyOptions, applyObject } from '../../kube/apply.ts';
import { changedPaths, formatPointer, parsePointer, withValueAt } from '../../util/json-diff.ts';
import { valueAt } from '../../util/json.ts';
import { describeObject, type KubeObject } from '../../release/object.ts';
import { selects } from '../../release/selector.ts';
import type { DriftPolicy, ReleaseSpec } from '../../release/spec.ts';
import { kindByKind } from './batches.ts';
import type { RolloutContext } from '../context.ts';
import { loadRevision, objectsOf } from './manifest.ts';
import { withOwnership } from './marks.ts';
import type { Placed } from './place.ts';

const bookkeeping = /^\/(status|metadata\/(managedFields|resourceVersion|generation))(\/|$)/;
const pathsNamed = 5;

/** Compares each live object with what applying it again would give, and applies it if the policy says so. */
export async function checkDrift(
  context: RolloutContext,
  spec: ReleaseSpec,
  policy: DriftPolicy,
  revision: number,
): Promise<string[]> {
  const { release } = await loadRevision(context, revision);
  const changes = await objectsOf(context, release, 'any-version')
    .then((objects) => kindByKind(objects, (placed) => driftOf(context, { spec, policy, release }, placed)))
    .catch((error: unknown) => {
      const failure = asReleaseError(error);
      if (failure.kind === 'Crash') throw failure;
      // The release itself is sound, so this is never a final verdict on its inputs.
      const message = `cannot ${policy.repair ? 'repair' : 'check for'} drift: ${failure.message}`;
      throw new ReleaseError('Transient', message, { object: failure.object });
    });
  return changes.filter((change) => change !== undefined);
}

interface DriftCheck {
  spec: ReleaseSpec;
  policy: DriftPolicy;
  release: HelmRelease;
}

async function driftOf(
  { kube, fieldManager }: RolloutContext,
  { spec, policy, release }: DriftCheck,
  placed: Placed,
): Promise<string | undefined> {
  if (isLeftOut(placed.object, policy)) return undefined;
  const ignored = ignoredPaths(placed.object, policy);
  const options = repairOptions(release, fieldManager);
  const live = await kube.get(placed.address);
  let desired = withOwnership(placed.object, release, spec.ownership);
  let change = 'is missing';

  if (live) {
    // A person may mark the live object, to be left alone while they work on it.
    if (isLeftOut(live, policy)) return undefined;
    // Taking the live value, and not just leaving the field out, keeps a repair from removing it.
    for (const path of ignored.filter((candidate) => valueAt(desired, candidate) !== undefined)) {
      desired = withValueAt(desired, path, valueAt(live, path)) as KubeObject;
    }
    const { object } = await applyObject(kube, placed.type, desired, { ...options, dryRun: true, wholeObject: true });
    // Another writer got in between the two requests, so a difference may be theirs. The next check will tell.
    if (object.metadata.resourceVersion !== live.metadata.resourceVersion) return undefined;
    const pointers = changedPaths(live, object)
      .map(formatPointer)
      .filter((pointer) => !bookkeeping.test(pointer));
    if (pointers.length === 0) return undefined;
    change = `differs at ${pointers.slice(0, pathsNamed).join(', ')}${pointers.length > pathsNamed ? ' and more' : ''}`;
  }
  if (policy.repair) await applyObject(kube, placed.type, desired, options);
  return `${describeObject(placed.ref)} ${change}`;
}

/** How an object of a deployed revision is applied again. */
export function repairOptions(release: HelmRelease, fieldManager: ApplyOptions['fieldManager']): ApplyOptions {
  const method = release.apply_method === 'ssa' ? 'auto' : 'client';
  return { fieldManager, method, forceConflicts: true, forceReplace: false, strictFields: false };
}

/** Whether the policy leaves the whole object alone. */
export function isLeftOut(object: KubeObject, policy: DriftPolicy): boolean {
  return ignoredPaths(object, policy).some((path) => path.length === 0);
}

function ignoredPaths(object: KubeObject, policy: DriftPolicy): string[][] {
  const rules = policy.ignore.filter(({ target }) => !target || selects(target, object));
  // A controller fills in the rules of an aggregated ClusterRole.
  const aggregated = object.kind === 'ClusterRole' && object.aggregationRule ? [['rules']] : [];
  return [...rules.flatMap(({ paths }) => paths.map(parsePointer)), ...aggregated];
}
