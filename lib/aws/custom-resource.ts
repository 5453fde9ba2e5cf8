import { setTimeout as sleep } from 'node:timers/promises';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { shortened } from '../util/text.ts';

const maxAnswerBytes = 4096;
const maxDataLength = 800;
const attempts = 3;

/** Where the answer to a request goes, and what it must repeat. Whoever has the URL can answer, so it is never logged. */
export interface Reply {
  ResponseURL: string;
  StackId: string;
  RequestId: string;
  LogicalResourceId: string;
  PhysicalResourceId: string;
}

/** Only a Create gets `newId`. After an Update, a new ID would make CloudFormation delete the resource with the old one. */
export function replyTo(event: CloudFormationCustomResourceEvent, newId = event.LogicalResourceId): Reply {
  const { ResponseURL, StackId, RequestId, LogicalResourceId } = event;
  const PhysicalResourceId = event.RequestType === 'Create' ? newId : event.PhysicalResourceId;
  return { ResponseURL, StackId, RequestId, LogicalResourceId, PhysicalResourceId };
}

/** A reason that is too long loses its middle, so the start of the cause and the hint both stay. */
export function answerBody({ ResponseURL, ...ids }: Reply, fault?: string, data: Record<string, string> = {}): Buffer {
  const Data = Object.fromEntries(Object.entries(data).map(([name, text]) => [name, shortened(text, maxDataLength)]));
  const Status = fault === undefined ? 'SUCCESS' : 'FAILED';
  for (let limit = maxAnswerBytes; ; limit -= 100) {
    const body = Buffer.from(JSON.stringify({ Status, Reason: fault && shortened(fault, limit), Data, ...ids }));
    if (body.length <= maxAnswerBytes || limit < 200) return body;
  }
}

/** Tells CloudFormation how a request ended. Until it hears, the deployment stands still. */
export async function answerCloudFormation(reply: Reply, fault?: string, data?: Record<string, string>): Promise<void> {
  // As bytes, so that fetch adds no content type, which the presigned URL does not cover.
  const body = answerBody(reply, fault, data);
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await fetch(reply.ResponseURL, { method: 'PUT', body, signal: AbortSignal.timeout(2500) });
      if (!response.ok) throw new Error(`CloudFormation refused the answer with HTTP ${response.status}`);
      return;
    } catch (error) {
      if (attempt === attempts) throw error;
      await sleep(500);
    }
  }
}
