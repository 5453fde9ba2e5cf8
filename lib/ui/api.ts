import { LRUCache } from 'lru-cache';
import type { Dialect } from '../dialects/dialect.ts';
import { fullHint } from '../failures/failure.ts';
import { explainRelease } from '../inspect/explain.ts';
import type { Explanation } from '../inspect/explanation.ts';
import { type History, historyOf } from '../inspect/history/history.ts';
import { diffRevisions, type RevisionDiff } from '../inspect/history/revision-diff.ts';
import { releaseDetail } from '../inspect/release-view.ts';
import { timelineOf } from '../inspect/timeline.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Settings } from '../settings/settings.ts';
import type { Board, Release } from './board.ts';
import { noSuchRelease, Refusal } from './guard.ts';
import type { Story } from './protocol.ts';

export interface UiServices {
  kube: KubeClient;
  settings: Settings;
  dialects: Dialect[];
}

function withFullHint(explanation: Explanation): Explanation {
  return { ...explanation, hint: explanation.hint && fullHint(explanation) };
}

/** What the page can ask about a release. It can name only those that the board has. */
export class Api {
  readonly #services: UiServices;
  readonly #board: Board;
  // An explanation may download and render the chart.
  readonly #explanations = new LRUCache<string, Promise<Explanation>>({ max: 200, ttl: 60_000 });

  constructor(services: UiServices, board: Board) {
    this.#services = services;
    this.#board = board;
  }

  story(id: string): Story {
    const { found } = this.#release(id);
    const { heartbeat, pauses } = this.#board.surroundings;
    return { detail: releaseDetail(found, heartbeat, pauses), timeline: timelineOf(found.record.state) };
  }

  explanation(id: string): Promise<Explanation> {
    const { found, row } = this.#release(id);
    const name = `${id} ${row.version}`;
    const explained =
      this.#explanations.get(name) ??
      explainRelease(this.#services, found, this.#board.surroundings.heartbeat).then(withFullHint);
    if (!this.#explanations.has(name)) this.#explanations.set(name, explained);
    explained.catch(() => this.#explanations.delete(name));
    return explained;
  }

  history(id: string): Promise<History> {
    return historyOf(this.#services.kube, this.#release(id).found);
  }

  diff(id: string, from: number, to: number): Promise<RevisionDiff> {
    return diffRevisions(this.#services.kube, this.#release(id).found, from, to);
  }

  #release(id: string): Release {
    const release = this.#board.get(id);
    if (!release) throw new Refusal(404, noSuchRelease);
    return release;
  }
}
