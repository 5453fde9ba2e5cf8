import type { Receiver } from '../alerts/receivers.ts';
import type { Log } from '../log/log.ts';
import type { Queues } from '../queue/queues.ts';
import type { Services } from '../reconcile/services.ts';

/** One of the clusters that a helmq serves. It lives as long as the process. */
export interface Member {
  /** Unset for the one cluster of a plain `helmq run`. */
  name?: string;
  log: Log;
  /** Nothing in them but the queues' client is shared with another cluster. */
  services(): Promise<Services>;
}

/** What the handlers need of their host: Lambda, or a process. */
export interface Host {
  /** Several clusters share its workers. */
  isFleet: boolean;
  queues: Queues;
  log: Log;
  members(): Promise<Member[]>;
  /** Undefined for a cluster that it does not serve. Without a name, its first cluster. */
  member(name: string | undefined): Promise<Member | undefined>;
  /** Those that are told when a cluster cannot be reached. */
  outageReceivers(): Promise<Receiver[]>;
  /** Fires when the host is stopping. */
  shutdown?: AbortSignal;
}
