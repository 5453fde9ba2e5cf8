// Helm stores a revision's values without their sources, so helmq notes where in them the secret ones are.
import type { ValuesLayer } from '../release/values-layer.ts';
import { isJsonObject, type Json, type JsonObject, valueAt } from '../util/json.ts';
import { mergeLayers } from './merge.ts';

/** Everything at or under one of these is secret. */
export type SecretPaths = string[][];

// They go into an annotation.
const maxLength = 16_000;

/** `carried` are those of a revision whose values this one reuses. */
export function secretPathsOf(layers: ValuesLayer[], carried: SecretPaths = []): SecretPaths {
  const paths = [...carried, ...layers.filter(({ secret }) => secret).flatMap(pathsOfLayer)];
  for (let depth = paths.reduce((deepest, { length }) => Math.max(deepest, length), 0); ; depth--) {
    const unique = new Set(paths.map((path) => JSON.stringify(path.slice(0, depth))));
    const text = `[${[...unique].join()}]`;
    if (text.length <= maxLength) return JSON.parse(text) as SecretPaths;
  }
}

function pathsOfLayer(layer: ValuesLayer): SecretPaths {
  try {
    return pathsIn(mergeLayers([layer]), []);
  } catch {
    // Helm has read what helmq cannot, so any value may be its.
    return [[]];
  }
}

/** A list counts as one value, since a later layer can move its items. */
function pathsIn(value: Json | undefined, path: string[]): SecretPaths {
  if (!isJsonObject(value)) return [path];
  return Object.entries(value).flatMap(([key, child]) => pathsIn(child, [...path, key]));
}

/** A revision's secret values, as a layer for `Secrets` to mask. */
export function secretLayerOf(config: JsonObject | undefined, paths: SecretPaths): ValuesLayer {
  const values = paths.map((path) => valueAt(config, path) ?? null);
  return { type: 'data', origin: 'the revision', secret: true, data: { values } };
}
