import { ReleaseError } from '../../failures/failure.ts';
import { parseManifest } from '../../helm/manifest.ts';
import type { HelmRelease } from '../../helm/release.ts';
import type { LoadedRevision } from '../../helm/storage.ts';
import { identityOf, type KubeObject, type ObjectMeta, type ObjectRef, refOf } from '../../release/object.ts';
import type { Contents } from '../../release/observation.ts';
import type { RolloutContext } from '../context.ts';
import { isKept } from './marks.ts';
import { place, type Placed, type Placing } from './place.ts';

/** A revision's objects, read once a pass. Only the revision being applied needs all of its kinds to be served. */
export async function objectsOf(
  context: RolloutContext,
  release: HelmRelease,
  unserved: Placing['unserved'],
): Promise<Placed[]> {
  const known = context.manifests.get(release);
  // Where every kind was served, the other ways of reading give the same objects.
  const cached = known?.refuse ?? known?.[unserved];
  if (cached) return cached;
  const seed = `${release.version}/${release.info.last_deployed}`;
  const objects = await place(context.kube, release.manifest ?? '', { namespace: release.namespace, seed, unserved });
  context.manifests.set(release, { ...known, [unserved]: objects });
  context.secrets.addObjects(objects.map(({ object }) => object));
  return objects;
}

export async function contentsOf(
  context: RolloutContext,
  release: HelmRelease,
  unserved: Placing['unserved'],
): Promise<Contents> {
  const objects = await objectsOf(context, release, unserved);
  const hooks = release.hooks ?? [];
  const kept = objects.filter(
    ({ object, listAnnotations }) => isKept(object.metadata) || isKept({ annotations: listAnnotations }),
  );
  return {
    objects: objects.map(({ ref }) => ref),
    kept: kept.map(({ ref }) => ref),
    hooks,
    hookObjects: hooks
      .flatMap(({ manifest }) => readableObjects(manifest))
      .map((object) => unplacedRef(object, release)),
  };
}

/** An object's name without asking the server for its kind's scope. */
export function unplacedRef(object: KubeObject, { namespace }: HelmRelease): ObjectRef {
  return { ...refOf(object), namespace: object.metadata.namespace || namespace };
}

/** Helm reads a hook's manifest only when it runs the hook, so a broken one fails nothing before that. */
function readableObjects(manifest: string): KubeObject[] {
  try {
    return parseManifest(manifest).map(({ object }) => object);
  } catch {
    return [];
  }
}

export async function loadRevision({ store }: RolloutContext, number: number): Promise<LoadedRevision> {
  const revision = await store.load(number);
  if (!revision) throw new ReleaseError('Transient', `revision ${number} is gone from Helm's storage`);
  return revision;
}

export async function liveMetadata(context: RolloutContext, { ref, address }: Placed): Promise<ObjectMeta | undefined> {
  const identity = identityOf(ref);
  if (!context.live.has(identity)) context.live.set(identity, await context.kube.getMetadata(address));
  return context.live.get(identity);
}
