import { messageOf, ReleaseError } from '../failures/failure.ts';
import { isJsonObject, type JsonObject, toJson } from '../util/json.ts';
import type { SetFlag, ValuesLayer } from '../release/values-layer.ts';
import { mergeMaps } from './merge-maps.ts';
import { applySet, SetError } from './set.ts';
import { withExactIntegers } from './whole-numbers.ts';
import { parseYamlDocuments } from '../yaml/yaml.ts';

export { mergeMaps };

const flagOrder: SetFlag[] = ['set-json', 'set', 'set-string', 'set-literal'];

/** The values that Helm stores as a release's `config` when given these layers. */
export function mergeLayers(layers: ValuesLayer[]): JsonObject {
  return inOrderOfMerging(layers).reduce(applyLayer, {});
}

export function inOrderOfMerging(layers: ValuesLayer[]): ValuesLayer[] {
  const rank = (layer: ValuesLayer): number => (layer.type === 'set' ? flagOrder.indexOf(layer.flag) : -1);
  return layers.toSorted((a, b) => rank(a) - rank(b));
}

function applyLayer(values: JsonObject, layer: ValuesLayer): JsonObject {
  try {
    if (layer.type === 'set') return applySet(values, layer.flag, layer.assignment);
    if (layer.type === 'data' && layer.wholeNumbers) return mergeMaps(values, withExactIntegers(layer.data));
    const data = layer.type === 'text' ? readValuesFile(layer.text) : layer.data;
    // Helm holds every number of a file as a float, so large integers lose their last digits.
    return mergeMaps(values, JSON.parse(toJson(data)) as JsonObject);
  } catch (error) {
    const reason = layer.secret && error instanceof SetError ? error.reason : messageOf(error);
    throw new ReleaseError('Permanent', `${layer.origin}: ${reason}`, { step: 'values' });
  }
}

function readValuesFile(text: string): JsonObject {
  return parseYamlDocuments(text).reduce<JsonObject>((values, document) => {
    if (isJsonObject(document)) return mergeMaps(values, document);
    throw new Error(`values must be a YAML map, not a ${Array.isArray(document) ? 'list' : 'single value'}`);
  }, {});
}
