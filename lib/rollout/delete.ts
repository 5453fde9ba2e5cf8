import { inUninstallOrder } from '../helm/kind-order.ts';
import type { Address, DeleteOptions } from '../kube/client.ts';
import type { Deletion, HooksAt } from '../release/commands.ts';
import type { HistoryEntry } from '../release/history.ts';
import { type ObjectMeta, type ObjectRef, presentGroup } from '../release/object.ts';
import { ignoringRefusals, type RolloutContext } from './context.ts';
import { objectsOfHooks } from './hooks/objects.ts';
import { kindByKind } from './objects/batches.ts';
import { isKept, mayDelete, outlastsUpgrade } from './objects/marks.ts';

type Stays = (live: ObjectMeta) => boolean;

interface Removable {
  address: Address;
  metadata: ObjectMeta;
}

/**
 * Carries out a deletion that the gate has allowed. Nothing else deletes any part of a release, and the linter holds
 * that. For hooks it resolves with an object that has not gone yet.
 */
export async function carryOut(context: RolloutContext, deletion: Deletion): Promise<ObjectRef | undefined> {
  switch (deletion.of) {
    case 'hooks':
      return deleteHookObjects(context, deletion);
    case 'history':
    case 'old-revisions':
      return void (await deleteRevisions(context, deletion.revisions));
    case 'release':
      return void (await deleteObjects(context, deletion.objects, isKept, deletion.propagation));
    case 'pruned':
      return void (await deleteObjects(context, deletion.objects, outlastsUpgrade));
    case 'added':
      return void (await deleteObjects(context, deletion.objects, isKept));
  }
}

/** The live object, unless it is gone, is to be kept, or has passed to another release. */
export async function findRemovable(
  context: RolloutContext,
  ref: ObjectRef,
  stays: Stays = isKept,
): Promise<Removable | undefined> {
  const { kube, store } = context;
  const type = (await kube.typeOf(ref.apiVersion, ref.kind)) ?? (await kube.typeInGroup(presentGroup(ref), ref.kind));
  if (!type) return undefined;
  const address = { type, namespace: ref.namespace, name: ref.name };
  const metadata = await kube.getMetadata(address).catch(ignoringRefusals(context));
  return metadata && mayDelete(metadata, store.target) && !stays(metadata) ? { address, metadata } : undefined;
}

/** Deletes those of the objects that are still the release's, in Helm's uninstall order. */
async function deleteObjects(
  context: RolloutContext,
  refs: ObjectRef[],
  stays: Stays,
  propagationPolicy: DeleteOptions['propagationPolicy'] = 'Background',
): Promise<void> {
  await kindByKind(
    inUninstallOrder(refs).map((ref) => ({ ref })),
    async ({ ref }) => {
      const found = await findRemovable(context, ref, stays);
      if (!found || found.metadata.deletionTimestamp) return;
      const options = { propagationPolicy, preconditions: { uid: found.metadata.uid } };
      await context.kube.delete(found.address, options).catch(ignoringRefusals(context));
    },
  );
}

/** Oldest first: while the newest is there, a resumed uninstall knows the release for its own. */
async function deleteRevisions(context: RolloutContext, revisions: HistoryEntry[]): Promise<void> {
  for (const { number, uid } of revisions) {
    await context.kube
      .delete(context.store.addressOf(number), { preconditions: { uid } })
      .catch(ignoringRefusals(context));
  }
}

async function deleteHookObjects(context: RolloutContext, hooks: HooksAt): Promise<ObjectRef | undefined> {
  let lingering: ObjectRef | undefined;
  for (const { address, ref } of await objectsOfHooks(context, hooks)) {
    const existed = await context.kube.delete(address);
    if (existed && (await context.kube.getMetadata(address))) lingering ??= ref;
  }
  return lingering;
}
