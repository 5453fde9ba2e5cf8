import { isJsonObject, type JsonObject } from '../util/json.ts';
import { getOwn, setOwn } from '../util/own-key.ts';

/** As Helm merges values files: maps merge, and anything else, null too, replaces. */
export function mergeMaps(base: JsonObject, over: JsonObject): JsonObject {
  const merged = { ...base };
  for (const [key, value] of Object.entries(over)) {
    if (value === undefined) continue;
    const below = getOwn(base, key);
    setOwn(merged, key, isJsonObject(below) && isJsonObject(value) ? mergeMaps(below, value) : value);
  }
  return merged;
}
