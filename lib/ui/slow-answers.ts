import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';

const holdMs = 250;

export const notYet = Symbol();

/**
 * A browser has six connections for all of its tabs, so no request may keep one for long. The page gives each question
 * a key, and asks again until the answer is ready. The work is done once for each key.
 */
export class SlowAnswers {
  readonly #answers = new LRUCache<string, Promise<unknown>>({ max: 200, ttl: 120_000, updateAgeOnGet: true });

  /** Resolves with the answer, or with `notYet`. */
  soon(key: string, work: () => Promise<unknown>): Promise<unknown> {
    const answer = this.#answers.get(key) ?? work();
    this.#answers.set(key, answer);
    return Promise.race([answer, sleep(holdMs, notYet)]);
  }
}
