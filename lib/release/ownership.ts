import { type Mark, sinceLastUninstall, wasDeployed } from './history.ts';
import { parseKey, shortName } from './key.ts';
import { entriesOf, type Pass, releaseInHand, type ResourceFacts } from './observation.ts';
import { originOf } from './revisions.ts';
import { emptyState, type ReleaseState, type Revision } from './state.ts';

/**
 * Whether this resource installed or adopted the release that Helm's storage holds now. Naming a release is not enough.
 * It needs the whole history, with the newest revision decoded unless the record knows it.
 */
export function ownershipOf(pass: Pass): ReleaseState['owned'] {
  const { state, observed } = pass;
  const installed = sinceLastUninstall(entriesOf(pass));
  const newest = installed.at(-1);
  const recorded = recordedOwnership(state);
  // Deleting a namespace removes the release Secrets first. The record is then all that is left.
  if (!newest) return recorded;

  const described = state.revisions.find(({ uid }) => uid === newest.uid) ?? observed.decoded?.newest;
  const firstDeployed = described?.firstDeployed;
  const owned = { firstDeployed: firstDeployed ?? (recorded ? recorded.firstDeployed : '') };

  const marked = installed.findLast(({ mark }) => mark);
  if (marked?.mark && isOwnMark(pass, marked.mark) && !marked.mark.isTakeover) return owned;
  const isAnothersSince = marked?.mark && !isOwnMark(pass, marked.mark) && marked.number > lastKnown(state);
  if (isAnothersSince) return false;

  if (recorded !== undefined) {
    const isSame = firstDeployed
      ? recorded && Date.parse(recorded.firstDeployed) === Date.parse(firstDeployed)
      : installed.some(({ uid }) => state.revisions.some((known) => known.uid === uid));
    return recorded && isSame && owned;
  }
  const release = {
    target: releaseInHand(pass).target,
    firstDeployed,
    chartName: described?.chartName,
    ownerUids: installed.flatMap(({ ownerUids }) => ownerUids),
    isByHelmq: installed.some(({ rolloutId }) => rolloutId),
  };
  return !marked?.mark?.isTakeover && observed.resource.showsInstall(release) && owned;
}

/** Records from before `owned` was kept say it through their revisions. */
function recordedOwnership({ owned, revisions }: ReleaseState): ReleaseState['owned'] {
  const [newest] = revisions;
  if (owned !== undefined || !newest || newest.status === 'uninstalled') return owned;
  const isProof = (revision: Revision): boolean =>
    revision.digest !== undefined &&
    (revision.action === 'install' || wasDeployed(revision) || revision.status === 'uninstalling');
  return revisions.some(isProof) ? { firstDeployed: newest.firstDeployed } : undefined;
}

function lastKnown({ revisions }: ReleaseState): number {
  return revisions[0]?.number ?? 0;
}

/**
 * A restore gives a resource a new UID but keeps its finalizer. A new resource that merely has the old name comes
 * without one, and helmq adds none until it has the release.
 */
export function isOwnMark({ state, observed: { resource } }: Pass, mark: Mark): boolean {
  if (mark.resource !== resource.key) return false;
  return mark.uid === resource.uid || (resource.finalizer !== 'none' && state.owned !== false);
}

/** The mark for a revision that the pass is about to write. */
export function markFor({ state, observed }: Pass, number: number, change: Partial<Revision> = {}): Mark {
  const { key, uid } = observed.resource;
  const known = state.revisions.find((revision) => revision.number === number);
  const origin = known ? originOf({ ...known, ...change }) : ({ action: 'upgrade', ...change } as const);
  const isTakeover = recordedOwnership(state) ? undefined : true;
  return { resource: key, uid, isTakeover, testsPassed: known?.tests?.passed, origin };
}

/** The key of another resource that has the release: by its claim, or while the claim is missing by a better right. */
export function otherOwner(pass: Pass): string | undefined {
  const { claim, rivals = [], resource } = pass.observed;
  if (claim?.holder !== undefined) return claim.holder === resource.key ? undefined : claim.holder;
  const hasProof = (rival: ResourceFacts): boolean => {
    const state = { ...emptyState(), target: rival.removal.target };
    return Boolean(ownershipOf({ state, observed: { ...pass.observed, resource: rival } }));
  };
  return rivals.find((rival) => resource.finalizer === 'none' || hasProof(rival))?.key;
}

/** Why the release's objects may be another release's too, if they may. */
export function sharedWithTwin({ observed }: Pass): string | undefined {
  const twin = observed.twin?.found;
  if (!twin) return undefined;
  const storage = `${twin.driver === 'secret' ? 'Secrets' : 'ConfigMaps'} of the namespace ${twin.storageNamespace}`;
  return `its objects also belong to the release ${twin.name} that is stored in the ${storage}`;
}

export function describeOwner(key: string): string {
  const owner = parseKey(key);
  return owner ? `${owner.type} ${shortName(owner)}` : key;
}
