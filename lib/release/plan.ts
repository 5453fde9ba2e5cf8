import { sameJson } from '../util/json.ts';
import type { Preflight } from './commands.ts';
import { contentDigest } from './digests.ts';
import { actionFor, baselineRevision, isAsLeft, type Origin, sinceLastUninstall } from './history.ts';
import { identityOf, type ObjectRef, uniqueRefs, withoutRefs } from './object.ts';
import { type Contents, entriesOf, nextRolloutId, type Pass } from './observation.ts';
import { sharedWithTwin } from './ownership.ts';
import { isSameRelease, releaseName, type ReleaseSpec, type ReleaseTarget } from './spec.ts';
import type { HeldInputs } from './orders.ts';

/** What it takes to bring a release to a chart. Rollouts, `helmq diff` and `helmq scan` all follow it. */
export type Plan =
  /** The chart has another name, and the release may not be replaced by it. */
  | { next: 'refuse'; cause: string }
  /** The chart has another name, so the release is uninstalled first. */
  | { next: 'reinstall' }
  /** The newest revision may be adopted, and only a render can tell. */
  | { next: 'compare' }
  | { next: 'adopt' }
  /** The newest revision is helmq's, names no package, and may be of the same files. Only a render can tell. */
  | { next: 'compare-files' }
  | { next: 'keep' }
  | { next: 'deploy'; because: Reason };

/** Why the newest revision cannot stay. */
export type Reason = 'asked' | 'not-deployed' | 'other-chart' | 'other-inputs' | 'other-patches';

/** Whether a revision was made from the inputs as they are now. */
export function hasPresentInputs(
  { observed: { spec, chart } }: Pass,
  origin: Pick<Origin, 'digest' | 'digestUid'> | undefined,
): boolean {
  if (!spec || !chart || !origin?.digest) return false;
  const { digest, digestUid } = origin;
  return digest === (digestUid ? contentDigest({ uid: digestUid }, spec, chart.id) : chart.content);
}

/** Whether the inputs are still those that a person rolled back from. */
export function hasHeldInputs(pass: Pass, against: HeldInputs | undefined): boolean {
  return hasPresentInputs(pass, { digest: against?.content, digestUid: against?.uid });
}

/** Whether the newest revision is helmq's, is deployed, and was made from the present inputs. */
export function isUpToDate(pass: Pass): boolean {
  return isDeployedAsLeft(pass) && !pass.state.forced && hasPresentInputs(pass, pass.state.revisions[0]);
}

export function isDeployedAsLeft(pass: Pass): boolean {
  const [known] = pass.state.revisions;
  return known?.status === 'deployed' && isAsLeft(known, entriesOf(pass).at(-1));
}

/** For a release that is not up to date. It needs the whole history, with the newest revisions decoded. */
export function planRevision(pass: Pass, spec: ReleaseSpec, chart: { name: string; version: string }): Plan {
  const { state, observed } = pass;
  const { resource, decoded, draft } = observed;
  const newest = entriesOf(pass).at(-1);
  const deploy = (because: Reason): Plan => ({ next: 'deploy', because });

  const renamed = planRename(pass, spec, chart.name);
  if (renamed) return renamed;
  if (mayBeRepackaged(pass, spec, chart)) {
    if (!draft?.rendered) return { next: 'compare-files' };
    if (draft.rendered.hasSameInputs) return { next: 'keep' };
  }
  if (state.forced || isAsLeft(state.revisions[0], newest)) return deploy('asked');
  if (newest?.status !== 'deployed') return deploy('not-deployed');

  const stored = decoded?.newest;
  if (stored?.chartName !== chart.name || stored.chartVersion !== chart.version) return deploy('other-chart');
  if (!resource.mayAdopt(newest.number)) return deploy('other-patches');
  if (!draft?.rendered && !draft?.crdRefusals) return { next: 'compare' };
  return draft.rendered?.hasSameInputs ? { next: 'adopt' } : deploy('other-inputs');
}

/** Whether a revision that has no digest of its chart's files differs from the inputs by its archive alone. */
function mayBeRepackaged(pass: Pass, spec: ReleaseSpec, chart: { name: string; version: string }): boolean {
  const { state, observed } = pass;
  const [known] = state.revisions;
  if (!known || !isDeployedAsLeft(pass) || state.forced || observed.draft?.isAttemptNoted) return false;
  const origin: Origin = known;
  if (!origin.digest || origin.package || hasPresentInputs(pass, origin)) return false;
  if (known.chartName !== chart.name || known.chartVersion !== chart.version) return false;
  // Without a record the old chart's ID is unknown. Then the render shows other values, and the memo other patches.
  if (!state.attempt) return sameJson(known.memo, spec.memo);
  return known.digest === contentDigest({ uid: known.digestUid ?? observed.resource.uid }, spec, state.attempt.chart);
}

function planRename(pass: Pass, { target, upgrade }: ReleaseSpec, wanted: string): Plan | undefined {
  const { resource, decoded } = pass.observed;
  const installed = decoded?.baseline?.chartName;
  if (installed === undefined || installed === wanted || upgrade.onChartRename === 'upgrade') return undefined;
  const cause = `a release named ${target.name} exists, of the chart ${installed} and not ${wanted}`;
  if (upgrade.onChartRename === 'refuse') return { next: 'refuse', cause };

  const history = entriesOf(pass);
  const isBeingUninstalled = sinceLastUninstall(history).at(-1)?.status === 'uninstalling';
  if (actionFor(history) === 'install' && !isBeingUninstalled) return undefined;
  if (!pass.state.owned) return { next: 'refuse', cause: `${cause}, and this resource did not install or adopt it` };
  const obstacle = resource.asksForReinstall
    ? sharedWithTwin(pass)
    : 'the resource does not ask for it to be uninstalled';
  return obstacle ? { next: 'refuse', cause: `${cause}, and ${obstacle}` } : { next: 'reinstall' };
}

/** Where the next revision goes in Helm's history, and what it is checked against. */
export function preflightFor(pass: Pass, spec: ReleaseSpec): Preflight {
  const history = entriesOf(pass);
  return {
    spec,
    id: nextRolloutId(pass),
    action: actionFor(history),
    revision: (history.at(-1)?.number ?? 0) + 1,
    baseline: baselineRevision(history)?.number,
    inventory: fullInventory(pass),
    isBaselineCurrent: isDeployedAsLeft(pass),
    crdRefusals: pass.observed.draft?.crdRefusals ?? [],
  };
}

/** Helm cannot move a release between drivers, and uninstalling it to get there is not what anyone means. */
export function refuseNewDriver(from: ReleaseTarget, to: ReleaseTarget): string | undefined {
  if (from.driver === to.driver || !isSameRelease(from, to)) return undefined;
  return `spec.driver: the release ${releaseName(from)} is stored with the driver ${from.driver}, and cannot be moved to ${to.driver}`;
}

/** Every object that the release may have: those in the record, and those of revisions that others wrote. */
export function fullInventory({ state, observed }: Pass): ObjectRef[] {
  return uniqueRefs([...state.inventory, ...(observed.decoded?.objects ?? [])]);
}

/** The objects that a new revision has nowhere: not in its manifest, its hooks or its `crds/`. */
export function droppedObjects(
  inventory: ObjectRef[],
  { objects, hookObjects }: Pick<Contents, 'objects' | 'hookObjects'>,
  crds: ObjectRef[] | undefined,
): ObjectRef[] {
  const dropped = withoutRefs(inventory, objects);
  if (dropped.length === 0) return dropped;
  // These were read without asking the server for their scope, so each counts with and without its namespace.
  const elsewhere = [...hookObjects, ...(crds ?? [])].flatMap((ref) => [ref, { ...ref, namespace: undefined }]);
  const stays = new Set(elsewhere.map(identityOf));
  return dropped.filter((ref) => !stays.has(identityOf(ref)) && (crds || ref.kind !== 'CustomResourceDefinition'));
}
