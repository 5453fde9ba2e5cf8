import { timestamp } from '../../util/duration.ts';
import type { Api } from '../api.ts';
import type { Counter } from '../board.ts';
import { noSuchRelease, Refusal } from '../guard.ts';
import type { ClusterVitals, FleetUpdate, OrderRequest, OrderResult } from '../protocol.ts';
import type { Source } from '../source.ts';
import { fleetId, keyIn } from './ids.ts';
import { type FleetCluster, Member } from './member.ts';
import { orderInFleet } from './orders.ts';

/** Several clusters as one source. Each has its own watch and caches, and none waits for another. */
export class Fleet implements Source {
  readonly #members: Member[];
  readonly #counter: Counter = { value: 1 };
  /** A page that is further behind has missed the first rows of a cluster. */
  #oldestCursor = 1;

  constructor(clusters: FleetCluster[]) {
    this.#members = clusters.map((cluster) => new Member(cluster));
  }

  /** Returns at once. It keeps up with the clusters until the signal fires. */
  follow(signal: AbortSignal): void {
    const onOpen = (): void => void (this.#oldestCursor = ++this.#counter.value);
    for (const member of this.#members) void member.open(this.#counter, signal, onOpen);
  }

  get vitals(): ClusterVitals[] {
    return this.#members.map(({ vitals }) => vitals);
  }

  changesAfter(cursor: number): FleetUpdate {
    const boards = this.#members.flatMap(({ name, opened }) => (opened ? { cluster: name, board: opened.board } : []));
    const isWhole = cursor < this.#oldestCursor || boards.some(({ board }) => !board.remembers(cursor));
    const updates = boards.map(({ cluster, board }) => ({ cluster, ...board.changesAfter(isWhole ? 0 : cursor) }));
    return {
      changed: updates.flatMap(({ cluster, changed }) =>
        changed.map((row) => ({ ...row, id: fleetId(cluster, row.id), cluster })),
      ),
      removed: updates.flatMap(({ cluster, removed }) => removed.map((key) => fleetId(cluster, key))),
      isWhole,
      cursor: this.#counter.value,
      clusters: this.vitals,
      asOf: updates.flatMap(({ vitals, asOf }) => (vitals.fault ? [] : asOf)).sort()[0] ?? timestamp(),
      sentAt: Date.now(),
    };
  }

  locate(id: string): { api: Api; key: string } {
    const { member, key = '' } = this.#find(id) ?? {};
    if (!member?.opened) throw new Refusal(404, noSuchRelease);
    return { api: member.opened.api, key };
  }

  nameOf(id: string): string | undefined {
    const { member, key = '' } = this.#find(id) ?? {};
    const name = member?.opened?.board.get(key)?.row.name;
    return name && `${name} in ${member.name}`;
  }

  preview(request: OrderRequest): Promise<OrderResult> {
    return orderInFleet(this.#members, request, true);
  }

  give(request: OrderRequest): Promise<OrderResult> {
    return orderInFleet(this.#members, request, false);
  }

  #find(id: string): { member: Member; key: string } | undefined {
    for (const member of this.#members) {
      const key = keyIn(member.name, id);
      if (key !== undefined) return { member, key };
    }
    return undefined;
  }
}
