import { isJsonObject, type Json, type JsonObject, sameJson, valueAt } from '../util/json.ts';
import { getOwn, setOwn } from '../util/own-key.ts';
import { hasScatteredKeys, keyedLists, listIn, mapIn, mergedMap, type PatchSchema } from './strategic-merge.ts';

/** `next`, and what it dropped since `previous`. With an empty schema this is a JSON merge patch. */
export function threeWayPatch(
  schema: PatchSchema,
  previous: JsonObject,
  next: JsonObject,
  live: JsonObject,
): JsonObject {
  // The server moves items with the same key together, even in a list that it is told to replace. Only a map that is
  // replaced keeps its lists as they are, and the order of `env` decides what `$(NAME)` means.
  if (hasScatteredKeys(schema, next)) return { ...mergedMap(schema, previous, next, live), $patch: 'replace' };
  return mapPatch(schema, previous, next, live);
}

function mapPatch(schema: PatchSchema, previous: JsonObject, next: JsonObject, live: JsonObject): JsonObject {
  const patch = deletions(previous, next);
  for (const [key, value] of Object.entries(next)) {
    if (value === undefined) continue;
    const field = schema.fields?.get(key) ?? {};
    const before = getOwn(previous, key);
    const present = getOwn(live, key);
    if (isJsonObject(value) && isJsonObject(present) && !field.strategies?.includes('replace')) {
      setOwn(patch, key, threeWayPatch(field, mapIn(before), value, present));
    } else if (Array.isArray(value) && Array.isArray(present) && field.strategies?.includes('merge')) {
      Object.assign(patch, listPatch(key, field, listIn(before), value, present));
    } else {
      setOwn(patch, key, value);
    }
  }
  const kept = Object.keys(next).filter((key) => (next[key] ?? null) !== null);
  if (schema.strategies?.includes('retainKeys') && kept.length > 0) patch.$retainKeys = kept;
  return patch;
}

/**
 * A JSON merge patch of what changed since `previous`, as Helm patches a custom resource: a value that someone else
 * has edited stays until the chart changes it. The fields in the `owned` sets are sent in any case, because a revision
 * after `previous` may have written them before it failed.
 */
export function twoWayPatch(previous: JsonObject, next: JsonObject, owned: (Json | undefined)[]): JsonObject {
  const patch = deletions(previous, next);
  for (const [key, value] of Object.entries(next)) {
    if (value === undefined) continue;
    const before = getOwn(previous, key);
    const ownedHere = owned.map((fields) => valueAt(fields, [`f:${key}`])).filter(Boolean);
    if (isJsonObject(value) && isJsonObject(before)) {
      const inner = twoWayPatch(before, value, ownedHere);
      if (Object.keys(inner).length > 0) setOwn(patch, key, inner);
    } else if (before === undefined || !sameJson(before, value) || (ownedHere.length > 0 && value !== null)) {
      setOwn(patch, key, value);
    }
  }
  return patch;
}

function deletions(previous: JsonObject, next: JsonObject): JsonObject {
  const dropped = Object.keys(previous).filter((key) => previous[key] !== undefined && getOwn(next, key) === undefined);
  return Object.fromEntries(dropped.map((key) => [key, null]));
}

function listPatch(name: string, schema: PatchSchema, previous: Json[], next: Json[], live: Json[]): JsonObject {
  const { mergeKey } = schema;
  if (!mergeKey) {
    const dropped = previous.filter((item) => !next.includes(item));
    return {
      ...(next.length > 0 && { [name]: next, [`$setElementOrder/${name}`]: next }),
      ...(dropped.length > 0 && { [`$deleteFromPrimitiveList/${name}`]: dropped }),
    };
  }
  const lists = keyedLists(mergeKey, previous, next, live);
  if (!lists) return { [name]: [...next, { $patch: 'replace' }] };
  const { before, wanted, present } = lists;
  const items = [...wanted].map(([key, item]) => {
    const counterpart = present.get(key);
    return counterpart ? mapPatch(schema, before.get(key) ?? {}, item, counterpart) : item;
  });
  const dropped = [...before.keys()].filter((key) => !wanted.has(key));
  return {
    [name]: [...items, ...dropped.map((key) => ({ [mergeKey]: key, $patch: 'delete' }))],
    ...(next.length > 0 && { [`$setElementOrder/${name}`]: [...wanted.keys()].map((key) => ({ [mergeKey]: key })) }),
  };
}
