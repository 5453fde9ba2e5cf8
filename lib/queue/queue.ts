import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  ReceiveMessageCommand,
  SendMessageBatchCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import { formatMessage, groupOf, type Message } from './messages.ts';

export interface Received {
  id: string;
  body: string;
  receiptHandle: string;
  receiveCount: number;
  sentAt: number;
}

export interface ReceiveOptions {
  max: number;
  waitSeconds: number;
  /** In place of the queue's visibility timeout. */
  hideSeconds?: number;
  signal?: AbortSignal;
}

export interface QueueDepth {
  waiting: number;
  inFlight: number;
  delayed: number;
}

/** The cluster whose messages are sent. */
export interface Sender {
  cluster?: string;
  isFleet?: boolean;
}

export const maxBatch = 10;
const maxDelaySeconds = 900;

export class Queue {
  readonly #client: SQSClient;
  readonly url: string;
  readonly #sender: Sender;
  /** Messages that this process has received and not begun. SQS counts them as in flight, but they are still waiting. */
  readonly readAhead: { count: number };

  constructor(client: SQSClient, url: string, sender: Sender = {}, readAhead = { count: 0 }) {
    this.#client = client;
    this.url = url;
    this.#sender = sender;
    this.readAhead = readAhead;
  }

  /** The same queue, which names a cluster in all that it sends. */
  from(sender: Sender): Queue {
    return new Queue(this.#client, this.url, sender, this.readAhead);
  }

  /** Sends up to `maxBatch` messages, and resolves with those that SQS did not accept. */
  async sendBatch<T extends Message>(messages: T[], delayMs = 0): Promise<T[]> {
    const { cluster, isFleet } = this.#sender;
    const named = messages.map((message): Message => ({ ...message, cluster: message.cluster ?? cluster }));
    const Entries = named.map((message, index) => ({
      Id: String(index),
      MessageBody: formatMessage(message),
      DelaySeconds: Math.min(Math.ceil(Math.max(0, delayMs) / 1000), maxDelaySeconds),
      // On a standard queue a group gives fair queueing, and no ordering.
      MessageGroupId: groupOf(message, isFleet),
    }));
    const { Failed = [] } = await this.#client.send(new SendMessageBatchCommand({ QueueUrl: this.url, Entries }));
    return messages.filter((_, index) => Failed.some(({ Id }) => Id === String(index)));
  }

  async send(message: Message, delayMs = 0): Promise<void> {
    const refused = await this.sendBatch([message], delayMs);
    if (refused.length > 0) throw new Error(`SQS did not accept a message for ${this.url}`);
  }

  async receive({ max, waitSeconds, hideSeconds, signal }: ReceiveOptions): Promise<Received[]> {
    const command = new ReceiveMessageCommand({
      QueueUrl: this.url,
      MaxNumberOfMessages: max,
      WaitTimeSeconds: waitSeconds,
      VisibilityTimeout: hideSeconds,
      MessageSystemAttributeNames: ['ApproximateReceiveCount', 'SentTimestamp'],
    });
    const { Messages = [] } = await this.#client.send(command, { abortSignal: signal });
    return Messages.map(({ MessageId = '', Body = '', ReceiptHandle = '', Attributes }) => ({
      id: MessageId,
      body: Body,
      receiptHandle: ReceiptHandle,
      receiveCount: Number(Attributes?.ApproximateReceiveCount),
      sentAt: Number(Attributes?.SentTimestamp),
    }));
  }

  async delete(receiptHandle: string): Promise<void> {
    await this.#client.send(new DeleteMessageCommand({ QueueUrl: this.url, ReceiptHandle: receiptHandle }));
  }

  async showAgain(receiptHandle: string, afterSeconds: number): Promise<void> {
    const input = { QueueUrl: this.url, ReceiptHandle: receiptHandle, VisibilityTimeout: afterSeconds };
    await this.#client.send(new ChangeMessageVisibilityCommand(input));
  }

  async depth(abortSignal?: AbortSignal): Promise<QueueDepth> {
    const { Attributes: counts } = await this.#client.send(
      new GetQueueAttributesCommand({
        QueueUrl: this.url,
        AttributeNames: [
          'ApproximateNumberOfMessages',
          'ApproximateNumberOfMessagesNotVisible',
          'ApproximateNumberOfMessagesDelayed',
        ],
      }),
      { abortSignal },
    );
    return {
      waiting: Number(counts?.ApproximateNumberOfMessages ?? 0) + this.readAhead.count,
      inFlight: Math.max(0, Number(counts?.ApproximateNumberOfMessagesNotVisible ?? 0) - this.readAhead.count),
      delayed: Number(counts?.ApproximateNumberOfMessagesDelayed ?? 0),
    };
  }
}
