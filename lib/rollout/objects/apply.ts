import { setTimeout as sleep } from 'node:timers/promises';
import { ReleaseError } from '../../failures/failure.ts';
import { isStaticFault } from '../../kube/api-failure.ts';
import { asNew, takeOverFields } from '../../kube/apply.ts';
import { untilServed } from '../../kube/served.ts';
import { isMetadataEnough } from '../../records/sightings.ts';
import type { Sent } from '../../release/commands.ts';
import { identityOf } from '../../release/object.ts';
import type { ApplyRollout } from '../../release/state.ts';
import { valueAt } from '../../util/json.ts';
import type { RolloutContext } from '../context.ts';
import { defines, isCrd } from '../prepare/crds.ts';
import { tryEachObject } from './batches.ts';
import { liveMetadata, loadRevision, objectsOf } from './manifest.ts';
import { withOwnership } from './marks.ts';
import type { Placed } from './place.ts';
import { noteApplied } from './seen.ts';
import { baselineOf, Sender } from './send.ts';

const schemaLagMs = [50, 100, 200, 400, 800];

export interface Applied extends Sent {
  refusals: { position: number; error: ReleaseError }[];
}

/** Applies the objects at some positions of a revision's manifest, and says which of them the server refused. */
export async function applyObjects(
  context: RolloutContext,
  rollout: ApplyRollout,
  positions: number[],
): Promise<Applied> {
  const { release } = await loadRevision(context, rollout.revision);
  const objects = await objectsOf(context, release, 'refuse');
  const batch = positions.flatMap((position) => objects[position] ?? []);
  const previous = baselineOf(context, rollout);
  const crds = objects.filter(isCrd);
  const sender = new Sender(context, rollout);

  const results = await tryEachObject(batch, async (placed) => {
    const live = sender.isClientSide ? undefined : await liveMetadata(context, placed);
    if (live) await takeOverFields(context.kube, placed.address, live, context.fieldManager);
    const object = withOwnership(placed.object, release, rollout.ownership);
    if (crds.some((crd) => defines(crd, placed))) await untilSchemaIsCurrent(context, placed);
    const options = { previous: () => previous(placed), wholeObject: !isMetadataEnough(placed.type) };
    noteApplied(context, placed, await sender.send({ ...placed, object }, options));
    context.live.delete(identityOf(placed.ref));
    return placed;
  });
  const refusals = results.flatMap((error, index) =>
    error instanceof ReleaseError ? { position: positions[index] ?? 0, error } : [],
  );
  // Neither says anything about an object, and the next ones would fare no better.
  context.signal.throwIfAborted();
  const stopping = refusals.find(({ error }) => error.trait === 'outage' || error.kind === 'Crash');
  if (stopping) throw stopping.error;

  // A later hook may be of a kind that one of these defines.
  const hookKinds = new Set(release.hooks?.map(({ kind }) => kind));
  const applied = results.flatMap((result) => (result instanceof ReleaseError ? [] : result.object));
  await untilServed(
    context.kube,
    applied.filter((crd) => hookKinds.has(valueAt(crd, ['spec', 'names', 'kind']) as string)),
  );
  return { ...sender.outcome, refusals };
}

/** For a moment after a CRD has changed, the server still judges by the old schema, and would refuse or drop a new field. */
async function untilSchemaIsCurrent({ kube, signal }: RolloutContext, { address, object }: Placed): Promise<void> {
  const write = { dryRun: true, metadataOnly: true, fieldValidation: 'Strict' } as const;
  for (const pause of schemaLagMs) {
    if (!(await kube.create(address, asNew(object), write).then(() => false, isStaticFault))) return;
    await sleep(pause, undefined, { signal });
  }
}
