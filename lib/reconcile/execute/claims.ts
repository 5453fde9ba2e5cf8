import { ignoring } from '../../kube/error.ts';
import { type Claim, claimAddress, claimedStorage, readClaim, releaseClaim, takeClaim } from '../../records/claims.ts';
import { referenceId } from '../../records/published.ts';
import type { Executors } from '../../release/commands.ts';
import { releaseInHand, type ResourceFacts } from '../../release/observation.ts';
import { releaseName, type ReleaseTarget } from '../../release/spec.ts';
import { findTwin } from '../../rollout/history/twin.ts';
import { observeResource } from '../observe.ts';
import { ownsCrd } from '../references.ts';
import type { Worker } from '../worker.ts';

/** The claim on the Helm release. */
export const claimExecutors = {
  'read-claim': (worker, _, pass) => holderOf(worker, releaseInHand(pass).target),

  async 'take-claim'(worker, _, pass) {
    const { target } = releaseInHand(pass);
    const claim = await takeClaim(worker.records, worker.lock.record, target);
    wakeOnChange(worker, target, claim);
    return { holder: claim.spec.holderIdentity };
  },

  async 'release-claim'({ records, lock, references }, _, { state: { target } }) {
    if (!target) return;
    await releaseClaim(records, lock.record, target);
    delete references[referenceId(claimAddress(records, target))];
  },

  async 'check-destination'(worker, { target }, pass) {
    // Reading the history first keeps a tenant from giving up its release for one that it has no right to touch.
    await worker.contextFor(target, releaseInHand(pass).actor).store.history();
    return holderOf(worker, target);
  },

  async 'find-twin'({ kube, records }, { destination }, pass) {
    const { target } = releaseInHand(pass);
    const claimed = await claimedStorage(records, target);
    const places = claimed.map((storageNamespace) => ({ storageNamespace, driver: 'secret' as const }));
    return { found: await findTwin(kube, target, destination ? [...places, destination] : places) };
  },

  async 'find-rivals'({ services, kube, references }, _, pass) {
    const { target } = releaseInHand(pass);
    const rivals: ResourceFacts[] = [];
    for (const dialect of services.dialects) {
      const { type } = dialect;
      const fieldSelector = dialect.namesReleaseAfterResource ? `metadata.name=${target.name}` : undefined;
      const resources = (await kube.list({ type }, { fieldSelector }).catch(ignoring(404))) ?? [];
      for (const resource of resources.filter(({ metadata }) => metadata.finalizers?.length)) {
        if (releaseName(dialect.readRemoval(resource).target) !== releaseName(target)) continue;
        const rival = observeResource(dialect, resource, await ownsCrd(kube, type));
        if (rival.key === pass.observed.resource.key || !rival.isManaged || rival.finalizer === 'none') continue;
        references[referenceId({ type, ...resource.metadata })] = resource.metadata.resourceVersion ?? null;
        rivals.push(rival);
      }
    }
    return rivals;
  },
} satisfies Partial<Executors<Worker>>;

async function holderOf(worker: Worker, target: ReleaseTarget): Promise<{ holder?: string }> {
  const { claim, isAbandoned } = await readClaim(worker.records, worker.lock.record, target);
  wakeOnChange(worker, target, claim);
  return { holder: isAbandoned ? undefined : claim?.spec.holderIdentity };
}

/** The holder takes a claim again as soon as it is deleted, and one that waits for it goes on as soon as it is free. */
function wakeOnChange({ records, references }: Worker, target: ReleaseTarget, claim: Claim | undefined): void {
  references[referenceId(claimAddress(records, target))] = claim?.metadata.resourceVersion ?? null;
}
