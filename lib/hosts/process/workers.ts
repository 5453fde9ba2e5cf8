import { EventEmitter, once, setMaxListeners } from 'node:events';
import type { Context, SQSEvent, SQSRecord } from 'aws-lambda';
import { deadLettersHandler } from '../../../functions/dead-letters.ts';
import { reconcileHandler } from '../../../functions/reconcile.ts';
import { messageOf } from '../../failures/failure.ts';
import { maxBatch, type Received } from '../../queue/queue.ts';
import type { Pace } from '../../reconcile/services.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import type { PacedContext } from '../invocation.ts';
import { Backlog, type Turn } from './backlog.ts';
import { paceOf, slowCommandMs } from './pace.ts';
import { type Place, Places } from './places.ts';
import type { Host } from '../host.ts';

const invocationMs = 5 * 60_000;
// Each holds a release in memory, and requests at the API server.
const slowPassesPerWorker = 8;
// What a process has read ahead when it ends is not lost: the watcher sends it again once the queue is empty.
const readAhead = { max: 10_000, hideSeconds: 900 };

/** How the workers are measured. */
export interface WorkerProbes {
  observe(what: 'pass' | 'render', ms: number): void;
  /** Set by the workers. */
  oldestMessageMs?: () => number;
}

function newContext(pace?: Pace): PacedContext {
  const deadline = Date.now() + invocationMs;
  return { ...({ getRemainingTimeInMillis: () => deadline - Date.now() } as Context), pace };
}

function eventFor({ id, body, receiptHandle, receiveCount }: Received): SQSEvent {
  const record = { messageId: id, body, receiptHandle, attributes: { ApproximateReceiveCount: String(receiveCount) } };
  return { Records: [record as SQSRecord] };
}

/** Does for the Lambda handlers what AWS would: feeds one the queue, a message at a time, and runs the other on a schedule. */
export async function runWorkers(
  host: Host & { shutdown: AbortSignal },
  { concurrency, deadLetterPass }: { concurrency: number; deadLetterPass: number },
  probes?: WorkerProbes,
): Promise<void> {
  const { queues, log, shutdown, isFleet } = host;
  setMaxListeners(0, shutdown);
  const [reconcile, deadLetters] = [reconcileHandler(host), deadLettersHandler(host)];
  const maxSlow = slowPassesPerWorker * concurrency;
  // However slow the passes of one namespace or one cluster are, they leave `concurrency` places to the others.
  const maxPerCluster = maxSlow + concurrency;
  const backlog = new Backlog(maxSlow, maxPerCluster);
  const passes = new Places(concurrency, isFleet ? maxPerCluster + maxSlow : maxSlow);
  // Each cluster has its own, so that charts that never end in one stop no render in another.
  const renders = new Map<string, Places>();
  const running = new Set<Promise<void>>();
  const bell = new EventEmitter();
  if (probes) probes.oldestMessageMs = () => backlog.oldestMs(Date.now());

  const pause = (ms: number): Promise<boolean> => sleepUnlessAborted(ms, shutdown);
  const repeat = async (what: string, pauseMs: number, step: () => Promise<unknown>): Promise<void> => {
    for (let wasFailing = false; !shutdown.aborted;) {
      try {
        await step();
        wasFailing = false;
      } catch (error) {
        if (!shutdown.aborted && !wasFailing) log.error(`cannot ${what}`, { error: messageOf(error) });
        wasFailing = true;
        await pause(pauseMs);
      }
    }
  };

  const receive = async (): Promise<unknown> => {
    if (backlog.size >= readAhead.max) return pause(1000);
    const options = { max: maxBatch, waitSeconds: 20, hideSeconds: readAhead.hideSeconds, signal: shutdown };
    for (const message of await queues.work.receive(options)) backlog.add(message);
    queues.work.readAhead.count = backlog.size;
    bell.emit('change');
  };
  const timedRender = async <T>(render: () => T | Promise<T>): Promise<T> => {
    const startedAt = performance.now();
    try {
      return await render();
    } finally {
      probes?.observe('render', performance.now() - startedAt);
    }
  };
  const handle = async ({ message, cluster }: Turn, place: Place): Promise<void> => {
    const ownRenders = renders.get(cluster) ?? new Places(concurrency, concurrency);
    renders.set(cluster, ownRenders);
    const pace = paceOf(place, ownRenders);
    const startedAt = performance.now();
    // A message that finds nothing to do runs no command, and is no pass.
    let isPass = false;
    const measured: Pace = (command, work) => {
      isPass = true;
      return pace(command, command === 'render' ? () => timedRender(work) : work);
    };
    // A cluster that hangs does so before the first command.
    const timer = setTimeout(() => isFleet && !isPass && place.markSlow(), slowCommandMs);
    const { batchItemFailures } = await reconcile(eventFor(message), newContext(measured)).finally(() =>
      clearTimeout(timer),
    );
    if (isPass) probes?.observe('pass', performance.now() - startedAt);
    if (batchItemFailures.length === 0) await queues.work.delete(message.receiptHandle);
  };
  const startNext = async (): Promise<unknown> => {
    // The place comes first, so that a message that arrives meanwhile gets its turn.
    const place = await passes.take();
    const turn = shutdown.aborted ? undefined : backlog.next();
    if (!turn) {
      place.leave();
      return once(bell, 'change', { signal: shutdown });
    }
    queues.work.readAhead.count = backlog.size;
    const pass = handle(turn, place)
      .catch((error: unknown) => log.error('cannot work the queue', { error: messageOf(error) }))
      .finally(() => {
        running.delete(pass);
        turn.end();
        place.leave();
        bell.emit('change');
      });
    return running.add(pass);
  };
  const tidy = async (): Promise<void> => {
    if (await pause(deadLetterPass)) await deadLetters({}, newContext());
  };
  await Promise.all([
    repeat('work the queue', 1000, receive),
    repeat('start a pass', 1000, startNext),
    repeat('tidy the dead-letter queue', 0, tidy),
  ]);
  await Promise.all(running);
}
