import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failures/failure.ts';
import { causeId, isDead } from '../inspect/cause-groups.ts';
import { headlineOf, releaseView } from '../inspect/release-view.ts';
import { hasCode } from '../kube/error.ts';
import { watchObjects } from '../kube/watch.ts';
import { type Heartbeat, isAlive, readHeartbeat } from '../records/heartbeat.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { readable, type RecordStore } from '../records/store.ts';
import { digestOf, sameJson } from '../util/json.ts';
import { formatKey } from '../release/key.ts';
import { shortened } from '../util/text.ts';
import type { Row, Update, Vitals } from './protocol.ts';

const batchMs = 150;
const heartbeatPollMs = 5000;
const relistMs = 1000;

function rowOf(found: ReleaseRecord, heartbeat: Heartbeat | undefined): Row {
  const view = releaseView(found, heartbeat);
  const { key, state } = found.record;
  const row: Row = {
    id: formatKey(key),
    kind: view.kind ?? key.type,
    namespace: key.namespace,
    name: key.name,
    state: view.state,
    health: view.health?.status,
    chart: view.chart ? `${view.chart.name} ${view.chart.version}` : '',
    revision: view.revision,
    message: shortened(headlineOf(view), 400),
    changedAt: view.changedAt,
    version: digestOf([view, state.revisions, state.rollout?.step, state.earlierFailures[0]?.lastAt], 12),
  };
  if (!isDead(view)) return row;
  const { kind, step, cause, hint } = view.failure;
  const deadLetter = {
    causeId: causeId(view),
    kind,
    step,
    cause: shortened(cause, 600),
    hint,
    at: view.deadLetteredAt,
  };
  return { ...row, deadLetter };
}

/** Every release as it is now, from one watch that all open pages share. */
export class Board extends EventEmitter<{ update: [Update] }> {
  readonly #store: RecordStore;
  readonly #releases = new Map<string, { found: ReleaseRecord; row: Row }>();
  readonly #unsent = new Set<string>();
  readonly #vitals: Vitals;
  #batch?: NodeJS.Timeout;
  #heartbeat?: Heartbeat;

  /** Resolves once it has listed the releases. It keeps up with them until the signal fires. */
  static async open(store: RecordStore, cluster: string, signal: AbortSignal): Promise<Board> {
    const board = new Board(store, cluster);
    const [version] = await Promise.all([board.#list(), board.#readHeartbeat()]);
    void board.#follow(version, signal);
    const polling = setInterval(() => void board.#readHeartbeat(), heartbeatPollMs);
    signal.addEventListener('abort', () => clearInterval(polling));
    return board;
  }

  private constructor(store: RecordStore, cluster: string) {
    super();
    this.setMaxListeners(0);
    this.#store = store;
    this.#vitals = { cluster, watcher: 'unknown' };
  }

  /** The last one that could be read. */
  get heartbeat(): Heartbeat | undefined {
    return this.#heartbeat;
  }

  get(id: string): { found: ReleaseRecord; row: Row } | undefined {
    return this.#releases.get(id);
  }

  snapshot(): Update {
    return { changed: [...this.#releases.values()].map(({ row }) => row), removed: [], vitals: this.#vitals };
  }

  async #list(): Promise<string> {
    const gone = new Set(this.#releases.keys());
    let version = '';
    for await (const page of this.#store.kube.pages<ReleaseRecord>(this.#store.addressOf())) {
      for (const found of page.items) gone.delete(this.#put(found));
      version = page.metadata.resourceVersion;
    }
    for (const id of gone) this.#remove(id);
    this.#setVitals({ fault: undefined });
    return version;
  }

  async #follow(listed: string, signal: AbortSignal): Promise<void> {
    const { kube } = this.#store;
    for (let resourceVersion: string | undefined = listed; !signal.aborted;) {
      try {
        resourceVersion ??= await this.#list();
        for await (const { type, object } of watchObjects<ReleaseRecord>(kube, this.#store.addressOf(), {
          resourceVersion,
        })) {
          if (type === 'DELETED') this.#remove(formatKey(object.record.key));
          else if (type !== 'BOOKMARK') this.#put(object);
          resourceVersion = object.metadata.resourceVersion;
        }
      } catch (error) {
        resourceVersion = undefined;
        if (!hasCode(error, 410) && !signal.aborted) this.#setVitals({ fault: messageOf(error) });
      }
      await sleep(relistMs, undefined, { signal }).catch(() => {});
    }
  }

  async #readHeartbeat(): Promise<void> {
    const kindsBefore = this.#heartbeat?.kinds;
    try {
      this.#heartbeat = await readHeartbeat(this.#store);
    } catch {
      return this.#setVitals({ watcher: 'unknown' });
    }
    this.#setVitals({ watcher: isAlive(this.#heartbeat, Date.now()) ? 'alive' : 'stopped' });
    // A release becomes Unserved, or served again, with no change to its record.
    if (sameJson(kindsBefore, this.#heartbeat?.kinds)) return;
    for (const { found } of this.#releases.values()) this.#put(found);
  }

  #put(found: ReleaseRecord): string {
    const row = rowOf(readable(found), this.#heartbeat);
    if (row.version !== this.#releases.get(row.id)?.row.version) this.#sendSoon(row.id);
    this.#releases.set(row.id, { found, row });
    return row.id;
  }

  #remove(id: string): void {
    if (this.#releases.delete(id)) this.#sendSoon(id);
  }

  #setVitals(change: Partial<Vitals>): void {
    const before = JSON.stringify(this.#vitals);
    if (JSON.stringify(Object.assign(this.#vitals, change)) !== before) this.#sendSoon();
  }

  /** A rollout of many releases makes a few updates a second, and not one for each write. */
  #sendSoon(id?: string): void {
    if (id) this.#unsent.add(id);
    if (this.#batch) return;
    this.#batch = setTimeout(() => {
      const ids = [...this.#unsent];
      this.#unsent.clear();
      this.#batch = undefined;
      const changed = ids.flatMap((each) => this.#releases.get(each)?.row ?? []);
      this.emit('update', { changed, removed: ids.filter((each) => !this.#releases.has(each)), vitals: this.#vitals });
    }, batchMs).unref();
  }
}
