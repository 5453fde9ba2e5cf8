import type { Receiver } from '../alerts/receivers.ts';
import { faultOf } from '../alerts/send.ts';
import type { Outage } from '../queue/messages.ts';
import { clusterNotice } from '../release/notice.ts';
import { timestamp } from '../util/duration.ts';
import type { Host, Member } from './host.ts';

// `faultOf` gives a request three seconds more.
const answerMs = 5000;

/**
 * Tells each receiver once that a cluster cannot be reached, and once that it is back. `letters` are the cluster's, just
 * taken from the dead-letter queue. The first pass that finds a fault only leaves a letter, so a restart wakes nobody.
 */
export async function trackOutage(
  host: Host,
  { name: cluster, log }: Member,
  fault: string | undefined,
  letters: Outage[],
): Promise<void> {
  if (cluster === undefined || (!fault && letters.length === 0)) return;
  const [first] = letters.toSorted((a, b) => a.time.localeCompare(b.time));
  const time = first?.time ?? timestamp();
  const before = new Set(letters.flatMap(({ told }) => told));
  const notice = fault
    ? clusterNotice('unreachable', cluster, `Since ${time}: ${fault}`)
    : clusterNotice(
        'reachable',
        cluster,
        `It had been unreachable since ${time}. Its releases catch up by themselves.`,
      );

  /** Resolves to whether the receiver now takes the cluster for unreachable. */
  const tell = async (receiver: Receiver): Promise<boolean> => {
    const knows = before.has(receiver.id);
    if (knows === Boolean(fault)) return knows;
    const message = { type: 'notice', at: timestamp(), release: '', group: notice.event, notice } as const;
    const failed = await faultOf((signal) => receiver.send([message], signal), AbortSignal.timeout(answerMs));
    if (failed) log.warn(`cannot deliver to ${receiver.name}, and will try again: ${failed.message}`);
    return failed ? knows : !knows;
  };
  const receivers = first ? await host.outageReceivers() : [];
  const knowing = await Promise.all(receivers.map(tell));
  const told = receivers.filter((_, index) => knowing[index]).map(({ id }) => id);
  if (!first) log.warn('cannot reach the cluster', { error: fault });
  if (!fault && told.length === 0) return log.info('the cluster can be reached again');
  await host.queues.deadLetters.send({ type: 'outage', cluster, reason: fault ?? first?.reason ?? '', time, told });
}
