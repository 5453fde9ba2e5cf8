import { isJsonObject, type Json, type JsonObject, valueAt } from '../util/json.ts';
import { getOwn, setOwn } from '../util/own-key.ts';

/** How one field is merged. `fields` describes the members of a map, or of each item of a list. */
export interface PatchSchema {
  strategies?: string[];
  mergeKey?: string;
  fields?: Map<string, PatchSchema>;
}

type KeyedLists = Record<'before' | 'wanted' | 'present', Map<Json, JsonObject>>;

export const mapIn = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});
export const listIn = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** The items by key. Undefined when a key is missing or repeats, such as one port for both TCP and UDP. */
export function keyedLists(mergeKey: string, previous: Json[], next: Json[], live: Json[]): KeyedLists | undefined {
  const [before, wanted, present] = [previous, next, live].map((list) => {
    const items = new Map(list.map((item) => [valueAt(item, [mergeKey]) ?? null, mapIn(item)]));
    return items.size === list.length && !items.has(null) ? items : undefined;
  });
  return before && wanted && present && { before, wanted, present };
}

/** Whether a key comes back after other keys, in a list of this map or of its lists' items. */
export function hasScatteredKeys(schema: PatchSchema, map: JsonObject): boolean {
  return Object.entries(map).some(([name, list]) => {
    const field = schema.fields?.get(name) ?? {};
    const { mergeKey } = field;
    if (!mergeKey || !Array.isArray(list)) return false;
    const runs = list.map((item) => valueAt(item, [mergeKey])).filter((key, index, keys) => key !== keys[index - 1]);
    return new Set(runs).size < runs.length || list.some((item) => hasScatteredKeys(field, mapIn(item)));
  });
}

/** What the server would make of the patch from `previous` to `next`. */
export function mergedMap(schema: PatchSchema, previous: JsonObject, next: JsonObject, live: JsonObject): JsonObject {
  const keepsForeign = !schema.strategies?.includes('retainKeys') || Object.keys(next).length === 0;
  const isForeign = (key: string): boolean => getOwn(previous, key) === undefined && getOwn(next, key) === undefined;
  const merged = Object.fromEntries(Object.entries(live).filter(([key]) => keepsForeign && isForeign(key)));
  for (const [key, value] of Object.entries(next)) {
    if (value === undefined || value === null) continue;
    const field = schema.fields?.get(key) ?? {};
    const [before, present] = [getOwn(previous, key), getOwn(live, key)];
    if (isJsonObject(value) && !field.strategies?.includes('replace')) {
      setOwn(merged, key, mergedMap(field, mapIn(before), value, mapIn(present)));
    } else if (Array.isArray(value) && field.strategies?.includes('merge')) {
      setOwn(merged, key, mergedList(field, listIn(before), value, listIn(present)));
    } else {
      setOwn(merged, key, value);
    }
  }
  return merged;
}

function mergedList(schema: PatchSchema, previous: Json[], next: Json[], live: Json[]): Json[] {
  if (!schema.mergeKey) return mergedOrder(previous, next, live);
  const lists = keyedLists(schema.mergeKey, previous, next, live);
  if (!lists) return next;
  const { before, wanted, present } = lists;
  return mergedOrder([...before.keys()], [...wanted.keys()], [...present.keys()]).map((key) => {
    const [item, counterpart = {}] = [wanted.get(key), present.get(key)];
    return item ? mergedMap(schema, before.get(key) ?? {}, item, counterpart) : counterpart;
  });
}

/** The keys of `next` in its order. A key that someone else added stays ahead of those it was ahead of. */
function mergedOrder(previous: Json[], next: Json[], live: Json[]): Json[] {
  let foreign = live.filter((key) => !previous.includes(key) && !next.includes(key));
  const ordered = next.flatMap((key) => {
    const ahead = foreign.filter((other) => live.indexOf(other) < live.indexOf(key));
    foreign = foreign.slice(ahead.length);
    return [...ahead, key];
  });
  return [...ordered, ...foreign];
}
