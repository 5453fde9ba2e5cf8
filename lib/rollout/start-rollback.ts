import { ReleaseError } from '../failures/failure.ts';
import { timestamp } from '../util/duration.ts';
import type { ReleaseSpec } from '../release/spec.ts';
import { forEachObject } from './batches.ts';
import type { RolloutContext } from './context.ts';
import { liveMetadata, objectsOf } from './objects.ts';
import { isGood } from './revisions.ts';
import { newApplyRollout, storePending } from './store-pending.ts';

/** Starts a rollback to the last revision that was deployed and failed no test that counts. */
export async function startRollback(context: RolloutContext, spec: ReleaseSpec): Promise<void> {
  const { store, state } = context;
  const [failed, ...earlier] = state.revisions;
  const { ignoreTestFailures } = spec.upgrade.onFailure;
  const good = earlier.find((revision) => isGood(ignoreTestFailures ? { ...revision, tests: undefined } : revision));
  const stored = good && (await store.load(good.number));
  if (!failed || !good || !stored) throw new ReleaseError('Permanent', 'there is no earlier revision to roll back to');

  const revision = failed.number + 1;
  const info = {
    first_deployed: failed.firstDeployed,
    last_deployed: timestamp(),
    status: 'pending-rollback',
    description: `Rollback to ${good.number}`,
    notes: stored.release.info.notes,
  } as const;
  const release = { ...stored.release, version: revision, info };
  const rollout = newApplyRollout(spec, 'rollback', { revision, baseline: failed.number, follows: stored.release });
  rollout.isRemedy = true;
  if (spec.rollback.cleanupOnFail) {
    const objects = await objectsOf(context, release, 'refuse');
    const live = await forEachObject(objects, (placed) => liveMetadata(context, placed));
    rollout.added = objects.filter((_, index) => !live[index]).map(({ ref }) => ref);
  }
  const origin = { digest: good.digest, sourceRevision: good.sourceRevision, memo: good.memo };
  await storePending(context, { release, rollout, origin, labels: stored.metadata.labels });
}
