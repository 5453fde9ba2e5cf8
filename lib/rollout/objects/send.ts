import { ReleaseError } from '../../failures/failure.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { type ApplyOptions, applyObject } from '../../kube/apply.ts';
import type { Sent } from '../../release/commands.ts';
import { describeObject, identityOf, type KubeObject } from '../../release/object.ts';
import { type ApplyRollout, isApplying, type Rollout } from '../../release/state.ts';
import { appliedClientSide } from '../../release/steps.ts';
import { once } from '../../util/once.ts';
import { oneLine, shortened } from '../../util/text.ts';
import type { RolloutContext } from '../context.ts';
import { objectsOf } from './manifest.ts';
import type { Placed } from './place.ts';

/** Helm sends test and delete hooks with none of the release's apply options. */
const plainApply = { method: 'auto', forceConflicts: false, forceReplace: false, strictFields: false } as const;

export function applyOptions(context: RolloutContext, rollout: Rollout): ApplyOptions {
  const { fieldManager } = context;
  if (!isApplying(rollout)) return { ...plainApply, fieldManager };
  // Where Helm would stop, and leave the release half rolled back.
  return { ...rollout.policy, fieldManager, patchIfIrreplaceable: rollout.action === 'rollback' };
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

function warning({ secrets }: RolloutContext, text: string): string {
  return shortened(oneLine(secrets.mask(text)), 500);
}

export function fallbackWarning(context: RolloutContext, reason: string): string {
  return warning(context, `applied client-side, because server-side apply refuses ${reason}`);
}

/** Applies a batch of a rollout's objects, and keeps what the server had to say about them. */
export class Sender {
  readonly outcome: Sent = { warnings: [], fellBack: false };
  readonly #context: RolloutContext;
  #rollout: Rollout;

  constructor(context: RolloutContext, rollout: Rollout) {
    this.#context = context;
    this.#rollout = rollout;
  }

  get isClientSide(): boolean {
    return applyOptions(this.#context, this.#rollout).method === 'client';
  }

  async send({ ref, type, object, isGenerated }: Placed, options: Partial<ApplyOptions> = {}): Promise<KubeObject> {
    const context = this.#context;
    const settings = { ...applyOptions(context, this.#rollout), ...options };
    if (isGenerated) {
      const reason = `${ref.kind} ${object.metadata.generateName}*: it has metadata.generateName and no name`;
      if (settings.method === 'server')
        throw new ReleaseError('Permanent', `server-side apply refuses ${reason}`, { object: ref });
      if (settings.method === 'auto') this.#fallBack(reason);
      settings.method = 'client';
    }
    const onWarning = (text: string): void =>
      void this.outcome.warnings.push(warning(context, `${describeObject(ref)}: ${text}`));
    const applied = await applyObject(context.kube, type, object, { ...settings, onWarning });
    if (applied.refusal) this.#fallBack(asReleaseError(applied.refusal, ref).message);
    return applied.object;
  }

  #fallBack(reason: string): void {
    if (isApplying(this.#rollout)) this.#rollout = appliedClientSide(this.#rollout);
    this.outcome.fellBack = true;
    this.outcome.warnings.push(fallbackWarning(this.#context, reason));
  }
}
