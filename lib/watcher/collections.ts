import type { Log } from '../log/log.ts';
import { helmSelector, isMetadataEnough, parseCollection } from '../records/sightings.ts';
import { typeName } from '../release/object.ts';
import { follow, type Follower } from './follow.ts';
import { Summaries } from './live-objects.ts';

interface Surroundings extends Pick<Follower, 'kube' | 'signal' | 'onChange' | 'pause' | 'throttle'> {
  log: Log;
  isServerUp: () => boolean;
}

// The pauses between this many tries add up to about a minute.
const lastingFailures = 10;
// Rollouts come in runs, and a list costs more than an idle watch.
const lingerMs = 5 * 60_000;

/** The collections that records ask for. Each is followed for as long as any does. */
export class Collections {
  readonly views = new Map<string, Summaries>();
  readonly #running = new Map<string, { stop: AbortController; wantedAt: number }>();
  /** Each settles once its collection is no longer followed. */
  readonly following = new Set<Promise<void>>();
  /** Those that have been neither listed nor refused yet. */
  readonly pending = new Set<string>();
  readonly #surroundings: Surroundings;

  constructor(surroundings: Surroundings) {
    this.#surroundings = surroundings;
  }

  want(names: Iterable<string>, now: number): void {
    for (const name of names) {
      const running = this.#running.get(name) ?? this.#follow(name);
      running.wantedAt = now;
    }
    for (const [name, { stop, wantedAt }] of this.#running) {
      if (wantedAt === now || (now - wantedAt < lingerMs && !this.views.get(name)?.fault)) continue;
      stop.abort();
      this.#running.delete(name);
      this.views.delete(name);
      this.pending.delete(name);
    }
  }

  /** The kinds that cannot be watched, with the reason. */
  get faults(): Record<string, string> {
    const faults = [...this.views].flatMap(([name, { fault }]) =>
      fault ? [[typeName(parseCollection(name).type), fault] as const] : [],
    );
    return Object.fromEntries(faults);
  }

  #follow(name: string): { stop: AbortController; wantedAt: number } {
    const { type, isWhole } = parseCollection(name);
    const [view, running] = [new Summaries(name), { stop: new AbortController(), wantedAt: 0 }];
    this.views.set(name, view);
    this.#running.set(name, running);
    this.pending.add(name);
    const { kube, log, isServerUp, ...shared } = this.#surroundings;
    const signal = AbortSignal.any([shared.signal, running.stop.signal]);
    let failures = 0;
    const onFault = (fault: string | undefined, isRefused = false): void => {
      if (this.pending.delete(name)) shared.onChange();
      // A short break, or an outage of the whole server, is no reason to poll every release at once.
      failures = fault && isServerUp() ? failures + 1 : 0;
      if (fault && !isRefused && failures < lastingFailures) return;
      if (fault && fault !== view.fault)
        log.warn(`cannot watch ${typeName(type)}, so releases that have any are polled: ${fault}`);
      view.fault = fault;
    };
    const kind = { type, labelSelector: isWhole ? undefined : helmSelector, withBodies: !isMetadataEnough(type) };
    const ended = follow(kind, { ...shared, kube: kube.scoped({ signal }), signal, view, onFault });
    this.following.add(ended);
    void ended.then(() => this.following.delete(ended));
    return running;
  }
}
