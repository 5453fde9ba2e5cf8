// The deletions that lose data, which a review names first.
import { identityOf, type KubeObject, type ObjectRef, refOf } from '../../release/object.ts';
import { scrubberFor } from '../../values/scrub.ts';
import type { ClusterFiles } from '../checkout/cluster.ts';
import { optsOutOf } from '../checkout/flux-kustomization.ts';
import type { Applied } from '../checkout/unit.ts';
import { isHiddenByFault, lineage, type Side } from './side.ts';

export interface Deletion {
  object: ObjectRef;
  /** The folder of its cluster. */
  cluster: string;
  /** The release, the Kustomization or the file that had it. */
  from: string;
}

const preciousKinds = ['PersistentVolumeClaim', 'PersistentVolume', 'Namespace', 'CustomResourceDefinition'];

export const isPrecious = ({ kind }: KubeObject): boolean => preciousKinds.includes(kind);

/** Why Flux would leave an object on the cluster that has left the repository. */
export function reasonToStay({ object, unit }: Applied, { folder }: ClusterFiles, after: Side): string | undefined {
  if (!unit.spec) return undefined;
  if (optsOutOf(object, 'prune')) return 'its pruning is disabled';
  const units = after.clusters.find((cluster) => cluster.folder === folder)?.units ?? [];
  for (const { id, spec } of lineage(unit)) {
    const present = units.find((other) => other.id === id)?.spec;
    if (present) return present.prune ? undefined : `${id} does not prune`;
    const policy = spec?.deletionPolicy ?? 'MirrorPrune';
    if (spec && (policy === 'Orphan' || (policy === 'MirrorPrune' && !spec.prune))) return `${id} does not prune`;
  }
  return undefined;
}

/** Of the objects that are written in the repository itself. */
export function prunedFromFiles(before: Side, after: Side): Deletion[] {
  const idsIn = (clusters: ClusterFiles[]): Set<string> =>
    new Set(clusters.flatMap(({ objects }) => objects.map(({ object }) => identityOf(refOf(object)))));
  return before.clusters.flatMap((cluster) => {
    const same = after.clusters.filter(({ folder }) => folder === cluster.folder);
    const [here, anywhere] = [idsIn(same), idsIn(after.clusters)];
    const mask = scrubberFor([], [...cluster.secrets]);
    return cluster.objects.flatMap((applied): Deletion[] => {
      const object = refOf(applied.object);
      const isThere = (same.length > 0 && applied.unit.spec ? here : anywhere).has(identityOf(object));
      if (
        !isPrecious(applied.object) ||
        isThere ||
        isHiddenByFault(applied, cluster, after) ||
        reasonToStay(applied, cluster, after)
      )
        return [];
      return [{ object: { ...object, name: mask(object.name) }, cluster: cluster.folder, from: mask(applied.unit.id) }];
    });
  });
}
