import type { Outgoing } from '../records/outgoing.ts';
import { digestOf } from '../util/json.ts';
import { noticeBody } from './notice-body.ts';
import { codeOf, expectAccepted, NotDelivered, post } from './post.ts';

/** Somewhere that messages go. Only `send` knows its address, which may be a secret. */
export interface Receiver {
  /** Names its progress in the cluster. */
  id: string;
  /** For people, such as `URL 2`. */
  name: string;
  takes: Outgoing['type'];
  /** Notices of one group reach it as one message. */
  isGrouped?: boolean;
  /** What is wrong with how it was given. Messages wait until that is put right. */
  fault?: string;
  /** Throws `NotDelivered`. */
  send(messages: Outgoing[], signal: AbortSignal): Promise<void>;
}

const topicArn = /^arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}$/;

/** Spaces and line breaks part addresses, and so does a comma that another address follows. */
export function addressesIn(text: string): string[] {
  return text.split(/,?\s+|,(?=https?:|arn:)/).filter(Boolean);
}

/** A receiver for each address. It is named by its position among them. */
export function noticeReceivers(addresses: string[], deployment: string): Receiver[] {
  return [...new Set(addresses)].map((address, index) => {
    if (topicArn.test(address)) return topicReceiver(address, `topic ${index + 1}`, deployment);
    const [url, name] = [httpUrlOf(address), `URL ${index + 1}`];
    if (!url) return brokenReceiver(name, 'it is neither an http or https URL nor the ARN of a standard SNS topic');
    return {
      ...{ id: idOf(address), name, takes: 'notice', isGrouped: true },
      async send(messages, signal) {
        const notices = messages.filter((message) => message.type === 'notice');
        expectAccepted(await post(url, noticeBody(notices, deployment), signal));
      },
    };
  });
}

export function topicReceiver(arn: string, name: string, deployment: string): Receiver {
  return {
    ...{ id: idOf(arn), name, takes: 'notice' },
    async send(messages, signal) {
      const { publishNotice } = await import('../aws/notices.ts');
      for (const { notice } of messages.filter((message) => message.type === 'notice')) {
        await publishNotice(notice, { name: deployment, topicArn: arn }, signal).catch((error: unknown) => {
          const code = codeOf(error);
          throw new NotDelivered(`cannot publish to it: ${code}`, code.startsWith('InvalidParameter'));
        });
      }
    },
  };
}

export const eventsReceiverName = 'notification-controller';

export function eventsReceiver(address: string): Receiver {
  const [url, name] = [httpUrlOf(address), eventsReceiverName];
  if (!url) return brokenReceiver(name, 'it is not an http or https URL', 'event');
  return {
    ...{ id: 'events', name, takes: 'event' },
    async send(messages, signal) {
      for (const { event } of messages.filter((message) => message.type === 'event')) {
        const status = await post(url, event, signal);
        // This is its answer to an event that it has had lately.
        if (status !== 429) expectAccepted(status);
      }
    },
  };
}

export function brokenReceiver(name: string, fault: string, takes: Receiver['takes'] = 'notice'): Receiver {
  return { id: idOf(name), name, takes, fault, send: () => Promise.reject(new NotDelivered(fault)) };
}

function httpUrlOf(address: string): URL | null {
  return /^https?:\/\//i.test(address) ? URL.parse(address) : null;
}

/** Too short to confirm a guess at a long secret. */
function idOf(address: string): string {
  return digestOf(address, 8);
}
