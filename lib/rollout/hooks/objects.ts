import { ReleaseError } from '../../failures/failure.ts';
import type { Hook } from '../../helm/release.ts';
import type { HookAt, HooksAt } from '../../release/commands.ts';
import type { Positioned } from '../../release/hooks.ts';
import { isApplying, type Rollout } from '../../release/state.ts';
import type { RolloutContext } from '../context.ts';
import { forEachObject } from '../objects/batches.ts';
import { loadRevision } from '../objects/manifest.ts';
import { withOwner } from '../objects/marks.ts';
import { place, type Placed, type Placing } from '../objects/place.ts';

interface HookSite {
  rollout: Rollout;
  event: string;
  unserved: Placing['unserved'];
}

export async function hookObjects(
  context: RolloutContext,
  hook: Positioned<Hook>,
  { rollout, event, unserved }: HookSite,
): Promise<Placed[]> {
  const seed = `${rollout.id}/${event}/${hook.position}`;
  const objects = await place(context.kube, hook.manifest, {
    namespace: context.store.target.namespace,
    seed,
    unserved,
  });
  context.secrets.addObjects(objects.map(({ object }) => object));
  const ownership = isApplying(rollout) ? rollout.ownership : undefined;
  return objects.map((placed) => ({ ...placed, object: withOwner(placed.object, ownership), source: hook.path }));
}

export async function hookAt(context: RolloutContext, { rollout, position }: HookAt): Promise<Positioned<Hook>> {
  const hook = (await loadRevision(context, rollout.revision ?? 0)).release.hooks?.[position];
  if (!hook) throw new ReleaseError('Transient', `revision ${rollout.revision} has lost one of its hooks`);
  return { ...hook, position };
}

/** The objects of some hooks, as far as their kinds are served. */
export async function objectsOfHooks(
  context: RolloutContext,
  { rollout, event, positions }: HooksAt,
): Promise<Placed[]> {
  const objects = [];
  for (const position of positions) {
    const hook = await hookAt(context, { rollout, event, position });
    objects.push(...(await hookObjects(context, hook, { rollout, event, unserved: 'skip' })));
  }
  return objects;
}

export async function firstExisting({ kube }: RolloutContext, objects: Placed[]): Promise<Placed | undefined> {
  const live = await forEachObject(objects, ({ address }) => kube.getMetadata(address));
  return objects[live.findIndex(Boolean)];
}

/** Only these kinds run; Helm takes any other as done once it exists. */
export function runsToCompletion({ apiVersion, kind }: { apiVersion: string; kind: string }): boolean {
  return (kind === 'Job' && apiVersion.startsWith('batch/')) || (kind === 'Pod' && apiVersion === 'v1');
}
