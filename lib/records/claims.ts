import type { Address } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { leases } from '../kube/types.ts';
import { digestOf } from '../util/json.ts';
import { formatKey } from '../release/key.ts';
import { apiVersionOf, type KubeObject } from '../release/object.ts';
import type { ReleaseTarget } from '../release/spec.ts';
import { type ReleaseRecord, releaseRecords } from './record.ts';
import type { RecordStore } from './store.ts';

export type Claim = KubeObject & { spec: { holderIdentity: string } };

export function claimAddress(store: RecordStore, { storageNamespace, name }: ReleaseTarget): Address {
  return { type: leases, namespace: store.namespace, name: `release-${digestOf([storageNamespace, name], 20)}` };
}

/** Claims a Helm release for a record's resource. Resolves with the claim that stands, which may be another's. */
export async function claimRelease(
  store: RecordStore,
  { metadata, record }: ReleaseRecord,
  target: ReleaseTarget,
): Promise<Claim> {
  const address = claimAddress(store, target);
  const lease = {
    metadata: {
      name: address.name,
      annotations: { 'helmq.dev/release': `${target.storageNamespace}/${target.name}` },
      // So that a claim never outlives its record.
      ownerReferences: [
        { apiVersion: apiVersionOf(releaseRecords), kind: releaseRecords.kind, name: metadata.name, uid: metadata.uid },
      ],
    },
    spec: { holderIdentity: formatKey(record.key) },
  };
  const claim =
    (await store.kube.create<Claim>(address, lease).catch(ignoring(409))) ?? (await store.kube.get<Claim>(address));
  if (!claim) throw new Error('the claim on the release changed hands while it was read');
  return claim;
}

export async function releaseClaim(
  store: RecordStore,
  { record }: ReleaseRecord,
  target: ReleaseTarget,
): Promise<void> {
  const address = claimAddress(store, target);
  const claim = await store.kube.get<Claim>(address);
  if (claim?.spec.holderIdentity !== formatKey(record.key)) return;
  await store.kube.delete(address, { preconditions: { uid: claim.metadata.uid } });
}
