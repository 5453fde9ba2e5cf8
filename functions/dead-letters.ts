import middy, { type MiddyfiedHandler } from '@middy/core';
import { deadLetterPass, type DeadLetterTally } from '../lib/hosts/dead-letters.ts';
import type { Host } from '../lib/hosts/host.ts';
import { withinInvocation } from '../lib/hosts/invocation.ts';

export function deadLettersHandler(host: Host): MiddyfiedHandler<unknown, DeadLetterTally> {
  return middy<unknown, DeadLetterTally>({ timeoutEarlyInMillis: 0 }).handler((_event, context) =>
    withinInvocation(host, context, (signal) => deadLetterPass(host, signal)),
  );
}
