import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { messageOf } from '../failures/failure.ts';
import { hasCode } from '../kube/error.ts';
import { configMaps } from '../kube/types.ts';
import type { Services } from '../reconcile/services.ts';
import type { ReceiverStatus } from '../records/heartbeat.ts';
import { outgoingSelector, type Progress, progressName, writeProgress } from '../records/outgoing.ts';
import { timestamp } from '../util/duration.ts';
import { sleepUnlessAborted } from '../util/sleep.ts';
import { counted } from '../util/text.ts';
import { follow } from '../watcher/follow.ts';
import { type Batch, dueBatches, givenUp, isTooOld } from './batches.ts';
import { OutgoingView } from './outgoing-view.ts';
import type { Receiver } from './receivers.ts';
import { sendBatches } from './send.ts';

const tickMs = 250;
// A turn begins requests for `sendingMs`. The rest is for the last answer, and for the writes before and after.
const turnMs = 30_000;
const sendingMs = 8000;
// What was sent must be recorded even while helmq stops, and Lambda leaves ten seconds for that.
const lastWriteMs = 7000;
const firstRetryMs = 1000;
const maxRetryMs = 60_000;

/**
 * Delivers the stored messages, to each receiver by itself. All progress is in the cluster, and whoever sends first takes
 * the receiver's turn there. So a restart loses nothing, and two that run at once send nothing twice.
 */
export class Delivery {
  readonly #services: Pick<Services, 'kube' | 'settings' | 'log'>;
  readonly #receivers: Receiver[];
  readonly #signal: AbortSignal;
  readonly #stopped = new AbortController();
  readonly #view = new OutgoingView();
  readonly #firstList = Promise.withResolvers<void>();
  #watchFault?: string;
  #sending = 0;

  constructor(services: Pick<Services, 'kube' | 'settings' | 'log'>, receivers: Receiver[], signal: AbortSignal) {
    this.#services = services;
    this.#receivers = receivers;
    this.#signal = signal;
  }

  /** Resolves after the signal has fired. */
  async run(): Promise<void> {
    if (this.#receivers.length === 0) return this.#firstList.resolve();
    addAbortListener(this.#signal, () => setTimeout(() => this.#stopped.abort(), lastWriteMs).unref());
    const usable = this.#receivers.filter(({ fault }) => !fault);
    await Promise.all([
      this.#follow(),
      this.#repeat('delete the messages that were sent', () => this.#deleteFinished()),
      ...usable.map((receiver) => this.#repeat(`record what ${receiver.name} was sent`, () => this.#serve(receiver))),
    ]);
  }

  /** Resolves when no receiver has anything that is due, or when the signal has fired. */
  async idle(): Promise<void> {
    const isBusy = (): boolean =>
      this.#receivers.length > 0 &&
      !this.#watchFault &&
      (!this.#view.isWhole ||
        this.#sending > 0 ||
        this.#receivers.some((receiver) => !receiver.fault && this.#dueFor(receiver, Date.now()).length > 0));
    while (!this.#signal.aborted && isBusy()) await this.#pause(tickMs / 5);
  }

  async status(): Promise<ReceiverStatus[]> {
    await Promise.race([this.#firstList.promise, sleep(2000, undefined, { ref: false })]);
    return this.#receivers.map((receiver) => {
      const waiting = this.#view.waitingFor(receiver).length;
      const failing = waiting > 0 ? this.#view.progressOf(receiver).progress.fault : undefined;
      const fault = receiver.fault ?? this.#watchFault ?? failing?.reason;
      return { name: receiver.name, waiting, fault, since: failing?.since };
    });
  }

  #follow(): Promise<void> {
    const { kube, settings } = this.#services;
    const signal = this.#signal;
    return follow(
      { type: configMaps, namespace: settings.systemNamespace, labelSelector: outgoingSelector, withBodies: true },
      {
        kube: kube.scoped({ signal }),
        view: this.#view,
        signal,
        pause: (ms) => this.#pause(ms),
        onChange: () => this.#firstList.resolve(),
        onFault: (fault) => (this.#watchFault = fault && `cannot watch the waiting messages: ${fault}`),
      },
    );
  }

  #pause(ms: number): Promise<boolean> {
    return sleepUnlessAborted(ms, this.#signal);
  }

  async #repeat(what: string, step: () => Promise<void>): Promise<void> {
    for (let wasFailing = false; !this.#signal.aborted; await this.#pause(wasFailing ? 8 * tickMs : tickMs)) {
      try {
        if (this.#view.isWhole) await step();
        wasFailing = false;
      } catch (error) {
        // A conflict means that another run was quicker, or that the view lags.
        if (hasCode(error, 409) || this.#signal.aborted) continue;
        if (!wasFailing) this.#services.log.error(`cannot ${what}`, { error: messageOf(error) });
        wasFailing = true;
      }
    }
  }

  #dueFor(receiver: Receiver, now: number): Batch[] {
    if (Date.parse(this.#view.progressOf(receiver).progress.notBefore ?? '') > now) return [];
    const waiting = this.#view.waitingFor(receiver).filter((message) => !isTooOld(message, now));
    return dueBatches(waiting, receiver.isGrouped ? this.#services.settings.notifyWindow : undefined, now);
  }

  async #serve(receiver: Receiver): Promise<void> {
    const due = this.#dueFor(receiver, Date.now());
    if (due.length === 0) return;
    this.#sending++;
    await this.#takeTurn(receiver, due).finally(() => this.#sending--);
  }

  async #takeTurn(receiver: Receiver, due: Batch[]): Promise<void> {
    const { kube, settings, log } = this.#services;
    const { progress, version } = this.#view.progressOf(receiver);
    const write = (at: string | undefined, next: Progress): Promise<string | undefined> => {
      const place = { namespace: settings.systemNamespace, name: progressName(receiver.id), version: at };
      return writeProgress(kube.scoped({ signal: this.#stopped.signal }), place, next);
    };
    const taken = await write(version, { ...progress, notBefore: timestamp(Date.now() + turnMs) });
    const { names, reason } = await sendBatches(receiver, due, Date.now() + sendingMs, this.#signal);
    const sent = [...progress.sent, ...names];
    if (reason === undefined) {
      if (progress.fault && names.length > 0) log.info(`${receiver.name} takes messages again`);
      await write(taken, { sent, fault: names.length > 0 ? undefined : progress.fault });
      return;
    }
    const { since = timestamp(), attempts = 0 } = progress.fault ?? {};
    if (reason !== progress.fault?.reason)
      log.warn(`cannot deliver to ${receiver.name}, and will try again: ${reason}`);
    const notBefore = timestamp(Date.now() + Math.min(firstRetryMs * 2 ** attempts, maxRetryMs));
    await write(taken, { sent, notBefore, fault: { reason, since, attempts: attempts + 1 } });
  }

  async #deleteFinished(): Promise<void> {
    const { kube, settings, log } = this.#services;
    const { messages } = this.#view;
    const wanted = new Set(this.#receivers.flatMap((receiver) => this.#view.waitingFor(receiver)));
    const isServed = (type: string): boolean => this.#receivers.some(({ takes }) => takes === type);
    const tooOld = new Set(givenUp(messages, Date.now()));
    const finished = messages.filter((each) => tooOld.has(each) || (isServed(each.type) && !wanted.has(each)));
    const scoped = kube.scoped({ signal: this.#signal });
    let lost = 0;
    await pMap(
      finished,
      async (message) => {
        const wasThere = await scoped.delete({
          type: configMaps,
          namespace: settings.systemNamespace,
          name: message.name,
        });
        if (wasThere && wanted.has(message)) lost++;
      },
      { concurrency: 4 },
    );
    if (lost > 0) log.error(`gave up on ${counted(lost, 'message')} that could not be delivered in time`);
  }
}
