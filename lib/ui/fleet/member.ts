import { hasCode } from '../../kube/error.ts';
import { sleepUnlessAborted } from '../../util/sleep.ts';
import { Api, type UiServices } from '../api.ts';
import { Board, type Counter } from '../board.ts';
import type { ClusterVitals } from '../protocol.ts';
import { describeTrouble, noAnswer, patienceMs } from '../vitals.ts';

export interface FleetCluster {
  name: string;
  /** Called again until it succeeds. The signal is for its own requests, and not for the client that it returns. */
  connect(signal: AbortSignal): Promise<UiServices>;
}

const firstRetryMs = 1000;
// An attempt may run a login plugin.
const maxRetryMs = 10_000;

/** One cluster of a fleet, which may not have answered yet. */
export class Member {
  readonly name: string;
  /** Set once its releases have been listed. From then on the board recovers by itself. */
  opened?: { board: Board; api: Api };
  readonly #cluster: FleetCluster;
  readonly #createdAt = Date.now();
  #error?: unknown;

  constructor(cluster: FleetCluster) {
    this.name = cluster.name;
    this.#cluster = cluster;
  }

  get vitals(): ClusterVitals {
    const board = this.opened?.board;
    if (!board) {
      // A login plugin that hangs ignores the signal, so the clock decides too.
      const silence = Date.now() - this.#createdAt > patienceMs ? noAnswer : undefined;
      return { cluster: this.name, watcher: 'unknown', isListed: false, fault: causeOf(this.#error) ?? silence };
    }
    const { vitals } = board;
    const fault = causeOf(board.error) ?? vitals.fault;
    return { ...vitals, isListed: true, fault, oldSince: fault && board.asOf };
  }

  /** Tries until the cluster has answered, or the signal fires. `onOpen` runs before any page can see its rows. */
  async open(counter: Counter, signal: AbortSignal, onOpen: () => void): Promise<void> {
    for (let delayMs = firstRetryMs; !signal.aborted; delayMs = Math.min(2 * delayMs, maxRetryMs)) {
      try {
        const services = await this.#connect(signal);
        const scoped = { ...services, kube: services.kube.scoped({ signal }) };
        const board = await Board.open(scoped, this.name, signal, counter);
        this.opened = { board, api: new Api(scoped, board) };
        return onOpen();
      } catch (error) {
        this.#error = error;
      }
      await sleepUnlessAborted(delayMs, signal);
    }
  }

  async #connect(signal: AbortSignal): Promise<UiServices> {
    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(), patienceMs).unref();
    return this.#cluster.connect(AbortSignal.any([signal, attempt.signal])).finally(() => clearTimeout(timer));
  }
}

/** A page of one cluster does not start with these two faults. A fleet's does, and waits for them to end. */
function causeOf(error: unknown): string | undefined {
  if (!error) return undefined;
  if (hasCode(error, 404)) return 'The cluster has no ReleaseRecord CRD. Run helmq init there.';
  if (hasCode(error, 401)) return 'The cluster does not accept your credentials. Log in again.';
  return describeTrouble(error);
}
