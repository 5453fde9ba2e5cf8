import { setMaxListeners } from 'node:events';
import type { Context, SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { messageOf } from '../failures/failure.ts';
import { parseMessage } from '../queue/messages.ts';
import { handleMessage } from '../reconcile/handle-message.ts';
import type { Invocation, Pace, Services } from '../reconcile/services.ts';
import { timestamp } from '../util/duration.ts';
import { formatKey } from '../release/key.ts';

/** What a handler needs of its host: Lambda, or the local runner. */
export interface Host {
  services(): Promise<Services>;
  /** Fires when the host is stopping. */
  shutdown?: AbortSignal;
}

/** Lambda gives no `pace`, since there each pass has a sandbox to itself. */
export type PacedContext = Context & { pace?: Pace };

// Time to end the Helm child, save the rollout's place and unlock.
export const marginMs = 10_000;

/** Runs work under a signal that fires shortly before the invocation ends, and waits for the work to wind up. */
export async function withinInvocation<T>(
  host: Host,
  context: Pick<Context, 'getRemainingTimeInMillis'>,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const remaining = context.getRemainingTimeInMillis();
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const timeout = new DOMException('the invocation is about to end', 'TimeoutError');
  const timer = setTimeout(() => controller.abort(timeout), remaining - Math.min(marginMs, remaining / 4));
  const stop = (): void => controller.abort();
  if (host.shutdown?.aborted) stop();
  host.shutdown?.addEventListener('abort', stop);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    host.shutdown?.removeEventListener('abort', stop);
  }
}

/** A release's failure is on its record, so a message fails only when not even that could be written. */
export async function handleBatch(
  services: Services,
  { Records }: SQSEvent,
  invocation: Invocation,
): Promise<SQSBatchResponse> {
  const failed = await Promise.all(
    Records.map(async ({ messageId, receiptHandle, body, attributes }) => {
      try {
        await handleMessage(services, body, invocation);
        return [];
      } catch (error) {
        const message = parseMessage(body, timestamp());
        services.log.error('cannot handle a message, which will come back', {
          release: message.type === 'work' ? formatKey(message.key) : undefined,
          messageId,
          error: messageOf(error),
        });
        // The queue's own visibility timeout is many times the function's.
        const seconds = Math.min(2 ** Number(attributes.ApproximateReceiveCount), 300);
        await services.queues.work.showAgain(receiptHandle, seconds).catch(() => {});
        return [{ itemIdentifier: messageId }];
      }
    }),
  );
  return { batchItemFailures: failed.flat() };
}
