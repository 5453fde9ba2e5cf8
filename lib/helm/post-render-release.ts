import { identityOf, refOf } from '../release/object.ts';
import type { PostRender } from '../release/spec.ts';
import { type ManifestObject, parseManifest } from './manifest.ts';
import { postRender } from './post-render.ts';
import type { HelmRelease } from './release.ts';
import type { RenderContext } from './render.ts';
import { sortManifests } from './sort-manifests.ts';

/**
 * Post-renders a release's objects, and its hooks with them, apart from them or not at all. Only then are hooks told
 * from objects, so a patch can turn either into the other.
 */
export async function postRenderRelease(
  release: HelmRelease,
  steps: PostRender,
  context: RenderContext,
): Promise<HelmRelease> {
  const { manifest = '', hooks = [] } = release;
  const [patched, untouched] = steps.hooks === 'skip' ? [[], hooks] : [hooks, []];
  const hookObjects = patched.flatMap((hook) =>
    parseManifest(hook.manifest).map(({ object }) => ({ object, source: hook.path })),
  );
  const objects = parseManifest(manifest);
  const batches =
    steps.hooks === 'combined' ? inBatches(objects, hookObjects) : [...inBatches([], hookObjects), objects];

  const results: ManifestObject[] = [];
  for (const batch of batches) results.push(...(await postRender(batch, steps, context)));
  return { ...release, ...sortManifests(results, untouched) };
}

/** A patch with no target must find its object, so all go together. But kustomize refuses two objects of one name. */
function inBatches(objects: ManifestObject[], hooks: ManifestObject[]): ManifestObject[][] {
  const batches = [[...objects]];
  const turns = new Map(objects.map(({ object }) => [identityOf(refOf(object)), 1]));
  for (const part of hooks) {
    const identity = identityOf(refOf(part.object));
    const turn = part.object.metadata.name ? (turns.get(identity) ?? 0) : 0;
    turns.set(identity, turn + 1);
    (batches[turn] ??= []).push(part);
  }
  return batches;
}
