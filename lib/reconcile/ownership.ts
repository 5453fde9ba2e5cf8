import { heldFinalizers } from '../dialects/dialect.ts';
import { ReleaseError } from '../failures/failure.ts';
import type { Address } from '../kube/client.ts';
import { hasCode } from '../kube/error.ts';
import { type Claim, claimAddress, claimRelease, releaseClaim } from '../records/claims.ts';
import { referenceId } from '../records/published.ts';
import { sameJson } from '../util/json.ts';
import { formatKey, parseKey, shortName } from '../release/key.ts';
import type { KubeObject } from '../release/object.ts';
import type { ReleaseTarget } from '../release/spec.ts';
import type { Pass } from './pass.ts';

export function resourceAddress({ dialect, resource }: Pass): Address {
  return { type: dialect.type, namespace: resource.metadata.namespace, name: resource.metadata.name };
}

/** Makes the Helm release this resource's, or fails Blocked until its owner lets go. */
export async function claim(pass: Pass, target: ReleaseTarget): Promise<void> {
  refuseForeignClaim(pass, target, await claimRelease(pass.records, pass.lock.record, target));
  pass.state.target = target;
}

/** The same check, without claiming. */
export async function checkClaimable(pass: Pass, target: ReleaseTarget): Promise<void> {
  refuseForeignClaim(pass, target, await pass.kube.get<Claim>(claimAddress(pass.records, target)));
}

function refuseForeignClaim(pass: Pass, target: ReleaseTarget, standing: Claim | undefined): void {
  if (!standing || standing.spec.holderIdentity === formatKey(pass.lock.record.record.key)) return;
  pass.references[referenceId(claimAddress(pass.records, target))] = standing.metadata.resourceVersion ?? null;
  const owner = parseKey(standing.spec.holderIdentity);
  const name = owner ? `${owner.type} ${shortName(owner)}` : standing.spec.holderIdentity;
  throw new ReleaseError('Blocked', `the Helm release ${target.storageNamespace}/${target.name} belongs to ${name}`, {
    step: 'claim',
  });
}

/** Gives up the claim and forgets the release, which stays as it is. */
export async function unclaim(pass: Pass): Promise<void> {
  const { state } = pass;
  if (state.target) await releaseClaim(pass.records, pass.lock.record, state.target);
  pass.update({
    ...state,
    target: undefined,
    actor: undefined,
    revisions: [],
    inventory: [],
    attempt: undefined,
    inSync: false,
  });
}

/** Leaves `wanted` as the only ones of helmq's and its peer's finalizers on the resource. */
export async function setFinalizers(pass: Pass, wanted: string[]): Promise<void> {
  for (let { metadata } = pass.resource, attempt = 1; ; attempt++) {
    const held = heldFinalizers(pass.dialect, metadata);
    if (sameJson(held, wanted)) return;
    const finalizers = [...(metadata.finalizers ?? []).filter((name) => !held.includes(name)), ...wanted];
    try {
      const body = { metadata: { finalizers, resourceVersion: metadata.resourceVersion } };
      const written = await pass.kube.patch<KubeObject>(resourceAddress(pass), 'merge', body, { metadataOnly: true });
      // Only these two: a newer spec is for the next pass to see.
      Object.assign(pass.resource.metadata, { finalizers, resourceVersion: written.metadata.resourceVersion });
      return;
    } catch (error) {
      if (hasCode(error, 404) && wanted.length === 0) return;
      if (!hasCode(error, 409) || attempt === 5) throw error;
      const current = await pass.kube.getMetadata(resourceAddress(pass));
      if (current?.uid !== metadata.uid && wanted.length === 0) return;
      if (!current || current.uid !== metadata.uid || (current.deletionTimestamp && wanted.length > 0)) throw error;
      metadata = current;
    }
  }
}
