// In the Releases function: a request from CloudFormation, as far as the write. The wait for its verdict is a message.
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { replyTo } from '../../../aws/custom-resource.ts';
import { type StackStanding, standingOf } from '../../../aws/stacks.ts';
import { newPhysicalId, readPhysicalId } from '../../../declared/physical-id.ts';
import { placeIn, releaseIn } from '../../../declared/properties.ts';
import type { Progress, ReleaseStep, StackRequest } from '../../../declared/steps.ts';
import type { DeclaredRelease } from '../../../dialects/declared.ts';
import { messageOf, ReleaseError } from '../../../failures/failure.ts';
import { parseDuration } from '../../../util/duration.ts';
import { digestOf, sameJson } from '../../../util/json.ts';
import { sleepUnlessAborted } from '../../../util/sleep.ts';
import type { Provider } from './provider.ts';
import { answer, goOn } from './waits.ts';

type StackEvent = CloudFormationCustomResourceEvent;

const pauseMs = 3000;

export async function handleRequest(provider: Provider, event: StackEvent, signal: AbortSignal): Promise<void> {
  const startedAt = Date.now();
  const { StackId, LogicalResourceId, RequestId, RequestType } = event;
  const reply = replyTo(event, newPhysicalId(StackId, LogicalResourceId, RequestId));
  const asker = { reply, isCreate: RequestType === 'Create', isRollingBack: false };
  let progress: Progress = { outcome: 'stalled', message: 'the reconcile function gave no answer' };
  // A new role and its access entry take a while to work.
  while (progress.outcome === 'stalled' && !signal.aborted) {
    try {
      const standing = await standingOf(provider.rootStack, signal);
      asker.isRollingBack = standing.status.includes('ROLLBACK');
      const request = {
        ...{ stack: StackId, logicalId: LogicalResourceId, ...readPhysicalId(reply.PhysicalResourceId) },
        ...{ id: digestOf(RequestId, 12), isRollingBack: asker.isRollingBack, completedAt: standing.completedAt },
      };
      progress = isOutdated(event, standing)
        ? { outcome: 'failed', message: `the request came when its stack was already ${standing.status}` }
        : await provider.ask(await stepFor(provider, event, request, signal), signal);
    } catch (error) {
      if (signal.aborted) break;
      progress = { outcome: error instanceof ReleaseError ? 'failed' : 'stalled', message: messageOf(error) };
    }
    if (progress.outcome === 'stalled') await sleepUnlessAborted(pauseMs, signal);
  }
  if (progress.outcome !== 'working') return answer(provider, asker, progress);
  const { timeout, ...place } = placeIn(event.ResourceProperties);
  const patienceMs = parseDuration(timeout) ?? 0;
  return goOn(provider, { v: 1, ...asker, ...place, awaited: progress.awaited, startedAt, patienceMs }, progress);
}

/** A second copy of a request may come after its deployment has ended, and must not install what has been removed since. */
function isOutdated({ RequestType }: StackEvent, { status }: StackStanding): boolean {
  if (RequestType === 'Delete' || status === 'CREATE_IN_PROGRESS' || status === 'UPDATE_IN_PROGRESS') return false;
  return RequestType === 'Create' || status !== 'UPDATE_ROLLBACK_IN_PROGRESS';
}

async function stepFor(
  provider: Provider,
  event: StackEvent,
  request: StackRequest,
  signal: AbortSignal,
): Promise<ReleaseStep> {
  const { cluster, target } = placeIn(event.ResourceProperties);
  if (event.RequestType === 'Delete') return { do: 'withdraw', cluster, target, request };
  const earlier = event.RequestType === 'Update' ? placeIn(event.OldResourceProperties).target : target;
  const release = await withChart(provider, event.ResourceProperties, signal);
  return {
    do: 'declare',
    cluster,
    target,
    request,
    release,
    movedFrom: sameJson(earlier, target) ? undefined : earlier,
  };
}

async function withChart({ settings }: Provider, properties: unknown, signal: AbortSignal): Promise<DeclaredRelease> {
  const { release, asset } = releaseIn(properties);
  if (!asset) return release;
  const [{ readObject }, { packagedChart }] = await Promise.all([
    import('../../../aws/s3.ts'),
    import('../../../declared/chart-asset.ts'),
  ]);
  const bytes = await readObject(asset, signal).catch((error: unknown) => {
    throw new Error(`chartAsset: cannot read s3://${asset.Bucket}/${asset.Key}: ${messageOf(error)}`, { cause: error });
  });
  return { ...release, archive: (await packagedChart(asset.Key, bytes, settings)).toString('base64') };
}
