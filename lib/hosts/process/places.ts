export interface Place {
  /** Its holder is taking long, and stops counting against the limit if there is room among the slow. */
  markSlow(): void;
  leave(): void;
}

/** Limits how much runs at once, without letting a few slow things hold up all others. */
export class Places {
  readonly #limit: number;
  readonly #maxSlow: number;
  readonly #held = new Set<Place>();
  readonly #slow = new Set<Place>();
  readonly #waiting: ((place: Place) => void)[] = [];

  constructor(limit: number, maxSlow: number) {
    this.#limit = limit;
    this.#maxSlow = maxSlow;
  }

  /** First come, first served. */
  take(): Promise<Place> {
    const { promise, resolve } = Promise.withResolvers<Place>();
    this.#waiting.push(resolve);
    this.#admit();
    return promise;
  }

  #admit(): void {
    while (this.#waiting.length > 0 && this.#held.size < this.#limit + Math.min(this.#slow.size, this.#maxSlow)) {
      const place: Place = {
        markSlow: () => {
          if (this.#held.has(place)) this.#slow.add(place);
          this.#admit();
        },
        leave: () => {
          this.#held.delete(place);
          this.#slow.delete(place);
          this.#admit();
        },
      };
      this.#held.add(place);
      this.#waiting.shift()?.(place);
    }
  }
}
