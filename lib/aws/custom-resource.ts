import { setTimeout as sleep } from 'node:timers/promises';
import type { CloudFormationCustomResourceEvent } from 'aws-lambda';
import { shortened } from '../util/text.ts';

// The whole answer may have 4,096 bytes.
const maxReasonLength = 800;
const attempts = 3;

/** Tells CloudFormation how a request ended. Until it hears, the deployment stands still. */
export async function answerCloudFormation(
  event: CloudFormationCustomResourceEvent,
  fault?: string,
  data: Record<string, string> = {},
): Promise<void> {
  const { StackId, RequestId, LogicalResourceId, ResponseURL } = event;
  const answer = {
    Status: fault === undefined ? 'SUCCESS' : 'FAILED',
    Reason: fault && shortened(fault, maxReasonLength),
    Data: Object.fromEntries(Object.entries(data).map(([name, text]) => [name, shortened(text, maxReasonLength)])),
    // A new ID would make CloudFormation delete the resource with the old one.
    PhysicalResourceId: event.RequestType === 'Create' ? LogicalResourceId : event.PhysicalResourceId,
    ...{ StackId, RequestId, LogicalResourceId },
  };
  // As bytes, so that fetch adds no content type, which the presigned URL does not cover.
  const body = Buffer.from(JSON.stringify(answer));
  for (let attempt = 1; ; attempt++) {
    try {
      const response = await fetch(ResponseURL, { method: 'PUT', body, signal: AbortSignal.timeout(2500) });
      if (!response.ok) throw new Error(`CloudFormation refused the answer with HTTP ${response.status}`);
      return;
    } catch (error) {
      if (attempt === attempts) throw error;
      await sleep(500);
    }
  }
}
