import { SQSClient } from '@aws-sdk/client-sqs';
import { Queue, type Sender } from './queue.ts';

/** Where the queues are. The watcher publishes it in the cluster, so the commands need no flags. */
export interface QueueLocation {
  queueUrl: string;
  deadLetterUrl: string;
  /** In place of the origin of `queueUrl`. */
  endpoint?: string;
}

export interface Queues {
  location: QueueLocation;
  work: Queue;
  deadLetters: Queue;
  close(): void;
}

const loopbackHosts = ['127.0.0.1', 'localhost', '[::1]'];

export function sqsClientFor(endpoint: string): SQSClient {
  const { hostname } = new URL(endpoint);
  const isLocal = loopbackHosts.includes(hostname);
  const region = /(?:^|\.)sqs(?:-fips)?\.([a-z0-9-]+)\./.exec(hostname)?.[1];
  return new SQSClient({
    // Left to itself the client follows each queue URL's host, and asks the metadata service for credentials.
    endpoint,
    useQueueUrlAsEndpoint: false,
    region: region ?? process.env.AWS_REGION ?? 'us-east-1',
    // In Lambda the role's credentials are at hand, whatever the endpoint.
    credentials:
      isLocal && !process.env.AWS_LAMBDA_FUNCTION_NAME ? { accessKeyId: 'local', secretAccessKey: 'local' } : undefined,
    requestHandler: { connectionTimeout: 5000, socketTimeout: 30_000 },
  });
}

export function connectQueues(location: QueueLocation): Queues {
  for (const url of [location.queueUrl, location.deadLetterUrl]) {
    if (!/^https?:$/.test(URL.parse(url)?.protocol ?? '')) throw new Error(`"${url}" is not the URL of a queue`);
  }
  const client = sqsClientFor(location.endpoint ?? new URL(location.queueUrl).origin);
  return {
    location,
    work: new Queue(client, location.queueUrl),
    deadLetters: new Queue(client, location.deadLetterUrl),
    close: () => client.destroy(),
  };
}

/** The queues as one cluster uses them. */
export function queuesFrom(queues: Queues, sender: Sender): Queues {
  return { ...queues, work: queues.work.from(sender), deadLetters: queues.deadLetters.from(sender) };
}
