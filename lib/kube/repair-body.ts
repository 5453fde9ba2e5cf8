// What a drifted object should become where applying it again is not enough, or is too much. All of it is pure.
import { withValueAt } from '../util/json-diff.ts';
import { isJsonObject, type Json, type JsonObject, sameJson, valueAt } from '../util/json.ts';
import { getOwn } from '../util/own-key.ts';
import { mapIn, type PatchSchema } from './strategic-merge.ts';

/** Whether `live` has everything that `wanted` sets. */
function includes(live: Json | undefined, wanted: Json | undefined): boolean {
  if (wanted === undefined || wanted === null) return true;
  if (Array.isArray(wanted))
    return Array.isArray(live) && wanted.every((item) => live.some((other) => includes(other, item)));
  if (!isJsonObject(wanted)) return sameJson(live, wanted);
  return isJsonObject(live) && Object.entries(wanted).every(([key, value]) => includes(getOwn(live, key), value));
}

/** Whether a live item is the wanted one with its key edited, and not one that someone has added. */
function isRekeyed(live: Json, wanted: Json, key: string): boolean {
  const rest = Object.entries(mapIn(wanted)).filter(([field]) => field !== key);
  if (key !== 'name') return valueAt(live, ['name']) === valueAt(wanted, ['name']);
  return rest.length > 0 && includes(live, Object.fromEntries(rest));
}

/** For each wanted item, the position of its live counterpart or -1. A later rule gets only what the earlier ones left. */
function pairUp(
  wanted: Json[],
  live: Json[],
  rules: ((live: Json, wanted: Json, isInPlace: boolean) => boolean)[],
): number[] {
  const positions = wanted.map(() => -1);
  const taken = new Set<number>();
  for (const matches of rules) {
    for (const [index, item] of wanted.entries()) {
      if (positions[index] !== -1) continue;
      const fits = (other: Json, at: number): boolean => !taken.has(at) && matches(other, item, at === index);
      positions[index] = index < live.length && fits(live[index] ?? null, index) ? index : live.findIndex(fits);
      taken.add(positions[index]);
    }
  }
  return positions;
}

/** A custom resource with the wanted values put back. Nothing is removed, as any of the rest may be another controller's. */
export function overlay(live: Json | undefined, wanted: Json, field = ''): Json {
  if (Array.isArray(wanted) && Array.isArray(live)) return overlayList(live, wanted, field);
  if (!isJsonObject(wanted) || !isJsonObject(live)) return wanted;
  const set = Object.entries(wanted).flatMap(([key, value]) =>
    value === undefined || value === null ? [] : [[key, overlay(getOwn(live, key), value, key)] as const],
  );
  return { ...live, ...Object.fromEntries(set) };
}

function overlayList(live: Json[], wanted: Json[], field: string): Json[] {
  const nameOf = (item: Json): Json | undefined => valueAt(item, ['name']);
  const positions = pairUp(wanted, live, [
    includes,
    (other, item) => nameOf(item) !== undefined && nameOf(other) === nameOf(item),
    (other, item, isInPlace) =>
      nameOf(item) === undefined ? isInPlace && field !== 'finalizers' : isRekeyed(other, item, 'name'),
  ]);
  const items = wanted.map((item, index) => overlay(live[positions[index] ?? -1], item));
  // The wanted items keep their order, in the places that their counterparts have. Missing ones may follow at the end.
  const merged = live.map((other, at) => (positions.includes(at) ? (items.shift() ?? null) : other));
  return [...merged, ...items];
}

/** A built-in object with each edited key of a list item put back, such as a port's number. An apply would add a second item. */
export function withKeysRestored(schema: PatchSchema, live: JsonObject, wanted: JsonObject): JsonObject {
  const restored = Object.entries(wanted).flatMap(([name, value]): [string, Json][] => {
    const [field, present] = [schema.fields?.get(name) ?? {}, getOwn(live, name)];
    if (isJsonObject(value) && isJsonObject(present)) return [[name, withKeysRestored(field, present, value)]];
    const key = field.mergeKey;
    if (!key || !Array.isArray(value) || !Array.isArray(present) || name === 'ownerReferences') return [];
    const protocolOf = (item: Json): Json => valueAt(item, ['protocol']) ?? 'TCP';
    const hasKey = (other: Json, item: Json): boolean => sameJson(valueAt(other, [key]), valueAt(item, [key]));
    const positions = pairUp(value, present, [
      (other, item) => hasKey(other, item) && protocolOf(other) === protocolOf(item),
      (other, item) => isRekeyed(other, item, key),
    ]);
    const items = present.map((other, at) => {
      const item = value[positions.indexOf(at)];
      if (!isJsonObject(item) || !isJsonObject(other)) return other;
      // Server-side apply tells ports apart by their protocol too.
      const keys = { [key]: item[key], ...(other.protocol !== undefined && { protocol: protocolOf(item) }) };
      return { ...withKeysRestored(field, other, item), ...keys };
    });
    return [[name, items]];
  });
  return { ...live, ...Object.fromEntries(restored) };
}

/**
 * The live object with the map around a refused field set as wanted. An apply is refused where someone has chosen
 * another of several alternatives, such as a probe's kind or a variable's source, since it would leave both.
 */
export function withChoiceRestored(live: JsonObject, wanted: JsonObject, refusedField: string): JsonObject {
  const path = refusedField
    .split(/[.[\]]+/)
    .filter(Boolean)
    .slice(0, -1);
  if (path.length < 2) return live;
  let [present, counterpart]: (Json | undefined)[] = [live, wanted];
  for (const key of path) {
    present = valueAt(present, [key]);
    const name = valueAt(present, ['name']);
    counterpart = Array.isArray(counterpart)
      ? counterpart.find((item) => valueAt(item, ['name']) === name)
      : valueAt(counterpart, [key]);
  }
  return isJsonObject(present) && isJsonObject(counterpart) ? mapIn(withValueAt(live, path, counterpart)) : live;
}
