import middy, { type MiddyfiedHandler } from '@middy/core';
import type { SQSBatchResponse, SQSEvent } from 'aws-lambda';
import type { Host } from '../lib/hosts/host.ts';
import { type PacedContext, withinInvocation } from '../lib/hosts/invocation.ts';
import { handleBatch } from '../lib/hosts/work.ts';

export function reconcileHandler(host: Host): MiddyfiedHandler<SQSEvent, SQSBatchResponse, Error, PacedContext> {
  // middy's own early timeout would answer while the pass is still writing.
  return middy<SQSEvent, SQSBatchResponse, Error, PacedContext>({ timeoutEarlyInMillis: 0 }).handler((event, context) =>
    withinInvocation(host, context, (signal) => handleBatch(host, event, { signal, pace: context.pace })),
  );
}
