import { concerns, type Dialect } from '../dialects/dialect.ts';
import { installedByHelmq } from '../kube/crds.ts';
import { crds } from '../kube/types.ts';
import {
  anyName,
  fingerprintOf,
  hasChanged,
  pendingRetry,
  type Published,
  publishedIn,
  referenceId,
} from '../records/published.ts';
import { releaseRecords } from '../records/record.ts';
import { type ObjectMeta, type ResourceType, typeName } from '../release/object.ts';

interface ResourceView {
  /** Whether it concerns helmq and its fingerprint, where the CRD is another's and where it is helmq's. */
  managed: [boolean, boolean];
  fingerprints: [string, string];
}

interface RecordView extends Published {
  retry?: string;
  version?: string;
}

interface KindView {
  /** By reference ID, which for a resource is also its key. */
  versions: Map<string, string>;
  /** The version up to which the view is complete. Unset until the first list. */
  asOf?: number;
}

/**
 * What the watcher knows, from metadata alone. It compares states and never counts on having seen an event, so no gap,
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

  constructor(dialects: Dialect[]) {
    this.#dialects = new Map(dialects.map((dialect) => [typeName(dialect.type), dialect]));
  }

  /** Notes an object as it is now, and returns its ID. */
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
    const published = type === releaseRecords ? publishedIn(metadata) : undefined;
    if (published) {
      for (const reference in published.references) this.#referredKinds.add(kindOf(reference));
      this.#recordKeys.set(id, published.key);
      this.#records.set(published.key, {
        ...published,
        retry: pendingRetry(metadata),
        version: metadata.resourceVersion,
      });
    }
    return id;
  }

  remove(type: ResourceType, id: string): void {
    this.#kind(typeName(type)).versions.delete(id);
    this.#resources.delete(id);
    this.#records.delete(this.#recordKeys.get(id) ?? '');
    this.#recordKeys.delete(id);
  }

  /** After a list: whatever it did not name is gone. */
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

  get tally(): { releases: number; failing: number } {
    return {
      releases: this.#records.size,
      failing: this.#records.values().reduce((sum, { failing }) => sum + (failing ? 1 : 0), 0),
    };
  }

  /** The releases that need a pass, each with a reason that stays the same for as long as nothing else happens. */
  needs(now: number): Map<string, string> {
    const needs = new Map<string, string>();
    if (!this.#isListed(typeName(releaseRecords))) return needs;
    for (const [key, record] of this.#records) {
      const reason = this.#reasonFor(key, record, now);
      if (reason) needs.set(key, `${record.version} ${reason}`);
    }
    for (const key of this.#resources.keys()) {
      const view = this.#records.has(key) ? undefined : this.#viewOf(key);
      if (view?.managed) needs.set(key, view.fingerprint);
    }
    return needs;
  }

  /** The earliest time after `now` at which a record comes due. */
  nextWakeAt(now: number): number {
    return this.#records
      .values()
      .reduce((earliest, { wakeAt = Infinity }) => (wakeAt > now && wakeAt < earliest ? wakeAt : earliest), Infinity);
  }

  #reasonFor(key: string, record: RecordView, now: number): string | undefined {
    if (!this.#dialects.has(kindOf(key))) return undefined;
    const isDue = (record.wakeAt ?? Infinity) <= now;
    if (record.locked) return isDue ? 'lease ended' : undefined;
    const fingerprint = this.#viewOf(key)?.fingerprint ?? record.seen;
    let reason = `${isDue ? 'due' : ''}${record.retry ?? ''}${fingerprint === record.seen ? '' : fingerprint}`;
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

  #viewOf(key: string): { managed: boolean; fingerprint: string } | undefined {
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
