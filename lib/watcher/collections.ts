import { helmSelector, isMetadataEnough, parseCollection } from '../records/sightings.ts';
import { typeName } from '../release/object.ts';
import type { Followed } from './follow.ts';
import { Summaries } from './live-objects.ts';

type Start = (followed: Followed, view: Summaries, signal: AbortSignal) => void;

// Rollouts come in runs, and a list costs more than an idle watch.
const lingerMs = 5 * 60_000;

/** The collections that records ask for. Each is followed for as long as any does. */
export class Collections {
  readonly views = new Map<string, Summaries>();
  readonly #running = new Map<string, { stop: AbortController; wantedAt: number }>();
  readonly #start: Start;

  constructor(start: Start) {
    this.#start = start;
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
    const followed = { type, labelSelector: isWhole ? undefined : helmSelector, withBodies: !isMetadataEnough(type) };
    this.#start(followed, view, running.stop.signal);
    return running;
  }
}
