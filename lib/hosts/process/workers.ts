import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Context, SQSEvent, SQSRecord } from 'aws-lambda';
import { deadLettersHandler } from '../../../functions/dead-letters.ts';
import { reconcileHandler } from '../../../functions/reconcile.ts';
import { messageOf } from '../../failures/failure.ts';
import type { Received } from '../../queue/queue.ts';
import type { Services } from '../../reconcile/services.ts';

const invocationMs = 5 * 60_000;

function newContext(): Context {
  const deadline = Date.now() + invocationMs;
  return { getRemainingTimeInMillis: () => deadline - Date.now() } as Context;
}

function eventFor({ id, body, receiptHandle, receiveCount }: Received): SQSEvent {
  const record = { messageId: id, body, receiptHandle, attributes: { ApproximateReceiveCount: String(receiveCount) } };
  return { Records: [record as SQSRecord] };
}

/** Does for the Lambda handlers what AWS would: feeds one the queue, a message at a time, and runs the other on a schedule. */
export async function runWorkers(services: Services, concurrency: number, shutdown: AbortSignal): Promise<void> {
  const { queues, log, settings } = services;
  setMaxListeners(0, shutdown);
  const host = { services: () => Promise.resolve(services), shutdown };
  const [reconcile, deadLetters] = [reconcileHandler(host), deadLettersHandler(host)];
  const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal: shutdown }).catch(() => {});
  const repeat = async (what: string, pauseMs: number, step: () => Promise<unknown>): Promise<void> => {
    for (let wasFailing = false; !shutdown.aborted;) {
      try {
        await step();
        wasFailing = false;
      } catch (error) {
        if (!shutdown.aborted && !wasFailing) log.error(`cannot ${what}`, { error: messageOf(error) });
        wasFailing = true;
        await pause(pauseMs);
      }
    }
  };

  const work = async (): Promise<void> => {
    for (const message of await queues.work.receive({ max: 1, waitSeconds: 20, signal: shutdown })) {
      const { batchItemFailures } = await reconcile(eventFor(message), newContext());
      if (batchItemFailures.length === 0) await queues.work.delete(message.receiptHandle);
    }
  };
  const tidy = async (): Promise<void> => {
    await pause(settings.deadLetterPass);
    if (!shutdown.aborted) await deadLetters({}, newContext());
  };
  const workers = Array.from({ length: concurrency }, () => repeat('work the queue', 1000, work));
  await Promise.all([...workers, repeat('tidy the dead-letter queue', 0, tidy)]);
}
