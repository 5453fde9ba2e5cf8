// What a record asks of the watcher about its live objects, and the bound on what a restless object can cost.
import { absent, type Sighting } from './sightings.ts';

export type Seen = [id: string, health: string, content?: string];

/** Counted apart, since each repair of a workload changes its health a few times too. */
interface Changes {
  edits?: number;
  flips?: number;
}

type Change = [id: string, kind: keyof Changes];

/** Times are in epoch milliseconds. */
export interface Followed {
  /** By the collection's name. `asOf` is the newest version that the pass saw there. */
  collections: Record<string, { asOf: number; seen: Seen[] }>;
  /** Objects that have changed at each of the last looks, by ID. `everything` stands for looks that found no change. */
  busy?: Record<string, Changes & { at: number }>;
  /** A change of an object's content, or its deletion, calls for a drift check. */
  checksDrift?: boolean;
  /** Some objects are not listed here, so the release is polled. */
  isPartial?: boolean;
  /** When to look, and how often, if some object cannot be followed. */
  pollAt?: number;
  pollMs?: number;
  /** When time alone changes the release's health, or calls for a notice. */
  healthAt?: number;
}

/** What a pass has seen of its release's objects. */
export interface Look extends Pick<Followed, 'checksDrift' | 'isPartial' | 'pollMs' | 'healthAt'> {
  sightings: Sighting[];
  /** The pass checked no drift, and the last check stands. */
  isHealthOnly: boolean;
  /** The watcher sent the release for a change to its objects. */
  isWoken: boolean;
  /** The pass changed the objects itself. */
  hasWritten: boolean;
}

const everything = '*';
// An annotation holds 256 KiB.
const maxSeen = 5000;
const maxBusy = 200;

// Three edits in a row, or twelve changes of health, and an object is looked at only twice a minute.
const most = { edits: 3, flips: 12 };
const muteMs = 30_000;
const calmMs = 45_000;

/** Until when a change to an object wakes nothing. */
export function mutedUntil({ busy }: Followed, id: string): number {
  if (!busy) return 0;
  const ends = [busy[id], busy[everything]].map(({ edits = 0, flips = 0, at = 0 } = { at: 0 }) =>
    edits >= most.edits || flips >= most.flips ? at + muteMs : 0,
  );
  return Math.max(...ends);
}

export function nextFollowed(last: Followed | undefined, look: Look, now: number): Followed {
  const before = new Map(
    Object.entries(last?.collections ?? {}).flatMap(([name, { seen }]) =>
      seen.map((entry) => [busyId(name, entry[0]), entry] as const),
    ),
  );
  const isCarried = look.isHealthOnly && last?.checksDrift;
  // Without its objects' last versions, the next drift check would never be asked for.
  if (isCarried && look.sightings.length === 0) {
    return {
      ...last,
      healthAt: look.healthAt,
      isPartial: true,
      busy: withChanges(last, [[everything, 'edits']], now),
    };
  }
  const collections: Followed['collections'] = {};
  const changes: Change[] = [];
  for (const sighting of look.sightings.slice(0, maxSeen)) {
    const { collection, id, version, isRepaired } = sighting;
    const [, lastHealth, lastContent] = before.get(busyId(collection, id)) ?? [];
    const { health, content } = isCarried ? withLastCheck(sighting, lastHealth, lastContent) : sighting;
    const group = (collections[collection] ??= { asOf: 0, seen: [] });
    group.asOf = Math.max(group.asOf, version);
    group.seen.push(content === undefined ? [id, health] : [id, health, content]);
    const isEdited = isRepaired ?? (lastContent !== undefined && content !== lastContent);
    if (isEdited || (lastHealth ?? absent) !== health)
      changes.push([busyId(collection, id), isEdited ? 'edits' : 'flips']);
  }
  if (look.isWoken && changes.length === 0 && look.sightings.length >= before.size) changes.push([everything, 'edits']);

  const pollMs = look.pollMs ?? last?.pollMs;
  return {
    collections,
    busy: look.hasWritten || before.size === 0 ? undefined : withChanges(last, changes, now),
    checksDrift: look.isHealthOnly ? last?.checksDrift : look.checksDrift,
    isPartial: look.sightings.length > maxSeen || look.isPartial || (isCarried && last.isPartial) || undefined,
    pollAt: isCarried ? last.pollAt : pollMs && Math.round(now + pollMs),
    pollMs,
    healthAt: look.healthAt,
  };
}

/** Names an object among all of a release's, whether or not it has Helm's label. */
export function busyId(collection: string, id: string): string {
  return `${collection.split('/')[3]}/${id}`;
}

/** A look at health alone must leave an edit or a deletion for the watcher to find. */
function withLastCheck(sighting: Sighting, health = absent, content?: string): Pick<Sighting, 'health' | 'content'> {
  return content !== undefined && sighting.health === absent ? { health, content } : { ...sighting, content };
}

function withChanges(last: Followed | undefined, changes: Change[], now: number): Followed['busy'] {
  const busy = new Map(Object.entries(last?.busy ?? {}).filter(([, { at }]) => now - at < calmMs));
  // So many at once are one restless release, and need no entry each.
  const counted: Change[] = busy.size + changes.length > maxBusy ? [[everything, 'edits']] : changes;
  for (const [id, kind] of counted) busy.set(id, { ...busy.get(id), [kind]: (busy.get(id)?.[kind] ?? 0) + 1, at: now });
  return busy.size > 0 ? Object.fromEntries(busy) : undefined;
}
