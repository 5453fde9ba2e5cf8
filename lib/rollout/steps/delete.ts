import { timestamp } from '../../util/duration.ts';
import { identityOf } from '../../release/object.ts';
import type { UninstallRollout } from '../../release/state.ts';
import type { RolloutContext, StepResult } from '../context.ts';
import { objectsOf, storedRevision } from '../objects.ts';
import { isKept } from '../ownership.ts';
import { removeObjects } from '../remove.ts';
import { updateRevision } from '../revisions.ts';

/** Works from the inventory, so it needs no chart, no values and not even Helm's storage. */
export async function deleteObjects(context: RolloutContext, rollout: UninstallRollout): Promise<StepResult> {
  const { state, store } = context;
  const revision = await storedRevision(context, rollout);
  if (revision) {
    const objects = await objectsOf(context, revision.release, 'any-version');
    const staying = objects.filter(
      ({ object, listAnnotations }) => isKept(object.metadata) || isKept({ annotations: listAnnotations }),
    );
    const kept = new Set(staying.map(({ ref }) => identityOf(ref)));
    state.inventory = state.inventory.filter((ref) => !kept.has(identityOf(ref)));
  }
  if (revision && revision.status !== 'uninstalling' && !context.dismantling) {
    const change = { status: 'uninstalling', deleted: timestamp() } as const;
    const info = { ...revision.release.info, ...change, description: 'Deletion in progress' };
    await store.update(revision, { ...revision.release, info });
    updateRevision(state, revision.number, change);
  }
  await removeObjects(context, state.inventory, { propagationPolicy: rollout.policy.propagation });
  return undefined;
}
