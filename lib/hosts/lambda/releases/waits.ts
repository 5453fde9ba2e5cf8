// In the Releases function: one look at a release whose verdict a deployment waits for, and the answer.
import { answerCloudFormation } from '../../../aws/custom-resource.ts';
import { failedPhysicalId } from '../../../declared/physical-id.ts';
import type { Progress } from '../../../declared/steps.ts';
import { afterLook, type Wait, waitSchema } from '../../../declared/wait.ts';
import { messageOf } from '../../../failures/failure.ts';
import type { Provider } from './provider.ts';

// By then CloudFormation no longer listens.
const expiryMs = 65 * 60_000;

export async function handleWait(provider: Provider, body: string, signal: AbortSignal): Promise<void> {
  const wait = waitSchema.parse(JSON.parse(body));
  if (Date.now() - wait.startedAt > expiryMs) return;
  const { cluster, target, awaited } = wait;
  const progress = await provider
    .ask({ do: 'look', cluster, target, awaited }, signal)
    .catch((error: unknown): Progress => ({ outcome: 'stalled', message: messageOf(error) }));
  return goOn(provider, wait, progress);
}

export function goOn(provider: Provider, wait: Wait, progress: Progress): Promise<void> {
  const next = afterLook(wait, progress, Date.now());
  if (next.do === 'wait') return provider.send(next.wait, next.delayMs);
  return answer(provider, wait, next.fault === undefined ? progress : { outcome: 'failed', message: next.fault });
}

export function answer(
  { log }: Provider,
  { reply, isCreate, isRollingBack }: Pick<Wait, 'reply' | 'isCreate' | 'isRollingBack'>,
  { outcome, message }: Progress,
): Promise<void> {
  const fields = { resource: reply.LogicalResourceId };
  if (outcome === 'done') {
    log.info(message, fields);
    return answerCloudFormation(reply);
  }
  // A failed rollback would leave the stack stuck, for all of its clusters.
  if (isRollingBack && !isCreate) {
    log.error(`the rollback goes on, although ${message}`, fields);
    return answerCloudFormation(reply);
  }
  log.warn(message, fields);
  const PhysicalResourceId = isCreate ? failedPhysicalId(reply.PhysicalResourceId) : reply.PhysicalResourceId;
  return answerCloudFormation({ ...reply, PhysicalResourceId }, message);
}
