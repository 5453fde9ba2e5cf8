import type { KubeClient } from '../../kube/client.ts';
import { digestOf } from '../../util/json.ts';
import type { Settings } from '../../settings/settings.ts';
import { isTransient, transient } from '../errors.ts';
import { Downloads } from '../flights.ts';
import { inTime } from '../http/deadline.ts';
import { shown } from '../http/url.ts';
import type { Call, Pin, Remote } from '../remote.ts';
import { aloneIfSlow, busy } from './slow-download.ts';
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
const leaseWriteMs = 3000;

const nameOf = ({ url, access }: Remote): SourceName => ({
  key: digestOf([url.replace(/\/+$/, ''), access]),
  url: shown(url),
});

const tokenOf = (token: string | undefined, scope: string): string | undefined =>
  token ? digestOf([token, scope], 12) : undefined;

/** Stands between releases and servers, so that one worker polls a source, probes it while it fails, or waits for it. */
export class SharedSourceState {
  readonly #settings: Settings;
  readonly #memory = memoryStore();
  readonly #looks: Downloads<Answer>;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#looks = new Downloads(settings);
  }

  async look(
    remote: Remote,
    { pollMs, refreshToken }: { pollMs?: number; refreshToken?: string },
    context: Context,
  ): Promise<{ pin: Pin; nextPollAt?: number }> {
    const question = digestOf(remote.question, 16);
    const poll = pollMs ? { question, everyMs: pollMs } : undefined;
    const request = { part: 'look', thing: 'look', token: tokenOf(refreshToken, question), poll };
    const visit = await this.#enter(remote, request, context);
    if (visit.turn.action === 'reuse') return { pin: visit.turn.answer.pin, nextPollAt: visit.turn.nextPollAt };

    const previous = visit.stored.state.answers[question]?.pin;
    const look = (call: Call): Promise<Answer> =>
      this.#looks.join(visit.source.key + question, call.signal, async (signal) => ({
        pin: await remote.look({ ...call, signal }, previous),
        at: Date.now(),
      }));
    const { pin, at } = await this.#attempt(visit, context, look, (state, answer) =>
      poll ? withAnswer(state, question, answer) : state,
    );
    return { pin, nextPollAt: pollMs ? at + pollMs : undefined };
  }

  async download<T>(
    remote: Remote,
    { chart, pin, refreshToken }: { chart: string; pin: Pin; refreshToken?: string },
    context: Context,
    work: (call: Call) => Promise<T>,
  ): Promise<T> {
    const thing = digestOf(pin.digest ?? pin.identity, 16);
    const visit = await this.#enter(remote, { part: chart, thing, token: tokenOf(refreshToken, chart) }, context);
    return this.#attempt(visit, context, work, (state) => state);
  }

  /** Something about a source that never changes and costs a download to find out, such as a digest of an archive's files. */
  async remember(remote: Remote, name: string, context: Context, find: () => Promise<string>): Promise<string> {
    const [source, store] = [nameOf(remote), this.#store(context)];
    const known = (await store.read(source)).state.answers[name];
    if (known) return known.pin.identity;
    const identity = await find();
    await this.#update({ source, store }, (state) => withAnswer(state, name, { pin: { identity }, at: Date.now() }));
    return identity;
  }

  #store({ kube, signal }: Context): StateStore {
    return kube ? clusterStore(kube.scoped({ signal }), this.#settings) : this.#memory;
  }

  async #enter(remote: Remote, request: FetchRequest, context: Context): Promise<Visit> {
    const [source, store] = [nameOf(remote), this.#store(context)];
    for (let conflicts = 0; conflicts < maxConflicts; conflicts++) {
      const read = await store.read(source);
      const turn = takeTurn(read.state, request, this.#settings, Date.now());
      const stored = turn.write ? await store.swap(source, { ...read, state: turn.write }) : read;
      if (turn.action === 'fail') throw transient(turn.cause);
      if (turn.action === 'wait') throw busy(source.url);
      if (stored) return { source, store, stored, request, turn };
    }
    throw transient(`too many workers are writing what is known of ${source.url}`);
  }

  #attempt<T>(
    visit: Visit,
    context: Context,
    work: (call: Call) => Promise<T>,
    keep: (state: SourceState, result: T) => SourceState,
  ): Promise<T> {
    const { part, thing, token, poll } = visit.request;
    const { pollingSince } = visit.turn.write ?? {};
    const leave = (state: SourceState): SourceState => {
      const released =
        pollingSince && pollingSince === state.pollingSince ? { ...state, pollingSince: undefined } : state;
      return withoutOutage(released, part);
    };

    return this.#alone(visit.source, thing, context, async (signal) => {
      const startedAt = Date.now();
      const result = await inTime(visit.source.url, this.#settings, { signal }, work).catch(async (error: unknown) => {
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
      });
      await this.#update(visit, (state) => keep(withToken(leave(state), poll && token), result));
      return result;
    });
  }

  #alone<T>(
    source: SourceName,
    thing: string,
    context: Context,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const { kube, signal } = context;
    // A command has no later pass to leave its work to.
    if (!kube) return work(signal);
    const update = (change: (state: SourceState) => SourceState): Promise<SourceState | undefined> => {
      // Not the pass's signal: one that is interrupted gives its lease back too.
      const store = this.#store({ kube, signal: AbortSignal.timeout(leaseWriteMs) });
      return this.#update({ source, store }, change);
    };
    return aloneIfSlow({ url: source.url, thing, update }, this.#settings, (yielded) =>
      work(AbortSignal.any([signal, yielded])),
    );
  }

  async #update(
    { store, source, stored }: Pick<Visit, 'store' | 'source'> & { stored?: Stored },
    change: (state: SourceState) => SourceState,
  ): Promise<SourceState | undefined> {
    for (let conflicts = 0; conflicts < maxConflicts; conflicts++) {
      const current = (conflicts === 0 && stored) || (await store.read(source));
      const state = change(current.state);
      if (state === current.state || (await store.swap(source, { ...current, state }))) return state;
    }
    return undefined;
  }
}
