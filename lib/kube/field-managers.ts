import { isJsonObject, type JsonObject } from '../util/json.ts';
import type { ManagedFields } from '../release/object.ts';

export const helmManagers = ['helm', 'helm-controller', 'helm-operator'];

/**
 * Hands the fields of the `from` managers, and those that `into` wrote client-side, to one Apply entry of `into`, so
 * that its next apply removes what it leaves out and meets no conflict with them. Undefined if nothing would change.
 */
export function foldManagers(entries: ManagedFields[], into: string, from: string[]): ManagedFields[] | undefined {
  const folded = entries.filter(({ manager = '', subresource }) => !subresource && [into, ...from].includes(manager));
  const own = folded.find(({ manager, operation }) => manager === into && operation === 'Apply');
  if (folded.every((entry) => entry === own)) return undefined;
  // The server reads the set in one API version. The latest writer's is the likeliest to be still served.
  const latest = folded.reduce((a, b) => ((b.time ?? '') > (a.time ?? '') ? b : a));
  const fieldsV1 = folded.reduce<JsonObject>((fields, entry) => union(fields, entry.fieldsV1 ?? {}), {});
  const others = entries.filter((entry) => !folded.includes(entry));
  return [{ ...latest, manager: into, operation: 'Apply', fieldsType: 'FieldsV1', fieldsV1 }, ...others];
}

/** A field that is owned itself is `{}`, and needs the member "." to say so once it has children. */
function union(a: JsonObject, b: JsonObject): JsonObject {
  const result = { ...a, ...b };
  for (const [key, left] of Object.entries(a)) {
    const right = b[key];
    if (!isJsonObject(left) || !isJsonObject(right)) continue;
    const isMixed = (Object.keys(left).length === 0) !== (Object.keys(right).length === 0);
    result[key] = isMixed ? { '.': {}, ...left, ...right } : union(left, right);
  }
  return result;
}

/** Who last wrote an object at one of these paths. A field that was removed has no owner, so failing that it is the last writer. */
export function lastWriterOf(entries: ManagedFields[], paths: string[][]): string | undefined {
  const latest = entries.toSorted((a, b) => (b.time ?? '').localeCompare(a.time ?? ''));
  return (latest.find(({ fieldsV1 = {} }) => paths.some((path) => owns(fieldsV1, path))) ?? latest[0])?.manager;
}

/** The same, of writers other than Helm. */
export function otherWriterOf(entries: ManagedFields[], paths: string[][]): string | undefined {
  const others = entries.filter(
    ({ manager = '', subresource }) => !helmManagers.includes(manager) && subresource !== 'status',
  );
  return lastWriterOf(others, paths);
}

/** A set names a list's items by their keys and not by their positions, so any item may be the one. */
function owns(fields: JsonObject, [key, ...rest]: string[]): boolean {
  if (key === undefined || Object.keys(fields).length === 0) return true;
  const members = Object.entries(fields).filter(([name]) => name === `f:${key}` || /^[kv]:/.test(name));
  return members.some(([, inner]) => isJsonObject(inner) && owns(inner, rest));
}
