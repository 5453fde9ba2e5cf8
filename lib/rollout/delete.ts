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

interface Outcome {
  /** An object of the hooks that has not gone yet. */
  lingering?: ObjectRef;
  isCutShort?: boolean;
}

/**
 * Carries out a deletion that the gate has allowed. Nothing else deletes any part of a release, and the linter holds
 * that. A release's objects may be left for another call once the time `until` has passed.
 */
export async function carryOut(context: RolloutContext, deletion: Deletion, until = Infinity): Promise<Outcome> {
  switch (deletion.of) {
    case 'hooks':
      return { lingering: await deleteHookObjects(context, deletion) };
    case 'history':
    case 'old-revisions':
      await deleteRevisions(context, deletion.revisions);
      return {};
    case 'release':
      return deleteObjects(context, deletion.objects, isKept, until, deletion.propagation);
    case 'pruned':
      return deleteObjects(context, deletion.objects, outlastsUpgrade, until);
    case 'added':
      return deleteObjects(context, deletion.objects, isKept, Infinity);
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
  until: number,
  propagationPolicy: DeleteOptions['propagationPolicy'] = 'Background',
): Promise<Outcome> {
  // Looking at what is gone already must not use up every call's time.
  let hasDeleted = false;
  const results = await kindByKind(
    inUninstallOrder(refs).map((ref) => ({ ref })),
    async ({ ref }) => {
      const found = await findRemovable(context, ref, stays);
      if (!found || found.metadata.deletionTimestamp) return;
      const options = { propagationPolicy, preconditions: { uid: found.metadata.uid } };
      if (await context.kube.delete(found.address, options).catch(ignoringRefusals(context))) hasDeleted = true;
    },
    () => hasDeleted && Date.now() >= until,
  );
  return { isCutShort: results.length < refs.length };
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
