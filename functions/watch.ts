import middy, { type MiddyfiedHandler } from '@middy/core';
import { type Host, withinInvocation } from '../lib/hosts/invocation.ts';
import { type Pulse, watch } from '../lib/watcher/watch.ts';

/** Watches until the invocation is about to end. By then the schedule has started the next run. */
export function watchHandler(host: Host, onPulse: (pulse: Pulse) => void): MiddyfiedHandler<unknown, void> {
  return middy<unknown, void>({ timeoutEarlyInMillis: 0 }).handler((_event, context) =>
    withinInvocation(host, context, async (signal) => watch(await host.services(), signal, onPulse)),
  );
}
