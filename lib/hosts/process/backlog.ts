import { groupOf, parseMessage } from '../../queue/messages.ts';
import type { Received } from '../../queue/queue.ts';

export interface Turn {
  message: Received;
  /** Call it when the message has been handled. */
  end(): void;
}

interface Line {
  group: string;
  messages: (Received & { dueAt: number })[];
}

/**
 * Messages that have been received and not begun. Namespaces take turns, and within one, so do changes and messages
 * that came by the clock, such as the retries of failing releases.
 */
export class Backlog {
  /** The line that is served next comes first. */
  readonly #lines = new Map<string, Line>();
  readonly #running = new Map<string, number>();
  readonly #maxPerGroup: number;
  #size = 0;

  constructor(maxPerGroup: number) {
    this.#maxPerGroup = maxPerGroup;
  }

  get size(): number {
    return this.#size;
  }

  /** How long the oldest message has waited, or 0 if there is none. */
  oldestMs(now: number): number {
    const messages = this.#lines.values().flatMap((line) => line.messages);
    return messages.reduce((oldest, { dueAt }) => Math.max(oldest, now - dueAt), 0);
  }

  add(message: Received): void {
    const parsed = parseMessage(message.body, '');
    const group = groupOf(parsed) ?? '';
    const name = `${group} ${parsed.type === 'work' && (parsed.dueAt ?? parsed.poll) !== undefined}`;
    const line = this.#lines.get(name) ?? { group, messages: [] };
    // A delayed message waits for nobody until its time has come.
    const dueAt = Math.max(message.sentAt, Date.parse((parsed.type === 'work' && parsed.dueAt) || '') || 0);
    line.messages.push({ ...message, dueAt });
    this.#lines.set(name, line);
    this.#size++;
  }

  /** Undefined if there is none, or if every namespace that waits has its share running. */
  next(): Turn | undefined {
    const found = this.#lines.entries().find(([, { group }]) => (this.#running.get(group) ?? 0) < this.#maxPerGroup);
    if (!found) return undefined;
    const [name, line] = found;
    const message = line.messages.shift()!;
    this.#size--;
    this.#lines.delete(name);
    if (line.messages.length > 0) this.#lines.set(name, line);
    this.#count(line.group, 1);
    return { message, end: () => this.#count(line.group, -1) };
  }

  #count(group: string, change: number): void {
    const count = (this.#running.get(group) ?? 0) + change;
    if (count === 0) this.#running.delete(group);
    else this.#running.set(group, count);
  }
}
