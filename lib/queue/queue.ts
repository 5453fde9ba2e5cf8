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

export const maxBatch = 10;
const maxDelaySeconds = 900;

export class Queue {
  readonly #client: SQSClient;
  readonly url: string;
  /** Messages that this process has received and not begun. SQS counts them as in flight, but they are still waiting. */
  readAhead = 0;

  constructor(client: SQSClient, url: string) {
    this.#client = client;
    this.url = url;
  }

  /** Sends up to `maxBatch` messages, and resolves with those that SQS did not accept. */
  async sendBatch<T extends Message>(messages: T[], delayMs = 0): Promise<T[]> {
    const Entries = messages.map((message, index) => ({
      Id: String(index),
      MessageBody: formatMessage(message),
      DelaySeconds: Math.min(Math.ceil(Math.max(0, delayMs) / 1000), maxDelaySeconds),
      // On a standard queue a group gives fair queueing, and no ordering.
      MessageGroupId: groupOf(message),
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

  async depth(): Promise<QueueDepth> {
    const { Attributes: counts } = await this.#client.send(
      new GetQueueAttributesCommand({
        QueueUrl: this.url,
        AttributeNames: [
          'ApproximateNumberOfMessages',
          'ApproximateNumberOfMessagesNotVisible',
          'ApproximateNumberOfMessagesDelayed',
        ],
      }),
    );
    return {
      waiting: Number(counts?.ApproximateNumberOfMessages ?? 0) + this.readAhead,
      inFlight: Math.max(0, Number(counts?.ApproximateNumberOfMessagesNotVisible ?? 0) - this.readAhead),
      delayed: Number(counts?.ApproximateNumberOfMessagesDelayed ?? 0),
    };
  }
}
