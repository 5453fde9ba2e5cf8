import { identityOf, refOf } from '../release/object.ts';
import type { PostRender } from '../release/spec.ts';
import { type ManifestObject, parseManifest } from './manifest.ts';
import { postRender } from './post-render.ts';
import type { HelmRelease } from './release.ts';
import { renderUnsorted } from './render-unsorted.ts';
import { render, type RenderContext, type RenderRequest } from './render.ts';
import { sortManifests } from './sort-manifests.ts';

/**
 * Renders a release and post-renders its objects, and its hooks with them, apart from them or not at all. Only then are
 * hooks told from objects, so a patch can turn either into the other.
 */
export async function renderPatched(
  request: RenderRequest,
  steps: PostRender,
  context: RenderContext,
): Promise<HelmRelease> {
  const patchesAll = steps.hooks === 'combined' && steps.kustomizations.length > 0;
  const unsorted = patchesAll ? await renderUnsorted(request, context) : undefined;
  if (unsorted) return { ...unsorted.release, ...sortManifests(await patch(unsorted.items, steps, context)) };

  const release = await render(request, context);
  const { manifest = '', hooks = [] } = release;
  const [patched, untouched] = steps.hooks === 'skip' ? [[], hooks] : [hooks, []];
  const hookObjects = patched.flatMap((hook) =>
    parseManifest(hook.manifest).map(({ object }) => ({ object, source: hook.path })),
  );
  const objects = parseManifest(manifest);
  const results =
    steps.hooks === 'combined'
      ? await patch([...objects, ...hookObjects], steps, context)
      : [...(await patch(hookObjects, steps, context)), ...(await patch(objects, steps, context))];
  return { ...release, ...sortManifests(results, untouched) };
}

async function patch(items: ManifestObject[], steps: PostRender, context: RenderContext): Promise<ManifestObject[]> {
  const results: ManifestObject[] = [];
  for (const batch of inBatches(items)) results.push(...(await postRender(batch, steps, context)));
  return results;
}

/** A patch with no target must find its object, so all go together. But kustomize refuses two objects of one name. */
function inBatches(items: ManifestObject[]): ManifestObject[][] {
  const batches: ManifestObject[][] = [];
  const turns = new Map<string, number>();
  for (const item of items) {
    const identity = identityOf(refOf(item.object));
    const turn = item.object.metadata.name ? (turns.get(identity) ?? 0) : 0;
    turns.set(identity, turn + 1);
    (batches[turn] ??= []).push(item);
  }
  return batches;
}
