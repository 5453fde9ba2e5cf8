import { timestamp } from '../util/duration.ts';
import { type Message, parseMessage } from './messages.ts';
import { maxBatch, type Queue } from './queue.ts';

const hideSeconds = 60;
const maxMessages = 5000;

/**
 * Shows each message of a queue once. SQS has no way to look without receiving, so every message that `visit` keeps
 * is hidden until the end and then put back.
 */
export async function browse(
  queue: Queue,
  visit: (message: Message) => Promise<'keep' | 'drop'> | 'keep' | 'drop',
  signal?: AbortSignal,
): Promise<void> {
  const kept = new Map<string, string>();
  try {
    for (let seen = 0; seen < maxMessages && !signal?.aborted; seen += maxBatch) {
      const batch = await queue.receive({ max: maxBatch, waitSeconds: 1, hideSeconds });
      const fresh = batch.filter(({ id }) => !kept.has(id));
      for (const { id, receiptHandle } of batch) kept.set(id, receiptHandle);
      if (fresh.length === 0) return;
      for (const { id, body, sentAt, receiptHandle } of fresh) {
        if ((await visit(parseMessage(body, timestamp(sentAt)))) === 'keep') continue;
        await queue.delete(receiptHandle);
        kept.delete(id);
      }
    }
  } finally {
    await Promise.allSettled([...kept.values()].map((receiptHandle) => queue.showAgain(receiptHandle, 0)));
  }
}
