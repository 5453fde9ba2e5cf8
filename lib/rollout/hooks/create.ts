import { ReleaseError } from '../../failures/failure.ts';
import { asReleaseError } from '../../kube/api-failure.ts';
import { untilServed } from '../../kube/served.ts';
import type { HookAt, ResultOf } from '../../release/commands.ts';
import { identityOf } from '../../release/object.ts';
import type { RolloutContext } from '../context.ts';
import { forEachObject } from '../objects/batches.ts';
import { Sender } from '../objects/send.ts';
import { hookAt, hookObjects } from './objects.ts';

/** Applies a hook's objects. Doing so again changes nothing, so a resumed step starts no second run. */
export async function createHook(context: RolloutContext, at: HookAt): Promise<ResultOf<'create-hook'>> {
  const hook = await hookAt(context, at);
  const objects = await hookObjects(context, hook, { ...at, unserved: 'refuse' });
  const sender = new Sender(context, at.rollout);
  // A hook may delete or change anything that preflight has looked at.
  context.live.clear();
  const created = await forEachObject(objects, (placed) => sender.send(placed)).catch((error: unknown) => {
    const failure = asReleaseError(error);
    if (failure.kind === 'Crash') throw failure;
    throw new ReleaseError(failure.kind, `${at.event} hook ${hook.path}: ${failure.message}`, failure);
  });
  // The next hook may be of a kind that this one defines.
  await untilServed(
    context.kube,
    objects.map(({ object }) => object),
  );
  const uids = objects.map(({ ref }, index) => [identityOf(ref), created[index]?.metadata.uid ?? ''] as const);
  return { ...sender.outcome, uids: Object.fromEntries(uids) };
}
