import { ReleaseError } from '../../failures/failure.ts';
import { configMaps, secrets } from '../../kube/types.ts';
import { isJsonObject, type Json, type JsonObject, sameJson } from '../../util/json.ts';
import type { SetLayer, ValuesLayer } from '../../release/values-layer.ts';
import { mergeLayers, mergeMaps } from '../../values/merge.ts';
import { setOwn } from '../../util/own-key.ts';
import { parseYamlDocuments } from '../../yaml/yaml.ts';
import type { Inputs } from '../dialect.ts';
import { textAt } from '../fields.ts';
import type { ReleaseFields } from './schema.ts';

type Reference = NonNullable<ReleaseFields['valuesFrom']>[number];

export interface Values {
  layers: ValuesLayer[];
  /** What the layers come to. */
  merged: JsonObject;
}

// Linux takes 128 KiB in one argument.
const maxArgumentBytes = 100_000;

export async function readValues(fields: ReleaseFields, namespace: string, inputs: Inputs): Promise<Values> {
  const referenced: ValuesLayer[] = [];
  for (const [index, reference] of (fields.valuesFrom ?? []).entries()) {
    const { kind, name, valuesKey = 'values.yaml' } = reference;
    const object = await inputs.watch(kind === 'Secret' ? secrets : configMaps, namespace, name);
    const text = object && textAt(object, valuesKey);
    const subject = `${kind} ${namespace}/${name}`;
    if (text !== undefined) referenced.push(layerOf(reference, `${subject} key ${valuesKey}`, text));
    else if (!reference.optional) {
      const fault = object ? `has no key ${valuesKey}` : 'does not exist';
      throw new ReleaseError('Blocked', `spec.valuesFrom[${index}]: ${subject} ${fault}`, { step: 'values' });
    }
  }
  return inFluxOrder(referenced, fields.values);
}

function layerOf({ kind, targetPath, literal }: Reference, origin: string, text: string): ValuesLayer {
  const source = { origin, secret: kind === 'Secret' };
  if (!targetPath) {
    const layer = { ...source, type: 'text', text } as const;
    if (!/^---/m.test(text)) return layer;
    // This names the layer if it does not parse.
    mergeLayers([layer]);
    // Flux reads only the first document, where the Helm CLI merges them all.
    const [first, second] = parseYamlDocuments(text);
    return second && isJsonObject(first) ? { ...source, type: 'data', data: first } : layer;
  }
  const set = (flag: SetLayer['flag'], value: string): SetLayer => ({
    ...source,
    type: 'set',
    flag,
    assignment: `${targetPath}=${value}`,
  });
  if (literal) return set('set-string', text.replace(/[\\,[\]{}]/g, '\\$&'));
  const isQuoted = [`'`, `"`].some((quote) => text.startsWith(quote) && text.endsWith(quote));
  return isQuoted ? set('set-string', text.replace(/^['"]+|(?<!['"])['"]+$/g, '')) : set('set', text);
}

/** Layers from which Helm, which applies every `--set` last, gets the values that Flux would. */
function inFluxOrder(referenced: ValuesLayer[], inline?: JsonObject): Values {
  const own: ValuesLayer[] = inline ? [{ type: 'data', origin: 'values', data: inline }] : [];
  const files = [...referenced.filter(({ type }) => type !== 'set'), ...own];
  const sets = referenced.filter((layer) => layer.type === 'set');
  if (sets.length === 0) return { layers: files, merged: mergeLayers(files) };

  const merged = mergeAsFlux(referenced, mergeLayers(own));
  const standing = sets.filter((layer) => orUndefined(() => sameJson(withLayer(merged, layer), merged)));
  const layers = [...files, ...standing];
  const isExact = standing.every(fitsArgument) && orUndefined(() => sameJson(mergeLayers(layers), merged));
  if (isExact) return { layers, merged };
  const secret = referenced.some((layer) => layer.secret);
  return { layers: [{ type: 'data', origin: 'values and valuesFrom', data: merged, secret }], merged };
}

/**
 * Flux merges the inline values before each `targetPath` and once more at the end. A path beats them only where it is
 * written into a map that the result still shares with them. A release must keep its values when it moves, so this
 * shares and mutates in the same places.
 */
function mergeAsFlux(referenced: ValuesLayer[], inline: JsonObject): JsonObject {
  let result: JsonObject = {};
  for (const layer of referenced) {
    if (layer.type === 'set') {
      result = mergeMaps(result, inline);
      overwrite(result, withLayer(result, layer));
    } else {
      result = mergeMaps(result, mergeLayers([layer]));
    }
  }
  return mergeMaps(result, inline);
}

function withLayer(data: JsonObject, layer: SetLayer): JsonObject {
  return mergeLayers([{ type: 'data', origin: 'values', data }, layer]);
}

/** Makes `target` equal to `next` in place. A list that grows is a new list, as in Go. */
function overwrite(target: JsonObject | Json[], next: JsonObject | Json[]): void {
  const fields = target as JsonObject;
  for (const [key, value = null] of Object.entries(next)) {
    const old = Object.hasOwn(fields, key) ? fields[key] : undefined;
    if (isJsonObject(old) && isJsonObject(value)) overwrite(old, value);
    else if (Array.isArray(old) && Array.isArray(value) && old.length === value.length) overwrite(old, value);
    else setOwn(fields, key, value);
  }
}

function fitsArgument({ assignment }: SetLayer): boolean {
  return Buffer.byteLength(assignment) < maxArgumentBytes && !assignment.includes('\0');
}

/** A path can fail to apply out of its turn, when a later layer has put something else in its way. */
function orUndefined<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}
