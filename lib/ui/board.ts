import { annotations } from '../records/published.ts';
import { isInForce } from '../records/pauses.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import { formatKey } from '../release/key.ts';
import { timestamp } from '../util/duration.ts';
import { digestOf } from '../util/json.ts';
import type { UiServices } from './api.ts';
import { ChartNames } from './chart-names.ts';
import type { Row, Update, Vitals } from './protocol.ts';
import { RecordFeed } from './record-feed.ts';
import { rowOf, type Surroundings } from './rows.ts';
import { type Reading, readSurroundings, vitalsOf } from './vitals.ts';

export interface Release {
  found: ReleaseRecord;
  row: Row;
}

/** Counts changes. The boards of a fleet share one, so that a page needs one cursor for all of them. */
export interface Counter {
  value: number;
}

const pollMs = 2500;
const maxRemovals = 10_000;

/** Every release as it is now, from one watch that all open pages share. */
export class Board {
  readonly store: RecordStore;
  readonly #cluster: string;
  readonly #feed: RecordFeed;
  readonly #charts: ChartNames;
  /** Each has the count of changes at which its row last changed, or went. */
  readonly #releases = new Map<string, Release & { cursor: number }>();
  readonly #removals = new Map<string, number>();
  /** By the name of the record. */
  readonly #ids = new Map<string, string>();
  readonly #counter: Counter;
  /** A page that is further behind gets everything again. */
  #oldestCursor = 1;
  #reading: Reading = {};
  #readingDigest = '';
  #refreshing?: Promise<void>;

  /** Resolves once it has listed the releases. It keeps up with them until the signal fires. */
  static async open(
    services: UiServices,
    cluster: string,
    signal: AbortSignal,
    counter: Counter = { value: 1 },
  ): Promise<Board> {
    const board = new Board(services, cluster, counter);
    await Promise.all([board.#feed.start(signal), board.refresh()]);
    signal.throwIfAborted();
    const polling = setInterval(() => void board.refresh(), pollMs);
    signal.addEventListener('abort', () => clearInterval(polling));
    return board;
  }

  private constructor(services: UiServices, cluster: string, counter: Counter) {
    this.store = new RecordStore(services.kube, services.settings.systemNamespace);
    this.#cluster = cluster;
    this.#counter = counter;
    this.#charts = new ChartNames(services, (id) => {
      const release = this.get(id);
      if (release) this.#put(release.found);
    });
    this.#feed = new RecordFeed(this.store, {
      put: (found) => this.#put(found),
      remove: (name) => this.#remove(name),
      keepOnly: (all) => {
        const kept = new Set(all.map(({ metadata }) => metadata.name));
        for (const name of this.#ids.keys()) if (!kept.has(name)) this.#remove(name);
      },
    });
  }

  /** The last that could be read. */
  get surroundings(): Surroundings {
    return this.#reading;
  }

  get vitals(): Vitals {
    return vitalsOf(this.#cluster, this.#reading, this.#feed, Date.now());
  }

  /** What keeps the cluster from being read, if anything has failed. */
  get error(): unknown {
    return this.#feed.error ?? this.#reading.error;
  }

  /** When the releases were last known to be as the cluster has them. */
  get asOf(): string {
    return timestamp(this.#feed.asOf);
  }

  /** Whether it still knows all that has changed after this cursor. */
  remembers(cursor: number): boolean {
    return cursor >= this.#oldestCursor;
  }

  get(id: string): Release | undefined {
    return this.#releases.get(id);
  }

  all(): Release[] {
    return [...this.#releases.values()];
  }

  /** Everything, after the cursor 0. */
  changesAfter(cursor: number): Update {
    const isWhole = !this.remembers(cursor);
    return {
      changed: [...this.#releases.values()].flatMap((each) => (isWhole || each.cursor > cursor ? each.row : [])),
      removed: isWhole ? [] : [...this.#removals].flatMap(([id, at]) => (at > cursor ? id : [])),
      isWhole,
      cursor: this.#counter.value,
      vitals: this.vitals,
      asOf: this.asOf,
      sentAt: Date.now(),
    };
  }

  /** Reads the heartbeat and the pauses, by which a row can change though its record does not. */
  refresh(): Promise<void> {
    return (this.#refreshing ??= this.#refresh().finally(() => (this.#refreshing = undefined)));
  }

  async #refresh(): Promise<void> {
    const { heartbeat, pauses } = (this.#reading = await readSurroundings(this.store, this.#reading));
    const digest = digestOf([heartbeat?.kinds, pauses, pauses?.map((pause) => isInForce(pause, Date.now()))], 16);
    const hasChanged = digest !== this.#readingDigest;
    this.#readingDigest = digest;
    for (const { found } of this.#releases.values()) if (hasChanged || mayChangeWithTime(found)) this.#put(found);
  }

  #put(found: ReleaseRecord): void {
    const id = formatKey(found.record.key);
    const row = rowOf(found, this.#reading, this.#charts.of(id, found));
    const last = this.#releases.get(id);
    const cursor = row.version === last?.row.version ? last.cursor : ++this.#counter.value;
    this.#releases.set(id, { found, row, cursor });
    this.#ids.set(found.metadata.name, id);
    this.#removals.delete(id);
  }

  #remove(name: string): void {
    const id = this.#ids.get(name);
    if (id === undefined) return;
    this.#ids.delete(name);
    this.#releases.delete(id);
    this.#charts.forget(id);
    this.#removals.set(id, ++this.#counter.value);
    if (this.#removals.size <= maxRemovals) return;
    this.#removals.clear();
    this.#oldestCursor = this.#counter.value;
  }
}

function mayChangeWithTime({ metadata }: ReleaseRecord): boolean {
  return [annotations.pause, annotations.exempt].some((name) => /until"/i.test(metadata.annotations?.[name] ?? ''));
}
