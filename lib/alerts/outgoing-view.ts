import { type Outgoing, outgoingIn, type Progress, progressIn, progressName } from '../records/outgoing.ts';
import type { KubeObject } from '../release/object.ts';
import type { View } from '../watcher/follow.ts';
import type { Stored } from './batches.ts';
import type { Receiver } from './receivers.ts';

interface Entry {
  version?: string;
  message?: Outgoing;
  progress?: Progress;
}

/** The waiting messages and the receivers' progress, as of one moment in the cluster. */
export class OutgoingView implements View {
  /** False in the middle of a list, when it may hold a message that has been sent and deleted. */
  isWhole = false;
  readonly #entries = new Map<string, Entry>();
  #messages?: Stored[];

  put(object: KubeObject): string {
    const { name, resourceVersion: version } = object.metadata;
    this.#entries.set(name, { version, message: outgoingIn(object), progress: progressIn(object) });
    this.isWhole = false;
    return name;
  }

  remove({ metadata }: KubeObject): void {
    this.#entries.delete(metadata.name);
  }

  retain(names: Set<string>): void {
    for (const name of this.#entries.keys()) if (!names.has(name)) this.#entries.delete(name);
  }

  advance(): void {
    this.#messages = undefined;
    this.isWhole = true;
  }

  /** Oldest first. */
  get messages(): Stored[] {
    return (this.#messages ??= [...this.#entries]
      .sort(([, a], [, b]) => Number(a.version) - Number(b.version))
      .flatMap(([name, { message }]) => (message ? { ...message, name } : [])));
  }

  /** `sent` names only messages that are still there. */
  progressOf({ id }: Receiver): { progress: Progress; version?: string } {
    const { progress, version } = this.#entries.get(progressName(id)) ?? {};
    return { version, progress: { ...progress, sent: progress?.sent.filter((name) => this.#entries.has(name)) ?? [] } };
  }

  waitingFor(receiver: Receiver): Stored[] {
    const sent = new Set(this.progressOf(receiver).progress.sent);
    return this.messages.filter(({ type, name }) => type === receiver.takes && !sent.has(name));
  }
}
