// What one pass has seen of a release's live objects, so that each is read once and the watcher is told of exactly that.
import { contentOf, isMetadataEnough, type Sighting } from '../../records/sightings.ts';
import { identityOf, type KubeObject } from '../../release/object.ts';
import type { RolloutContext } from '../context.ts';
import type { Placed } from './place.ts';

export interface SeenObject {
  /** As it was last read or written. Undefined if it does not exist. */
  live?: KubeObject;
  isApplied?: boolean;
  /** A digest of the object when it was applied, or checked for drift. */
  content?: string;
  isRepaired?: boolean;
}

export interface SeenObjects {
  /** By identity. */
  objects: Map<string, SeenObject>;
  /** From the look at health. */
  sightings: Sighting[];
  /** The hook that the pass is waiting for. */
  hook?: Sighting;
  /** That look could not see every object. */
  isPartial?: boolean;
}

export function seenOf({ seen }: RolloutContext, { ref }: Placed): SeenObject | undefined {
  return seen.objects.get(identityOf(ref));
}

export function note(context: RolloutContext, placed: Placed, facts: SeenObject): void {
  context.seen.objects.set(identityOf(placed.ref), { ...seenOf(context, placed), ...facts });
}

export function noteApplied(context: RolloutContext, placed: Placed, live: KubeObject): void {
  note(context, placed, { live, isApplied: true, content: contentOf(placed.type, live) });
}

export async function readLive(context: RolloutContext, placed: Placed): Promise<KubeObject | undefined> {
  const live = await context.kube.get(placed.address);
  note(context, placed, { live });
  return live;
}

/** The object as the pass last saw it. If that is out of date, the watcher will say so. */
export async function lastSeen(context: RolloutContext, placed: Placed): Promise<KubeObject | undefined> {
  const seen = seenOf(context, placed);
  if (seen) return seen.live;
  if (!isMetadataEnough(placed.type)) return readLive(context, placed);
  const metadata = await context.kube.getMetadata(placed.address);
  return metadata && { apiVersion: placed.ref.apiVersion, kind: placed.ref.kind, metadata };
}
