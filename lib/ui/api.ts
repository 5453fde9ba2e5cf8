import { LRUCache } from 'lru-cache';
import pMap from 'p-map';
import type { Dialect } from '../dialects/dialect.ts';
import { fullHint, messageOf } from '../failures/failure.ts';
import { explainRelease } from '../inspect/explain.ts';
import type { Explanation } from '../inspect/explanation.ts';
import { releaseDetail } from '../inspect/release-view.ts';
import { timelineOf } from '../inspect/timeline.ts';
import { unservedMessage } from '../inspect/unserved.ts';
import type { KubeClient } from '../kube/client.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import type { Settings } from '../settings/settings.ts';
import type { Board } from './board.ts';
import { Refusal } from './guard.ts';
import type { RedriveResult, Row, Story } from './protocol.ts';

export interface UiServices {
  kube: KubeClient;
  settings: Settings;
  dialects: Dialect[];
}

const writesAtOnce = 8;

function withFullHint(explanation: Explanation): Explanation {
  return { ...explanation, hint: explanation.hint && fullHint(explanation) };
}

/** What the page can ask for. It can name only releases that the board has, and change nothing but their retries. */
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
    return { detail: releaseDetail(found, this.#board.heartbeat), timeline: timelineOf(found.record.state) };
  }

  explanation(id: string): Promise<Explanation> {
    const { found, row } = this.#release(id);
    const name = `${id} ${row.version}`;
    const explained =
      this.#explanations.get(name) ?? explainRelease(this.#services, found, this.#board.heartbeat).then(withFullHint);
    if (!this.#explanations.has(name)) this.#explanations.set(name, explained);
    explained.catch(() => this.#explanations.delete(name));
    return explained;
  }

  /** One release that cannot be redriven stops no other. */
  async redrive(ids: string[]): Promise<RedriveResult> {
    const records = new RecordStore(this.#services.kube, this.#services.settings.systemNamespace);
    const result: RedriveResult = { redriven: 0 };
    const redriveOne = async (id: string): Promise<void> => {
      try {
        const { found, row } = this.#release(id);
        const { key, state } = found.record;
        if (row.state === 'Unserved') throw new Error(`${key.name} is Unserved: ${unservedMessage(found)}`);
        if (state.hold) throw new Error(`${key.name} is ${state.hold}`);
        await records.requestRetry(key);
        result.redriven++;
      } catch (error) {
        result.fault ??= messageOf(error);
      }
    };
    await pMap(new Set(ids), redriveOne, { concurrency: writesAtOnce });
    return result;
  }

  #release(id: string): { found: ReleaseRecord; row: Row } {
    const release = this.#board.get(id);
    if (!release) throw new Refusal(404, 'helmq has no such release');
    return release;
  }
}
