import type { Dialect } from '../dialects/dialect.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Log } from '../log/log.ts';
import type { Queues } from '../queue/queues.ts';
import type { ReleaseRecord } from '../records/record.ts';
import type { CommandName } from '../release/commands.ts';
import type { Notice } from '../release/notice.ts';
import type { Settings } from '../settings/settings.ts';
import type { Sources } from '../sources/sources.ts';

/** What lives as long as the process, and is shared by its passes over one cluster. */
export interface Services {
  settings: Settings;
  kube: KubeClient;
  queues: Queues;
  dialects: Dialect[];
  sources: Sources;
  log: Log;
  /** `found` is the release's record as the pass will leave it. */
  notify?: (notice: Notice, found: ReleaseRecord) => Promise<void>;
  /** Flux's notification-controller is a receiver. */
  storesEvents?: boolean;
  /** Set where chart folders and their overrides cannot change but by a deployment. It changes when they do. */
  edition?: string;
}

/** Wraps the carrying out of each command, so that a host that runs many passes can tell which of them are slow. */
export type Pace = <T>(command: CommandName, work: () => T | Promise<T>) => Promise<T>;

/** What the host gives to one pass. */
export interface Invocation {
  /** Fires when the pass must save its place and end. */
  signal: AbortSignal;
  pace?: Pace;
}
