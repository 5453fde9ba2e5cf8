// Helm reads every number of a values file as a float64. Only `--set` gives a template an int64.
import { ReleaseError } from '../failures/failure.ts';
import type { ValuesLayer } from '../release/values-layer.ts';
import { isJsonObject, type Json, type JsonObject } from '../util/json.ts';
import { exactInteger } from '../yaml/scalar.ts';
import { mergeMaps } from './merge-maps.ts';
import { maxIndex, maxNesting } from './set.ts';

// Linux allows a program 128 KiB for one argument, and by default 2 MiB for all.
const argumentBytes = 100_000;
const totalBytes = 1_500_000;

export function hasWholeNumbers(layer: ValuesLayer): boolean {
  return layer.type === 'data' && layer.wholeNumbers === true;
}

/** The data as Go holds an object of the API server: whole numbers that fit an int64 are exact, and the rest floats. */
export function withExactIntegers(data: JsonObject): JsonObject {
  return mapNumbers(data, (number) => {
    const integer = asInt64(number);
    return integer === undefined ? Number(number) : exactInteger(integer);
  }) as JsonObject;
}

/** Arguments for `--set` that give again each whole number of a `wholeNumbers` layer, unless later data replaces it. */
export function wholeNumberAssignments(layers: ValuesLayer[]): string[] {
  const origin = layers.find(hasWholeNumbers)?.origin;
  if (origin === undefined) return [];
  // In this merge a bigint marks a number to be set, whatever its size.
  const marked = layers
    .filter((layer) => layer.type === 'data')
    .map((layer) => mapNumbers(layer.data, (number) => (hasWholeNumbers(layer) ? asInt64(number) : null) ?? null))
    .reduce<JsonObject>((values, data) => mergeMaps(values, data as JsonObject), {});
  const assignments = assignmentsInMap(marked, '', 0);
  if (assignments.reduce((sum, text) => sum + Buffer.byteLength(text) + 1, 0) <= totalBytes) return joined(assignments);
  const message = `${origin}: its ${assignments.length} whole numbers and their paths are more than Helm's command line can take`;
  throw new ReleaseError('Permanent', message, { step: 'values' });
}

function asInt64(number: number | bigint): bigint | undefined {
  const digits = String(number);
  return /^-?\d+$/.test(digits) && BigInt.asIntN(64, BigInt(digits)) === BigInt(digits) ? BigInt(digits) : undefined;
}

function mapNumbers(value: Json | undefined, change: (number: number | bigint) => Json): Json | undefined {
  if (typeof value === 'number' || typeof value === 'bigint') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapNumbers(item, change) ?? null);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapNumbers(item, change)]));
}

/** What `--set` cannot name is left out, and stays the float64 that the file gave. */
function assignmentsInMap(map: JsonObject, prefix: string, depth: number): string[] {
  if (depth > maxNesting) return [];
  return Object.entries(map).flatMap(([key, value]) =>
    key.includes('\0') || (key === '' && typeof value === 'bigint')
      ? []
      : assignmentsAt(value, prefix + key.replace(/[\\.,=[]/g, '\\$&'), depth),
  );
}

function assignmentsAt(value: Json | undefined, path: string, depth: number): string[] {
  if (typeof value === 'bigint') return Buffer.byteLength(path) < argumentBytes ? [`${path}=${value}`] : [];
  if (isJsonObject(value)) return assignmentsInMap(value, `${path}.`, depth + 1);
  if (!Array.isArray(value)) return [];
  // Helm counts the dots after a key, and not those after an index.
  return value
    .slice(0, maxIndex + 1)
    .flatMap((item, index) => assignmentsAt(item, `${path}[${index}]`, isJsonObject(item) ? depth - 1 : depth));
}

function joined(assignments: string[]): string[] {
  const groups: string[][] = [];
  let room = 0;
  for (const assignment of assignments) {
    const bytes = Buffer.byteLength(assignment) + 1;
    if (bytes > room) {
      groups.push([]);
      room = argumentBytes;
    }
    groups.at(-1)?.push(assignment);
    room -= bytes;
  }
  return groups.map((group) => group.join(','));
}
