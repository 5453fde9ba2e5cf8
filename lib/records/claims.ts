import type { Address } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { leases } from '../kube/types.ts';
import { digestOf } from '../util/json.ts';
import { formatKey, parseKey } from '../release/key.ts';
import { apiVersionOf, type KubeObject } from '../release/object.ts';
import { releaseName, type ReleaseTarget } from '../release/spec.ts';
import { type ReleaseRecord, releaseRecords } from './record.ts';
import { ifLater, type RecordStore } from './store.ts';

export type Claim = KubeObject & { spec: { holderIdentity: string } };

const releaseAnnotation = 'helmq.dev/release';
const installsLabel = 'helmq.dev/installs';

export function claimAddress(store: RecordStore, { storageNamespace, name }: ReleaseTarget): Address {
  return { type: leases, namespace: store.namespace, name: `release-${digestOf([storageNamespace, name], 20)}` };
}

/** The claim on a Helm release. It `isAbandoned` if another resource is named whose record no longer has that release. */
export async function readClaim(
  store: RecordStore,
  { record }: ReleaseRecord,
  target: ReleaseTarget,
): Promise<{ claim?: Claim; isAbandoned: boolean }> {
  const claim = await store.kube.get<Claim>(claimAddress(store, target));
  if (!claim || claim.spec.holderIdentity === formatKey(record.key)) return { claim, isAbandoned: false };
  const key = parseKey(claim.spec.holderIdentity ?? '');
  const holder = key && (await store.get(key).catch(ifLater(() => 'later' as const)));
  if (holder === 'later') return { claim, isAbandoned: false };
  const { lock, state } = holder?.record ?? {};
  // A worker that holds the lock may have claimed the release and not yet saved that.
  const hasRelease =
    lock !== undefined || (state?.target !== undefined && releaseName(state.target) === releaseName(target));
  return { claim, isAbandoned: !hasRelease };
}

/** Claims a Helm release for a record's resource. Resolves with the claim that stands, which may be another's. */
export async function takeClaim(store: RecordStore, claimant: ReleaseRecord, target: ReleaseTarget): Promise<Claim> {
  const { metadata, record } = claimant;
  const address = claimAddress(store, target);
  const lease = {
    metadata: {
      name: address.name,
      labels: { [installsLabel]: digestOf([target.namespace, target.name], 20) },
      annotations: { [releaseAnnotation]: releaseName(target) },
      // So that a claim never outlives its record.
      ownerReferences: [
        { apiVersion: apiVersionOf(releaseRecords), kind: releaseRecords.kind, name: metadata.name, uid: metadata.uid },
      ],
    },
    spec: { holderIdentity: formatKey(record.key) },
  };
  const created = await store.kube.create<Claim>(address, lease).catch(ignoring(409));
  if (created) return created;
  const { claim, isAbandoned } = await readClaim(store, claimant, target);
  if (!claim) throw new Error('the claim on the release changed hands while it was read');
  if (!isAbandoned && claim.spec.holderIdentity !== lease.spec.holderIdentity) return claim;
  // One's own old claim is written again too, so that of two resources that reach for it one gets a conflict.
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const { resourceVersion } = claim.metadata;
  return store.kube.replace<Claim>(address, {
    metadata: { ...lease.metadata, resourceVersion },
    spec: { ...lease.spec, renewTime },
  });
}

/** The storage namespaces of the claimed releases that have this one's name, and install into its namespace. */
export async function claimedStorage(store: RecordStore, { namespace, name }: ReleaseTarget): Promise<string[]> {
  const labelSelector = `${installsLabel}=${digestOf([namespace, name], 20)}`;
  const address = { type: leases, namespace: store.namespace };
  const claims = await store.kube.list(address, { labelSelector, metadataOnly: true });
  return claims.flatMap(({ metadata }) => metadata.annotations?.[releaseAnnotation]?.split('/')[0] ?? []);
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
