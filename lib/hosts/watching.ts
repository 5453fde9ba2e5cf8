import { Delivery } from '../alerts/delivery.ts';
import type { Receiver } from '../alerts/receivers.ts';
import type { Services } from '../reconcile/services.ts';
import type { Heartbeat } from '../records/heartbeat.ts';
import { type Pulse, watch } from '../watcher/watch.ts';

/** The watcher, and beside it the delivery of notices and events, since it is the one part that always runs. */
export async function watchAndDeliver(
  services: Services,
  receivers: Promise<Receiver[]>,
  signal: AbortSignal,
  onPulse?: (pulse: Pulse) => void,
  onEnd?: (last: Heartbeat) => Promise<void>,
): Promise<void> {
  // The watcher does not wait for the receivers to be known.
  const delivery = receivers.then((known) => new Delivery(services, known, signal));
  await Promise.all([
    watch({ ...services, receivers: async () => (await delivery).status() }, signal, onPulse, onEnd),
    delivery.then((it) => it.run()),
  ]);
}
