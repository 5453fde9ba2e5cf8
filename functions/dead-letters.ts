import middy, { type MiddyfiedHandler } from '@middy/core';
import { deadLetterPass, type DeadLetterTally } from '../lib/reconcile/dead-letter-pass.ts';
import { type Host, withinInvocation } from '../lib/hosts/invocation.ts';

export function deadLettersHandler(host: Host): MiddyfiedHandler<unknown, DeadLetterTally> {
  return middy<unknown, DeadLetterTally>({ timeoutEarlyInMillis: 0 }).handler((_event, context) =>
    withinInvocation(host, context, async (signal) => deadLetterPass(await host.services(), signal)),
  );
}
