import { addAbortListener } from 'node:events';
import type { Batch } from './batches.ts';
import { codeOf, NotDelivered } from './post.ts';
import type { Receiver } from './receivers.ts';

export interface Sent {
  /** Of the messages that the receiver accepted. */
  names: string[];
  /** Why it did not accept the first of the others. */
  reason?: string;
}

const answerMs = 10_000;
// A request that is cut off may have arrived, and would then arrive twice.
const graceMs = 3000;
const maxRefusals = 5;

/** Sends batches in order, and begins none after `until`. It goes past a refused one, except with the same releases. */
export async function sendBatches(
  receiver: Receiver,
  batches: Batch[],
  until: number,
  stopping: AbortSignal,
): Promise<Sent> {
  const sent: Sent = { names: [] };
  const heldBack = new Set<string>();
  let refusals = 0;
  for (const { messages } of batches) {
    if (stopping.aborted || Date.now() > until) break;
    if (!messages.some(({ release }) => heldBack.has(release))) {
      const fault = await faultOf((signal) => receiver.send(messages, signal), stopping);
      if (!fault) {
        sent.names.push(...messages.map(({ name }) => name));
        continue;
      }
      sent.reason ??= fault.message;
      if (!fault.isRefusal || ++refusals === maxRefusals) break;
    }
    for (const { release } of messages) heldBack.add(release);
  }
  return sent;
}

/** Why one request was not delivered. Once `stopping` fires, it gets a little longer. */
export async function faultOf(
  send: (signal: AbortSignal) => Promise<void>,
  stopping: AbortSignal,
): Promise<NotDelivered | undefined> {
  const limit = new AbortController();
  const giveUpAfter = (ms: number): NodeJS.Timeout => setTimeout(() => limit.abort(), ms);
  const timers = [giveUpAfter(answerMs)];
  const listener = addAbortListener(stopping, () => timers.push(giveUpAfter(graceMs)));
  try {
    await send(limit.signal);
    return undefined;
  } catch (error) {
    if (limit.signal.aborted) return new NotDelivered('it gave no answer in time');
    return error instanceof NotDelivered ? error : new NotDelivered(`cannot send to it: ${codeOf(error)}`);
  } finally {
    listener[Symbol.dispose]();
    timers.forEach(clearTimeout);
    limit.abort();
  }
}
