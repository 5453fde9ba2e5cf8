import { setTimeout as sleep } from 'node:timers/promises';
import { isStaticFault } from '../../kube/api-failure.ts';
import { asNew, takeOverFields } from '../../kube/apply.ts';
import { untilServed } from '../../kube/served.ts';
import { valueAt } from '../../util/json.ts';
import { identityOf } from '../../release/object.ts';
import type { ApplyRollout } from '../../release/state.ts';
import { forEachObject, runsOfOneKind } from '../batches.ts';
import type { RolloutContext, StepResult } from '../context.ts';
import { defines, isCrd } from '../crds.ts';
import { liveMetadata, loadRevision, objectsOf } from '../objects.ts';
import { withOwnership } from '../ownership.ts';
import type { Placed } from '../place.ts';
import { baselineOf, send } from '../send.ts';

const schemaLagMs = [50, 100, 200, 400, 800];

export async function apply(context: RolloutContext, rollout: ApplyRollout): Promise<StepResult> {
  const { release } = await loadRevision(context, rollout.revision);
  const objects = await objectsOf(context, release, 'refuse');
  const previous = baselineOf(context, rollout);
  const crds = objects.filter(isCrd);
  // A hook may have deleted or changed anything since preflight looked.
  if (Object.keys(rollout.hookRuns).length > 0) context.live.clear();

  for (const run of runsOfOneKind(objects.slice(rollout.cursor))) {
    await forEachObject(run, async (placed) => {
      const live = rollout.policy.method === 'client' ? undefined : await liveMetadata(context, placed);
      if (live) await takeOverFields(context.kube, placed.address, live, context.fieldManager);
      const object = withOwnership(placed.object, release, rollout.ownership);
      if (crds.some((crd) => defines(crd, placed))) await untilSchemaIsCurrent(context, placed);
      await send(context, rollout, { ...placed, object }, { previous: () => previous(placed) });
      context.live.delete(identityOf(placed.ref));
    });
    rollout.cursor = (rollout.cursor ?? 0) + run.length;
  }
  const hookKinds = new Set(release.hooks?.map(({ kind }) => kind));
  const definitions = crds.map(({ object }) => object);
  await untilServed(
    context.kube,
    definitions.filter((crd) => hookKinds.has(valueAt(crd, ['spec', 'names', 'kind']) as string)),
  );
  return undefined;
}

/** For a moment after a CRD has changed, the server still judges by the old schema, and would refuse or drop a new field. */
async function untilSchemaIsCurrent({ kube, signal }: RolloutContext, { address, object }: Placed): Promise<void> {
  const write = { dryRun: true, metadataOnly: true, fieldValidation: 'Strict' } as const;
  for (const pause of schemaLagMs) {
    if (!(await kube.create(address, asNew(object), write).then(() => false, isStaticFault))) return;
    await sleep(pause, undefined, { signal });
  }
}
