import { isJsonObject, type Json } from '../../util/json.ts';

/** A Go struct, whose fields keep their order. A plain object is a Go map, whose keys are sorted. */
export class Struct {
  readonly fields: [string, GoValue][];

  /** A field that is `undefined` is left out. */
  constructor(fields: Record<string, GoValue | undefined>) {
    this.fields = Object.entries(fields).filter((field): field is [string, GoValue] => field[1] !== undefined);
  }
}

export type GoValue = Json | Struct | GoValue[];

/** The value of a field that is tagged `omitempty`. */
export function unlessEmpty<T>(value: T): T | undefined {
  const isEmpty = typeof value === 'object' && value !== null ? Object.keys(value).length === 0 : !value;
  return isEmpty ? undefined : value;
}

/** Go compares strings by their UTF-8 bytes. */
export function sortedEntries(map: Record<string, Json | undefined>): [string, Json][] {
  return Object.entries(map)
    .filter((entry): entry is [string, Json] => entry[1] !== undefined)
    .sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
}

/** The text that Go's `encoding/json` writes. */
export function goJson(value: GoValue): string {
  if (Array.isArray(value)) return `[${value.map(goJson).join(',')}]`;
  if (value instanceof Struct || isJsonObject(value)) {
    const entries = value instanceof Struct ? value.fields : sortedEntries(value);
    return `{${entries.map(([key, item]) => `${goJson(key)}:${goJson(item)}`).join(',')}}`;
  }
  return JSON.stringify(typeof value === 'bigint' ? Number(value) : value).replace(
    /[<>&\u2028\u2029]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
