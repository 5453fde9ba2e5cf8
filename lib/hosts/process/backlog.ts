import { groupOf, parseMessage } from '../../queue/messages.ts';
import type { Received } from '../../queue/queue.ts';

export interface Turn {
  message: Received;
  cluster: string;
  /** Call it when the message has been handled. */
  end(): void;
}

interface Line {
  cluster: string;
  group: string;
  messages: (Received & { dueAt: number })[];
}

/**
 * Messages that have been received and not begun. Clusters take turns, and within one namespaces do. Within a namespace,
 * so do changes and messages that came by the clock, such as the retries of failing releases.
 */
export class Backlog {
  /** By cluster. At both levels, what is served next comes first. */
  readonly #lines = new Map<string, Map<string, Line>>();
  readonly #running = new Map<string, number>();
  readonly #maxPerGroup: number;
  readonly #maxPerCluster: number;
  #size = 0;

  constructor(maxPerGroup: number, maxPerCluster = Infinity) {
    this.#maxPerGroup = maxPerGroup;
    this.#maxPerCluster = maxPerCluster;
  }

  get size(): number {
    return this.#size;
  }

  /** How long the oldest message has waited, or 0 if there is none. */
  oldestMs(now: number): number {
    const messages = this.#lines
      .values()
      .flatMap((lines) => lines.values())
      .flatMap((line) => line.messages);
    return messages.reduce((oldest, { dueAt }) => Math.max(oldest, now - dueAt), 0);
  }

  add(message: Received): void {
    const parsed = parseMessage(message.body, '');
    const { cluster = '' } = parsed;
    const group = `${cluster} ${groupOf(parsed) ?? ''}`;
    const name = `${group} ${parsed.type === 'work' && (parsed.dueAt ?? parsed.poll) !== undefined}`;
    const lines = this.#lines.get(cluster) ?? new Map<string, Line>();
    const line = lines.get(name) ?? { cluster, group, messages: [] };
    // A delayed message waits for nobody until its time has come.
    const dueAt = Math.max(message.sentAt, Date.parse((parsed.type === 'work' && parsed.dueAt) || '') || 0);
    line.messages.push({ ...message, dueAt });
    this.#lines.set(cluster, lines.set(name, line));
    this.#size++;
  }

  /** Undefined if there is none, or if every namespace or cluster that waits has its share running. */
  next(): Turn | undefined {
    const hasRoom = (name: string, max: number): boolean => (this.#running.get(name) ?? 0) < max;
    for (const [cluster, lines] of this.#lines) {
      if (!hasRoom(cluster, this.#maxPerCluster)) continue;
      const [name, line] = lines.entries().find(([, { group }]) => hasRoom(group, this.#maxPerGroup)) ?? [];
      if (!name || !line) continue;
      const message = line.messages.shift()!;
      this.#size--;
      lines.delete(name);
      if (line.messages.length > 0) lines.set(name, line);
      this.#lines.delete(cluster);
      if (lines.size > 0) this.#lines.set(cluster, lines);
      this.#count(line, 1);
      return { message, cluster, end: () => this.#count(line, -1) };
    }
    return undefined;
  }

  #count({ cluster, group }: Line, change: number): void {
    for (const name of [cluster, group]) {
      const count = (this.#running.get(name) ?? 0) + change;
      if (count === 0) this.#running.delete(name);
      else this.#running.set(name, count);
    }
  }
}
