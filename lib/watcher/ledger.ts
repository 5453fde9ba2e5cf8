import { concerns, type Dialect } from '../dialects/dialect.ts';
import { installedByHelmq } from '../kube/crds.ts';
import { configMaps, crds } from '../kube/types.ts';
import type { WorkMessage } from '../queue/messages.ts';
import { pollIn, pollName } from '../records/polls.ts';
import {
  anyName,
  fingerprintOf,
  hasChanged,
  pendingRequest,
  type Published,
  publishedIn,
  referenceId,
} from '../records/published.ts';
import { releaseRecords } from '../records/record.ts';
import { type ObjectMeta, type ResourceType, typeName } from '../release/object.ts';
import type { Poll } from '../release/polls.ts';
import type { View } from './follow.ts';
import { objectNeedOf, type Summaries } from './live-objects.ts';

interface ResourceView {
  /** Whether it concerns helmq and its fingerprint, where the CRD is another's and where it is helmq's. */
  managed: [boolean, boolean];
  fingerprints: [string, string];
}

interface RecordView extends Published {
  request?: string;
  version?: string;
}

interface KindView {
  /** By reference ID, which for a resource is also its key. */
  versions: Map<string, string>;
  /** The version up to which the view is complete. Unset until the first list. */
  asOf?: number;
}

/** Why a release should be sent. The reason stays the same for as long as nothing else happens. */
export interface Need extends Pick<WorkMessage, 'objects' | 'poll'> {
  reason: string;
}

/**
 * What the watcher knows of resources, records and their inputs, from metadata alone. It compares states and never counts on having seen an event, so no gap,
 * restart or lost message can hide a change.
 */
export class Ledger {
  readonly #dialects: Map<string, Dialect>;
  readonly #kinds = new Map<string, KindView>();
  readonly #resources = new Map<string, ResourceView>();
  readonly #records = new Map<string, RecordView>();
  readonly #recordKeys = new Map<string, string>();
  readonly #ownCrds = new Set<string>();
  readonly #referredKinds = new Set<string>();
  /** The last poll of each source, by the ID of its ConfigMap. */
  readonly #polls = new Map<string, Poll>();
  readonly #systemNamespace: string;
  readonly #edition?: string;

  constructor(dialects: Dialect[], systemNamespace: string, edition?: string) {
    this.#edition = edition;
    this.#systemNamespace = systemNamespace;
    this.#dialects = new Map(dialects.map((dialect) => [typeName(dialect.type), dialect]));
  }

  viewOf(type: ResourceType): View {
    return {
      put: ({ metadata }) => this.put(type, metadata),
      remove: ({ metadata }) => this.remove(type, referenceId({ type, ...metadata })),
      retain: (ids) => this.retain(type, ids),
      advance: (resourceVersion = '0') => this.advance(type, resourceVersion),
    };
  }

  put(type: ResourceType, metadata: ObjectMeta): string {
    const id = referenceId({ type, ...metadata });
    const { versions } = this.#kind(typeName(type));
    versions.set(id, metadata.resourceVersion ?? '');
    const dialect = this.#dialects.get(typeName(type));
    if (dialect) {
      const managed: [boolean, boolean] = [concerns(dialect, metadata, false), concerns(dialect, metadata, true)];
      this.#resources.set(id, {
        managed,
        fingerprints: [fingerprintOf(metadata, managed[0]), fingerprintOf(metadata, managed[1])],
      });
    }
    const newest = referenceId({ type, namespace: metadata.namespace, name: anyName });
    versions.set(newest, String(Math.max(Number(versions.get(newest) ?? 0), Number(metadata.resourceVersion))));
    if (type === crds) this.#ownCrds[installedByHelmq(metadata) ? 'add' : 'delete'](metadata.name);
    const poll = type === configMaps && metadata.namespace === this.#systemNamespace ? pollIn(metadata) : undefined;
    if (poll) this.#polls.set(id, poll.edition && poll.edition === this.#edition ? { ...poll, dueAt: Infinity } : poll);
    const published = type === releaseRecords ? publishedIn(metadata) : undefined;
    if (published) {
      for (const reference in published.references) this.#referredKinds.add(kindOf(reference));
      this.#recordKeys.set(id, published.key);
      this.#records.set(published.key, {
        ...published,
        request: pendingRequest(metadata, published),
        version: metadata.resourceVersion,
      });
    }
    return id;
  }

  remove(type: ResourceType, id: string): void {
    this.#kind(typeName(type)).versions.delete(id);
    this.#resources.delete(id);
    this.#polls.delete(id);
    this.#records.delete(this.#recordKeys.get(id) ?? '');
    this.#recordKeys.delete(id);
  }

  retain(type: ResourceType, ids: Set<string>): void {
    for (const id of this.#kind(typeName(type)).versions.keys()) {
      if (!ids.has(id) && !id.endsWith(anyName)) this.remove(type, id);
    }
  }

  advance(type: ResourceType, resourceVersion: string): void {
    this.#kind(typeName(type)).asOf = Number(resourceVersion);
  }

  /** Whether any record has asked to be woken by an object of a kind. */
  isReferredTo(type: ResourceType): boolean {
    return this.#referredKinds.has(typeName(type));
  }

  /** The collections in which records have objects. */
  get collections(): Set<string> {
    const names = new Set<string>();
    for (const { objects } of this.#records.values()) for (const name in objects?.collections) names.add(name);
    return names;
  }

  get tally(): { releases: number; failing: number } {
    return {
      releases: this.#records.size,
      failing: this.#records.values().reduce((sum, { failing }) => sum + (failing ? 1 : 0), 0),
    };
  }

  /** How many releases a worker has in hand. */
  inProgress(now: number): number {
    return this.#records.values().reduce((sum, { locked, wakeAt = 0 }) => sum + (locked && wakeAt > now ? 1 : 0), 0);
  }

  /** The releases that need a pass, and one for each source that is due a poll. */
  needs(now: number, views: Map<string, Summaries>): Map<string, Need> {
    const needs = new Map<string, Need>();
    if (!this.#isListed(typeName(releaseRecords))) return needs;
    const polled = new Set<string>();
    for (const [key, record] of this.#records) {
      const need = this.#dialects.has(kindOf(key)) ? this.#needOf(key, record, now, views, polled) : undefined;
      if (need) needs.set(key, { ...need, reason: `${record.version} ${need.reason}` });
    }
    for (const key of this.#resources.keys()) {
      const view = this.#records.has(key) ? undefined : this.#resourceOf(key);
      if (view?.managed) needs.set(key, { reason: view.fingerprint });
    }
    return needs;
  }

  /** The earliest time after `now` at which a record or a source comes due. */
  nextWakeAt(now: number): number {
    let earliest = Infinity;
    const consider = (time = Infinity): void => void (earliest = time > now ? Math.min(earliest, time) : earliest);
    for (const { wakeAt, poll, objects } of this.#records.values())
      for (const time of [wakeAt, poll?.dueAt, objects?.healthAt]) consider(time);
    for (const { dueAt } of this.#polls.values()) consider(dueAt);
    return earliest;
  }

  /** `polled` collects the sources for which a release has been chosen already. */
  #needOf(
    key: string,
    record: RecordView,
    now: number,
    views: Map<string, Summaries>,
    polled: Set<string>,
  ): Need | undefined {
    const { wakeAt = Infinity, objects, poll, version = '' } = record;
    if (record.locked) return wakeAt <= now ? { reason: 'lease ended' } : undefined;
    // An older helmq followed no objects.
    const reason = this.#changesOf(key, record, wakeAt <= now) ?? (objects ? undefined : 'unfollowed');
    if (reason) return { reason };

    const isPollDue = poll !== undefined && poll.dueAt <= now && this.#isListed(typeName(configMaps));
    const last = isPollDue ? this.#lastPoll(poll) : undefined;
    const isFresh = last !== undefined && last.dueAt > now;
    if (isFresh && last.answer !== poll?.answer) return { reason: last.answer };
    const found = objects && objectNeedOf(objects, views, now);
    if (found) return { reason: found.need, objects: { record: version, ...found } };
    if (!isPollDue || isFresh || polled.has(poll.source)) return undefined;
    polled.add(poll.source);
    return { reason: `poll ${last?.dueAt}`, poll: poll.source };
  }

  #lastPoll({ source }: Poll): Poll | undefined {
    return this.#polls.get(referenceId({ type: configMaps, namespace: this.#systemNamespace, name: pollName(source) }));
  }

  #changesOf(key: string, record: RecordView, isDue: boolean): string | undefined {
    const fingerprint = this.#resourceOf(key)?.fingerprint ?? record.seen;
    let reason = `${isDue ? 'due' : ''}${record.request ?? ''}${fingerprint === record.seen ? '' : fingerprint}`;
    for (const id in record.references) {
      const seen = record.references[id] ?? null;
      const { versions, asOf } = this.#kind(kindOf(id));
      // A view from before the worker's read cannot say that the object has gone.
      const isCurrent = asOf !== undefined && asOf >= Number(seen);
      if (isCurrent && hasChanged(seen, versions.get(id) ?? (id.endsWith(anyName) ? '0' : undefined)))
        reason += ` ${id}@${versions.get(id)}`;
    }
    return reason || undefined;
  }

  #resourceOf(key: string): { managed: boolean; fingerprint: string } | undefined {
    const kind = kindOf(key);
    if (!this.#isListed(kind) || !this.#isListed(typeName(crds))) return undefined;
    const view = this.#resources.get(key);
    const index = this.#ownCrds.has(kind) ? 1 : 0;
    return {
      managed: view?.managed[index] ?? false,
      fingerprint: view?.fingerprints[index] ?? fingerprintOf(undefined, false),
    };
  }

  #isListed(kind: string): boolean {
    return this.#kinds.get(kind)?.asOf !== undefined;
  }

  #kind(name: string): KindView {
    const view = this.#kinds.get(name) ?? { versions: new Map<string, string>() };
    this.#kinds.set(name, view);
    return view;
  }
}

function kindOf(id: string): string {
  return id.slice(0, id.indexOf('/'));
}
