import middy, { type MiddyfiedHandler } from '@middy/core';
import { marginMs, withinInvocation } from '../lib/hosts/invocation.ts';
import type { LambdaHost } from '../lib/hosts/lambda/host.ts';
import type { Measurements } from '../lib/hosts/lambda/pulses.ts';
import { runWatcher } from '../lib/hosts/lambda/watcher-run.ts';

export function watchHandler(
  host: LambdaHost,
  measure: (values: Measurements) => void,
): MiddyfiedHandler<unknown, void> {
  return middy<unknown, void>({ timeoutEarlyInMillis: 0 }).handler((_event, context) => {
    const endsAt = Date.now() + context.getRemainingTimeInMillis() - marginMs;
    return withinInvocation(host, context, (signal) => runWatcher(host, { signal, endsAt }, measure));
  });
}
