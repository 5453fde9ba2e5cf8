import middy, { type MiddyfiedHandler } from '@middy/core';
import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import { handleBatch, type Host, withinInvocation } from '../lib/hosts/invocation.ts';

export function reconcileHandler(host: Host): MiddyfiedHandler<SQSEvent, SQSBatchResponse> {
  // middy's own early timeout would answer while the pass is still writing.
  return middy<SQSEvent, SQSBatchResponse>({ timeoutEarlyInMillis: 0 }).handler((event, context) =>
    withinInvocation(host, context, async (signal) => handleBatch(await host.services(), event, signal)),
  );
}
