import { CreateQueueCommand } from '@aws-sdk/client-sqs';
import { buildApp } from 'fauxqs';
import { type QueueLocation, sqsClientFor } from '../../queue/queues.ts';

export interface EmbeddedQueue {
  location: QueueLocation;
  stop(): Promise<void>;
}

/** An SQS server in this process, on loopback. It keeps nothing on disk, since the records can restore all of it. */
export async function startEmbeddedQueue(port = 0): Promise<EmbeddedQueue> {
  // `startFauxqs()` would listen on every interface.
  const app = buildApp({ logger: false });
  const endpoint = await app.listen({ host: '127.0.0.1', port });
  const stop = async (): Promise<void> => {
    const closed = app.close();
    // A long poll would hold the server open until its wait is over.
    app.server.closeAllConnections();
    await closed;
  };
  try {
    return { location: await createQueues(endpoint), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function createQueues(endpoint: string): Promise<QueueLocation> {
  const client = sqsClientFor(endpoint);
  const create = async (QueueName: string, Attributes: Record<string, string>): Promise<string> => {
    const { QueueUrl = '' } = await client.send(new CreateQueueCommand({ QueueName, Attributes }));
    return endpoint + new URL(QueueUrl).pathname;
  };
  const deadLetterUrl = await create('helmq-dead-letters', { MessageRetentionPeriod: String(14 * 24 * 3600) });
  const redrive = { deadLetterTargetArn: 'arn:aws:sqs:us-east-1:000000000000:helmq-dead-letters', maxReceiveCount: 10 };
  const queueUrl = await create('helmq-work', { VisibilityTimeout: '900', RedrivePolicy: JSON.stringify(redrive) });
  client.destroy();
  return { queueUrl, deadLetterUrl };
}
