import type { Message } from '../queue/messages.ts';
import { timestamp } from '../util/duration.ts';
import { shortened } from '../util/text.ts';
import { dialectFor, reconcile } from './reconcile.ts';
import type { Invocation, Services } from './services.ts';

/** Handles one message of the work queue. What cannot be acted on goes straight to the dead-letter queue. */
export async function handleMessage(
  services: Services,
  message: Message,
  body: string,
  invocation: Invocation,
): Promise<void> {
  if (message.type !== 'work') return deadLetterGarbled(services, body, 'a dead letter is no work');
  const dialect = dialectFor(services, message.key.type);
  if (dialect) return reconcile(services, dialect, message, invocation);
  return deadLetterGarbled(services, body, 'the message names a kind that this helmq does not serve');
}

export async function deadLetterGarbled(
  { log, queues }: Pick<Services, 'log' | 'queues'>,
  body: string,
  reason: string,
): Promise<void> {
  log.warn('dead-lettered a garbled message', { reason });
  // Escaping can make a body six times as long, and SQS takes 1 MiB.
  await queues.deadLetters.send({ type: 'garbled', body: shortened(body, 100_000), reason, time: timestamp() });
}
