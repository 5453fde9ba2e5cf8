import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { messageOf } from '../failures/failure.ts';
import { type Message, parseMessage } from '../queue/messages.ts';
import { deadLetterGarbled, handleMessage } from '../reconcile/handle-message.ts';
import type { Invocation } from '../reconcile/services.ts';
import { formatKey } from '../release/key.ts';
import { timestamp } from '../util/duration.ts';
import type { Host, Member } from './host.ts';
import { initialise } from './init.ts';
import { breakerOf } from './reach.ts';

/** A release's failure is on its record, so a message fails only when not even that could be written. */
export async function handleBatch(
  host: Host,
  { Records }: SQSEvent,
  invocation: Invocation,
): Promise<SQSBatchResponse> {
  const failed = await Promise.all(
    Records.map(async ({ messageId, receiptHandle, body, attributes }) => {
      const message = parseMessage(body, timestamp());
      let member: Member | undefined;
      try {
        member = await host.member(message.cluster);
        await handle(host, member, message, body, invocation);
        return [];
      } catch (error) {
        host.log.error('cannot handle a message, which will come back', {
          cluster: member?.name ?? message.cluster,
          release: message.type === 'work' ? formatKey(message.key) : undefined,
          messageId,
          error: messageOf(error),
        });
        // The queue's own visibility timeout is many times the function's.
        const seconds = Math.min(2 ** Number(attributes.ApproximateReceiveCount), 300);
        await host.queues.work.showAgain(receiptHandle, seconds).catch(() => {});
        return [{ itemIdentifier: messageId }];
      }
    }),
  );
  return { batchItemFailures: failed.flat() };
}

async function handle(
  host: Host,
  member: Member | undefined,
  message: Message,
  body: string,
  invocation: Invocation,
): Promise<void> {
  if (message.type === 'garbled') return deadLetterGarbled(host, body, message.reason);
  if (!member) return host.log.warn('dropped a message for a cluster that is not served', { cluster: message.cluster });
  if (message.type === 'init') {
    // The watcher asks again.
    const signal = AbortSignal.any([invocation.signal, AbortSignal.timeout(20_000)]);
    return initialise(await member.services(), signal).catch((error: unknown) =>
      member.log.warn('cannot initialise the cluster yet', { error: messageOf(error) }),
    );
  }
  // The watcher compares states, so nothing is lost with a message.
  if (host.isFleet && (await breakerOf(member).fault())) return;
  return handleMessage(await member.services(), message, body, invocation);
}
