import { parseMessage } from '../queue/messages.ts';
import { timestamp } from '../util/duration.ts';
import { shortened } from '../util/text.ts';
import { dialectFor, reconcile } from './reconcile.ts';
import type { Invocation, Services } from './services.ts';

/** Handles one message of the work queue. What cannot be acted on goes straight to the dead-letter queue. */
export async function handleMessage(services: Services, body: string, invocation: Invocation): Promise<void> {
  const time = timestamp();
  const message = parseMessage(body, time);
  const dialect = message.type === 'work' ? dialectFor(services, message.key.type) : undefined;
  if (message.type === 'work' && dialect) return reconcile(services, dialect, message, invocation);

  const reasons = {
    work: 'the message names a kind that this helmq does not serve',
    'dead-letter': 'a dead letter is no work',
  };
  const reason = message.type === 'garbled' ? message.reason : reasons[message.type];
  services.log.warn('dead-lettered a garbled message', { reason });
  // Escaping can make a body six times as long, and SQS takes 1 MiB.
  await services.queues.deadLetters.send({ type: 'garbled', body: shortened(body, 100_000), reason, time });
}
