// What a change to a repository does to its releases, with no cluster.
import pMap from 'p-map';
import type { Inspector } from '../inspection.ts';
import { compareRelease, type ReviewedRelease } from './compare.ts';
import { type Deletion, prunedFromFiles } from './deletions.ts';
import { findingsIn, type Problem } from './findings.ts';
import { isHiddenByFault, type Side, type SideRelease } from './side.ts';

export interface Review {
  /** Claims, namespaces and CRDs. */
  deletions: Deletion[];
  /** Those whose inputs differ. */
  releases: ReviewedRelease[];
  unchanged: number;
  /** What keeps a part of the new side from being built. */
  problems: Problem[];
  limits: string[];
}

const releasesAtOnce = 4;

export async function review(before: Side, after: Side, inspector: Inspector): Promise<Review> {
  const pairs = paired(before.releases, after).filter(
    ([old, next]) => next ?? !isHiddenByFault(old!.document, old!.cluster, after),
  );
  const compared = await pMap(pairs, ([old, next]) => compareRelease({ before: old, after: next }, after, inspector), {
    concurrency: releasesAtOnce,
  });
  const releases = compared.filter((release) => release !== undefined);
  return {
    deletions: [...releases.flatMap(({ deletions }) => deletions), ...prunedFromFiles(before, after)],
    releases,
    unchanged: pairs.length - releases.length,
    ...(await findingsIn(before, after)),
  };
}

/** By folder and name. What is left is paired by name alone, unless Flux would move it from one cluster to another. */
function paired(before: SideRelease[], { releases: after, clusters }: Side): [SideRelease?, SideRelease?][] {
  const left = new Set(before);
  const byId = Map.groupBy(before, ({ id }) => id);
  const take = ({ id }: SideRelease, fits: (old: SideRelease) => boolean): SideRelease | undefined => {
    const found = byId.get(id)?.find((old) => left.has(old) && fits(old));
    return found && left.delete(found) ? found : undefined;
  };
  const inPlace = after.map((next) => take(next, ({ cluster }) => cluster.folder === next.cluster.folder));
  const isMoved = ({ document, cluster }: SideRelease): boolean =>
    !document.unit.spec || !clusters.some(({ folder, units }) => folder === cluster.folder && units.length > 0);
  const pairs = after.map((next, index): [SideRelease?, SideRelease?] => [inPlace[index] ?? take(next, isMoved), next]);
  return [...pairs, ...[...left].map((old): [SideRelease] => [old])];
}
