import type { KubeClient } from '../../kube/client.ts';
import { digestOf } from '../../util/json.ts';
import type { Settings } from '../../settings/settings.ts';
import { isTransient, transient } from '../errors.ts';
import { Flights } from '../flights.ts';
import { inTime } from '../http/deadline.ts';
import { shown } from '../http/url.ts';
import type { Call, Pin, Remote } from '../remote.ts';
import { FirstContacts } from './first-contact.ts';
import { type Answer, type SourceState, withAnswer, withOutage, withoutOutage, withToken } from './state.ts';
import { clusterStore, memoryStore, type SourceName, type StateStore, type Stored } from './store.ts';
import { type FetchRequest, pauseAfter, takeTurn, type Turn } from './turn.ts';

interface Context {
  signal: AbortSignal;
  kube?: KubeClient;
}

interface Visit {
  source: SourceName;
  store: StateStore;
  stored: Stored;
  request: FetchRequest;
  turn: Turn;
}

const maxConflicts = 20;

const tokenOf = (token: string | undefined, scope: string): string | undefined =>
  token ? digestOf([token, scope], 12) : undefined;

/** Stands between releases and servers, so that a source is polled, and while it fails probed, by one worker. */
export class SharedSourceState {
  readonly #settings: Settings;
  readonly #memory = memoryStore();
  readonly #looks = new Flights<Answer>();
  readonly #contacts: FirstContacts;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#contacts = new FirstContacts(settings.firstByteTimeout / 4);
  }

  async look(
    remote: Remote,
    { pollMs, refreshToken }: { pollMs?: number; refreshToken?: string },
    context: Context,
  ): Promise<{ pin: Pin; nextPollAt?: number }> {
    const question = digestOf(remote.question, 16);
    const poll = pollMs ? { question, everyMs: pollMs } : undefined;
    const visit = await this.#enter(remote, { part: 'look', token: tokenOf(refreshToken, question), poll }, context);
    if (visit.turn.action === 'reuse') return { pin: visit.turn.answer.pin, nextPollAt: visit.turn.nextPollAt };

    const previous = visit.stored.state.answers[question]?.pin;
    const look = (call: Call): Promise<Answer> =>
      this.#looks.join(visit.source.key + question, call.signal, async (signal) => ({
        pin: await remote.look({ ...call, signal }, previous),
        at: Date.now(),
      }));
    const { pin, at } = await this.#attempt(visit, context.signal, look, (state, answer) =>
      poll ? withAnswer(state, question, answer) : state,
    );
    return { pin, nextPollAt: pollMs ? at + pollMs : undefined };
  }

  async download<T>(
    remote: Remote,
    { chart, refreshToken }: { chart: string; refreshToken?: string },
    context: Context,
    work: (call: Call) => Promise<T>,
  ): Promise<T> {
    const visit = await this.#enter(remote, { part: chart, token: tokenOf(refreshToken, chart) }, context);
    return this.#attempt(visit, context.signal, work, (state) => state);
  }

  async #enter({ url, access }: Remote, request: FetchRequest, { kube, signal }: Context): Promise<Visit> {
    const source = { key: digestOf([url.replace(/\/+$/, ''), access]), url: shown(url) };
    const store = kube ? clusterStore(kube.scoped({ signal }), this.#settings) : this.#memory;
    for (let conflicts = 0; conflicts < maxConflicts; conflicts++) {
      const read = await store.read(source);
      const turn = takeTurn(read.state, request, this.#settings, Date.now());
      const stored = turn.write ? await store.swap(source, { ...read, state: turn.write }) : read;
      if (turn.action === 'fail') throw transient(turn.cause);
      if (stored) return { source, store, stored, request, turn };
    }
    throw transient(`too many workers are writing what is known of ${source.url}`);
  }

  #attempt<T>(
    visit: Visit,
    signal: AbortSignal,
    work: (call: Call) => Promise<T>,
    keep: (state: SourceState, result: T) => SourceState,
  ): Promise<T> {
    const { part, token, poll } = visit.request;
    const { pollingSince } = visit.turn.write ?? {};
    const leave = (state: SourceState): SourceState => {
      const released =
        pollingSince && pollingSince === state.pollingSince ? { ...state, pollingSince: undefined } : state;
      return withoutOutage(released, part);
    };

    return this.#contacts.run({ ...visit.source, key: visit.source.key + part }, signal, async (onAnswer) => {
      const startedAt = Date.now();
      const result = await inTime(visit.source.url, this.#settings, { signal, onAnswer }, work).catch(
        async (error: unknown) => {
          signal.throwIfAborted();
          const now = Date.now();
          const nextProbeAt = now + pauseAfter(now - startedAt, this.#settings);
          const record = (state: SourceState): SourceState =>
            isTransient(error)
              ? withToken(withOutage(leave(state), part, { cause: error.message, nextProbeAt }, now), token)
              : leave(state);
          // Trouble with the cluster must not take the place of the cause.
          await this.#update(visit, record).catch(() => {});
          throw error;
        },
      );
      await this.#update(visit, (state) => keep(withToken(leave(state), poll && token), result));
      return result;
    });
  }

  async #update({ store, source, stored }: Visit, change: (state: SourceState) => SourceState): Promise<void> {
    for (let conflicts = 0; conflicts < maxConflicts; conflicts++) {
      const current = conflicts === 0 ? stored : await store.read(source);
      const state = change(current.state);
      if (state === current.state || (await store.swap(source, { ...current, state }))) return;
    }
  }
}
