import { maxBatch, type Queue } from '../queue/queue.ts';
import { parseKey } from '../release/key.ts';
import type { Need } from './ledger.ts';

interface Sent {
  reason: string;
  at: number;
  repeats: number;
}

const resendMs = 10_000;
const maxResendMs = 15 * 60_000;

const outboxes = new WeakMap<Queue, Outbox>();

/** It outlives a run, or each run of a warm function would send a backlog over again. */
export function outboxOf(queue: Queue): Outbox {
  if (!outboxes.has(queue)) outboxes.set(queue, new Outbox(queue));
  return outboxes.get(queue)!;
}

/** Sends each need once, and again only if it stays unanswered when the message can no longer be in the queue. */
export class Outbox {
  readonly #queue: Queue;
  readonly #sent = new Map<string, Sent>();
  /** When each namespace last had a turn. */
  readonly #turns = new Map<string, number>();
  #turn = 0;
  #depthAskedAt = 0;

  constructor(queue: Queue) {
    this.#queue = queue;
  }

  /**
   * Resolves with the number of messages that SQS accepted. What it refused is still a need at the next call.
   * Until `isWhole`, a need that is missing may only not have been listed yet. No more than `room` needs are in the
   * queue at once, and the rest wait here.
   */
  async send(
    needs: Map<string, Need>,
    now: number,
    isWhole = true,
    room = Infinity,
  ): Promise<{ sent: number; refused: number }> {
    for (const key of this.#sent.keys()) if (isWhole && !needs.has(key)) this.#sent.delete(key);
    const waited = (key: string): number => now - (this.#sent.get(key)?.at ?? now);
    const isNew = ([key, { reason }]: [string, Need]): boolean => this.#sent.get(key)?.reason !== reason;
    const isOverdue = ([key]: [string, Need]): boolean =>
      waited(key) >= Math.min(resendMs * 2 ** (this.#sent.get(key)?.repeats ?? 0), maxResendMs);

    const entries = [...needs];
    const drained = entries.some(isOverdue) && (await this.#isDrained(now));
    const wanted = entries.filter(
      (entry) => isNew(entry) || (drained && isOverdue(entry)) || waited(entry[0]) >= maxResendMs,
    );
    // One that is still unanswered after `resendMs` counts no more, so that it cannot keep the others out.
    const queued = entries.filter((entry) => !isNew(entry) && waited(entry[0]) < resendMs).length;
    const due = room === Infinity ? wanted : this.#inTurn(wanted, Math.max(0, room - queued));
    const tally = { sent: 0, refused: 0 };
    for (let start = 0; start < due.length; start += maxBatch) {
      const batch = due.slice(start, start + maxBatch).flatMap(([id, { reason, ...why }]) => {
        const key = parseKey(id);
        return key ? [{ id, reason, message: { type: 'work', key, ...why } as const }] : [];
      });
      const refused = batch.length > 0 ? await this.#queue.sendBatch(batch.map(({ message }) => message)) : [];
      for (const { id, reason } of batch.filter(({ message }) => !refused.includes(message))) {
        const before = this.#sent.get(id);
        this.#sent.set(id, { reason, at: now, repeats: before?.reason === reason ? before.repeats + 1 : 0 });
        tally.sent++;
      }
      tally.refused += refused.length;
    }
    return tally;
  }

  /** For when the workers may have skipped what was sent, as while the cluster was away. */
  forget(): void {
    this.#sent.clear();
  }

  /** The next `count` needs, each from the namespace that has waited longest. */
  #inTurn(needs: [string, Need][], count: number): [string, Need][] {
    if (needs.length === 0) this.#turns.clear();
    // Within a namespace, what was sent least lately goes first.
    const sentAt = ([key]: [string, Need]): number => this.#sent.get(key)?.at ?? 0;
    const lines = Map.groupBy(
      needs.toSorted((a, b) => sentAt(a) - sentAt(b)),
      ([key]) => key.split('/')[1] ?? '',
    );
    const turnOf = (namespace: string): number => this.#turns.get(namespace) ?? 0;
    const chosen: [string, Need][] = [];
    while (chosen.length < count && lines.size > 0) {
      const [namespace, line] = lines.entries().reduce((a, b) => (turnOf(b[0]) < turnOf(a[0]) ? b : a));
      chosen.push(...line.splice(0, 1));
      this.#turns.set(namespace, ++this.#turn);
      if (line.length === 0) lines.delete(namespace);
    }
    return chosen;
  }

  /** Behind a backlog an unanswered message is only waiting its turn. */
  async #isDrained(now: number): Promise<boolean> {
    if (now - this.#depthAskedAt < resendMs / 2) return false;
    this.#depthAskedAt = now;
    return (await this.#queue.depth()).waiting === 0;
  }
}
