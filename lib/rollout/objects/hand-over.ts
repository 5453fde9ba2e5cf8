import type { StoredRevision } from '../../helm/storage.ts';
import { takeOverFields } from '../../kube/apply.ts';
import type { Address } from '../../kube/client.ts';
import { identityOf, type ObjectMeta, type ObjectRef, presentGroup, uniqueRefs } from '../../release/object.ts';
import { forEachObject } from './batches.ts';
import type { RolloutContext } from '../context.ts';
import { decodeRevisions } from '../history/read.ts';
import { belongsTo } from './marks.ts';
import { place, type Placed } from './place.ts';

interface HandOver {
  ownerUid: string;
  /** The objects that the record knows of. */
  inventory: ObjectRef[];
  /** Also give the objects' fields to the manager `helm`. */
  withFields: boolean;
}

/** Leaves a release as the Helm CLI would have made it: owned by no resource, and its fields managed by `helm`. */
export async function handOverToHelmCli(
  context: RolloutContext,
  { ownerUid, inventory, withFields }: HandOver,
): Promise<void> {
  const { kube, store } = context;
  const history = await store.history();
  const { objects } = await decodeRevisions(context, history, []);
  const dropOwner = async (address: Address, { ownerReferences = [], resourceVersion }: ObjectMeta): Promise<void> => {
    const others = ownerReferences.filter(({ uid }) => uid !== ownerUid);
    if (others.length === ownerReferences.length) return;
    await kube.patch(
      address,
      'merge',
      { metadata: { resourceVersion, ownerReferences: others } },
      { fieldManager: 'helm' },
    );
  };
  await forEachObject(
    uniqueRefs([...inventory, ...objects]).map((ref) => ({ ref })),
    async ({ ref }) => {
      const type = await kube.typeInGroup(presentGroup(ref), ref.kind);
      const address = type && { type, namespace: ref.namespace, name: ref.name };
      const live = address && (await kube.getMetadata(address));
      if (!address || !live || !belongsTo(live, store.target)) return;
      await dropOwner(address, live);
      if (withFields) await takeOverFields(kube, address, live, 'helm');
    },
  );
  const owned = history.filter(({ ownerUids }) => ownerUids.includes(ownerUid));
  // What a hook left, such as a Secret or a claim, is in no inventory and would go with the resource.
  await forEachObject(await hookObjectsOf(context, owned), async ({ address }) => {
    const live = await kube.getMetadata(address);
    if (live) await dropOwner(address, live);
  });
  for (const { number, metadata } of owned) await dropOwner(store.addressOf(number), metadata);
}

async function hookObjectsOf({ kube, store }: RolloutContext, revisions: StoredRevision[]): Promise<Placed[]> {
  const placing = { namespace: store.target.namespace, seed: '', unserved: 'any-version' } as const;
  const found = new Map<string, Placed>();
  for (const { number } of revisions) {
    for (const { manifest } of (await store.load(number))?.release.hooks ?? []) {
      for (const placed of await place(kube, manifest, placing)) found.set(identityOf(placed.ref), placed);
    }
  }
  return [...found.values()];
}
