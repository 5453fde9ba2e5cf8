import { createHash } from 'node:crypto';

/** A `bigint` is an integer that a double cannot hold exactly, as a manifest may contain. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json | undefined;
}

const { rawJSON } = JSON as unknown as { rawJSON: (text: string) => unknown };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** The value at a path of keys and list indexes. A path is never a joined string: keys may hold dots. */
export function valueAt(root: unknown, path: readonly (string | number)[]): Json | undefined {
  let value = root;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Record<string | number, unknown>)[key];
  }
  return value as Json | undefined;
}

/** Every map in a value, at any depth. */
export function mapsIn(value: Json | undefined): JsonObject[] {
  if (typeof value !== 'object' || value === null) return [];
  return [...(Array.isArray(value) ? [] : [value]), ...Object.values(value).flatMap(mapsIn)];
}

export function toJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => (typeof item === 'bigint' ? rawJSON(String(item)) : item));
}

/** Parses JSON and keeps integers beyond 2^53 exact. */
export function fromJson(text: string): unknown {
  // A reviver makes parsing several times slower, and such numbers are rare.
  if (!/[:,[]\s*-?\d{16,19}\s*[,}\]]/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) => {
    const source = context?.source ?? '';
    return /^-?\d{16,19}$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
  });
}

/** JSON with sorted keys, so that equal data gives equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === 'bigint') return rawJSON(String(item));
    if (!isJsonObject(item)) return item;
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

export function sameJson(a: unknown, b: unknown): boolean {
  return canonicalJson(a ?? null) === canonicalJson(b ?? null);
}

export function sha256(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}

export function digestOf(value: unknown, length = 32): string {
  return sha256(canonicalJson(value)).slice(0, length);
}
