import { faultOfPod, workloadOf } from '../kube/health.ts';
import { busyId, type Followed, mutedUntil } from '../records/followed.ts';
import { allPods, idOf, objectId, parseCollection, summaryOf, summaryOfFaults } from '../records/sightings.ts';
import type { KubeObject, ResourceType } from '../release/object.ts';
import type { View } from './follow.ts';

/** What a release's objects call for. `isChanged` unless only time does. */
export interface ObjectNeed {
  need: 'health' | 'drift';
  isChanged: boolean;
}

/** A few letters for each object of one collection. */
export class Summaries implements View {
  readonly #type: ResourceType;
  readonly #summaries = new Map<string, string>();
  /** For Pods: the faults by the workload's ID and the Pod's name, and where each faulty Pod is among them. */
  readonly #faults?: Map<string, Map<string, string>>;
  readonly #faultyPods = new Map<string, [workloadId: string, name: string]>();
  /** The version up to which the view is complete. Unset until the first list. */
  asOf?: number;
  /** Why the collection cannot be watched. */
  fault?: string;

  constructor(collection: string) {
    this.#type = parseCollection(collection).type;
    if (collection === allPods) this.#faults = new Map();
  }

  get(id: string): string {
    return this.#summaries.get(id) ?? summaryOfFaults(this.#faults?.get(id));
  }

  put(object: KubeObject): string {
    const id = objectId(object.metadata);
    this.#forgetFault(id);
    this.#summaries.set(id, summaryOf(this.#type, object));
    const fault = this.#faults && faultOfPod(object);
    const workload = fault && workloadOf(object);
    if (fault && workload) {
      const workloadId = idOf(workload);
      const { name } = object.metadata;
      this.#faultyPods.set(id, [workloadId, name]);
      this.#faults.set(workloadId, (this.#faults.get(workloadId) ?? new Map<string, string>()).set(name, fault));
    }
    return id;
  }

  remove({ metadata }: KubeObject): void {
    this.#remove(objectId(metadata));
  }

  retain(ids: Set<string>): void {
    for (const id of this.#summaries.keys()) if (!ids.has(id)) this.#remove(id);
  }

  /** A kind that is not served has no objects, whatever version a pass saw. */
  advance(resourceVersion: string | undefined): void {
    this.asOf = resourceVersion === undefined ? Infinity : Number(resourceVersion) || Infinity;
  }

  #remove(id: string): void {
    this.#summaries.delete(id);
    this.#forgetFault(id);
  }

  #forgetFault(id: string): void {
    const [workloadId = '', name = ''] = this.#faultyPods.get(id) ?? [];
    this.#faultyPods.delete(id);
    const faults = this.#faults?.get(workloadId);
    if (faults?.delete(name) && faults.size === 0) this.#faults?.delete(workloadId);
  }
}

/** Compares what a pass saw of a release's objects with how they are now. */
export function objectNeedOf(followed: Followed, views: Map<string, Summaries>, now: number): ObjectNeed | undefined {
  let { isPartial } = followed;
  let hasOtherHealth = false;
  for (const collection in followed.collections) {
    const { asOf = 0, seen = [] } = followed.collections[collection] ?? {};
    const view = views.get(collection);
    isPartial ||= view?.fault !== undefined;
    // A view from before the pass's reads, as just after helmq's own writes, would show changes that are none.
    if (view?.asOf === undefined || view.asOf < asOf || (view.fault && view.asOf !== Infinity)) continue;
    for (const [id, health, content = ''] of seen) {
      const summary = view.get(id);
      const isEdited = !summary.endsWith(content);
      if ((!isEdited && summary.startsWith(health)) || mutedUntil(followed, busyId(collection, id)) > now) continue;
      if (isEdited) return { need: 'drift', isChanged: true };
      hasOtherHealth = true;
    }
  }
  if (isPartial && (followed.pollAt ?? Infinity) <= now)
    return { need: followed.checksDrift ? 'drift' : 'health', isChanged: false };
  const isDue = (followed.healthAt ?? Infinity) <= now;
  return hasOtherHealth || isDue ? { need: 'health', isChanged: hasOtherHealth } : undefined;
}
