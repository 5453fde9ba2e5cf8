import { isJsonObject, type Json, sameJson, valueAt } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import { mask } from '../../values/scrub.ts';
import type { ValuePath } from '../explanation.ts';
import { childrenOf, mapLeaves } from '../values/paths.ts';
import { maskScalar } from '../values/value-map.ts';

type Mask = (text: string) => string;

const lastApplied = 'kubectl.kubernetes.io/last-applied-configuration';

/** The object with a Secret's data, and every secret in its other fields, masked. */
export function maskedObject(object: KubeObject, maskText: Mask): KubeObject {
  const isData = ([field, ...rest]: ValuePath): boolean =>
    object.kind === 'Secret' && (field === 'data' || field === 'stringData' || rest.at(-1) === lastApplied);
  const masked = mapLeaves(object, ({ path, value }) => {
    if (isData(path) && typeof value !== 'object') return mask;
    return path.length === 1 && ['apiVersion', 'kind'].includes(String(path[0])) ? value : maskScalar(value, maskText);
  });
  return withMaskedKeys(masked, maskText) as KubeObject;
}

/** Masks two versions of an object, and marks the fields that differ only in what is masked, as kubectl does. */
export function maskedPair(before: KubeObject, after: KubeObject, maskText: Mask): [Json, Json] {
  const [old, next] = [maskedObject(before, maskText) as Json, maskedObject(after, maskText) as Json];
  const isHiddenChange = (path: ValuePath): boolean =>
    sameJson(valueAt(old, path), valueAt(next, path)) && !sameJson(valueAt(before, path), valueAt(after, path));
  const marked = (object: Json, label: string): Json =>
    mapLeaves(object, ({ path, value }) =>
      typeof value === 'string' && isHiddenChange(path) ? value.replaceAll(mask, `${mask} (${label})`) : value,
    );
  return [marked(old, 'before'), marked(next, 'after')];
}

/** A template can make a key of a value. */
function withMaskedKeys(value: Json, maskText: Mask): Json {
  if (Array.isArray(value)) return value.map((item) => withMaskedKeys(item, maskText));
  if (!isJsonObject(value)) return value;
  const taken = new Set<string>();
  const entries = childrenOf(value).map(([key, child]) => {
    let name = maskText(String(key));
    while (taken.has(name)) name += '*';
    taken.add(name);
    return [name, withMaskedKeys(child, maskText)];
  });
  return Object.fromEntries(entries) as Json;
}
