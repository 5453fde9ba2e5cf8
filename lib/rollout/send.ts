import { ReleaseError } from '../failures/failure.ts';
import { asReleaseError } from '../kube/api-failure.ts';
import { type ApplyOptions, applyObject } from '../kube/apply.ts';
import { describeObject, identityOf, type KubeObject } from '../release/object.ts';
import { once } from '../util/once.ts';
import { type ApplyRollout, isApplying, type Rollout } from '../release/state.ts';
import { oneLine, shortened } from '../util/text.ts';
import { type RolloutContext, warn } from './context.ts';
import { objectsOf } from './objects.ts';
import type { Placed } from './place.ts';

/** Helm sends test and delete hooks with none of the release's apply options. */
const plainApply = { method: 'auto', forceConflicts: false, forceReplace: false, strictFields: false } as const;

export function applyOptions(context: RolloutContext, rollout: Rollout): ApplyOptions {
  const { fieldManager } = context;
  if (!isApplying(rollout)) return { ...plainApply, fieldManager };
  return { ...rollout.policy, fieldManager };
}

/** Looks objects up in the revision that is live, which is read only if someone asks. */
export function baselineOf(
  context: RolloutContext,
  { baseline }: Pick<ApplyRollout, 'baseline'>,
): (placed: Placed) => Promise<KubeObject | undefined> {
  const objects = once(async () => {
    const revision = baseline === undefined ? undefined : await context.store.load(baseline);
    const placed = revision ? await objectsOf(context, revision.release, 'any-version') : [];
    return new Map(placed.map(({ ref, object }) => [identityOf(ref), object]));
  });
  return async ({ ref }) => (await objects()).get(identityOf(ref));
}

function remark(context: RolloutContext, text: string): void {
  warn(context, shortened(oneLine(context.secrets.mask(text)), 500));
}

export function remarkOnFallback(context: RolloutContext, reason: string): void {
  remark(context, `applied client-side, because server-side apply refuses ${reason}`);
}

/** As `--server-side=false` would, this covers every object that is still to be applied, and later revisions too. */
export function fallBack(rollout: ApplyRollout): void {
  rollout.clientSide = true;
  // Server-side apply replaces nothing, so neither does what stands in for it.
  if (rollout.policy.method === 'auto') rollout.policy = { ...rollout.policy, method: 'client', forceReplace: false };
}

/** Applies one object of a rollout, and keeps what the server had to say about it. */
export async function send(
  context: RolloutContext,
  rollout: Rollout,
  placed: Placed,
  options: Partial<ApplyOptions> = {},
): Promise<KubeObject> {
  const { ref, type, object } = placed;
  const settings = { ...applyOptions(context, rollout), ...options };
  const fellBack = (reason: string): void => {
    if (isApplying(rollout)) fallBack(rollout);
    remarkOnFallback(context, reason);
  };
  if (placed.isGenerated) {
    const reason = `${ref.kind} ${object.metadata.generateName}*: it has metadata.generateName and no name`;
    if (settings.method === 'server')
      throw new ReleaseError('Permanent', `server-side apply refuses ${reason}`, { object: ref });
    if (settings.method === 'auto') fellBack(reason);
    settings.method = 'client';
  }
  const onWarning = (warning: string): void => remark(context, `${describeObject(ref)}: ${warning}`);
  const applied = await applyObject(context.kube, type, object, { ...settings, onWarning });
  if (applied.refusal) fellBack(asReleaseError(applied.refusal, ref).message);
  return applied.object;
}
