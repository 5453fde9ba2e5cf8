import middy, { type MiddyfiedHandler } from '@middy/core';
import type { Receiver } from '../lib/alerts/receivers.ts';
import { type Host, withinInvocation } from '../lib/hosts/invocation.ts';
import { watchAndDeliver } from '../lib/hosts/watching.ts';
import type { Pulse } from '../lib/watcher/watch.ts';

/** Watches until the invocation is about to end. By then the schedule has started the next run. */
export function watchHandler(
  host: Host,
  receivers: () => Promise<Receiver[]>,
  onPulse: (pulse: Pulse) => void,
): MiddyfiedHandler<unknown, void> {
  return middy<unknown, void>({ timeoutEarlyInMillis: 0 }).handler((_event, context) =>
    withinInvocation(host, context, async (signal) => {
      await watchAndDeliver(await host.services(), receivers(), signal, onPulse);
    }),
  );
}
