import { ReleaseError } from '../../failures/failure.ts';
import { secrets } from '../../kube/types.ts';
import { type Json, type JsonObject, toJson } from '../../util/json.ts';
import type { ObjectMeta } from '../../release/object.ts';
import type { SetFlag, SetLayer, ValuesLayer } from '../../release/values-layer.ts';
import type { Inputs } from '../dialect.ts';
import { textAt } from '../fields.ts';
import type { ConfigFields } from './schema.ts';

/** The layers of a HelmChart or a HelmChartConfig, lowest first. `prefix` tells the two apart in messages. */
export async function fileLayers(
  fields: ConfigFields,
  chart: ObjectMeta,
  inputs: Inputs,
  prefix = '',
): Promise<ValuesLayer[]> {
  const layers: ValuesLayer[] = [];
  if (fields.valuesContent) layers.push({ type: 'text', origin: `${prefix}valuesContent`, text: fields.valuesContent });
  if (fields.values) layers.push({ type: 'data', origin: `${prefix}values`, data: fields.values });

  const namespace = chart.namespace ?? '';
  for (const { name, keys, ignoreUpdates } of fields.valuesSecrets ?? []) {
    // k3s keeps its own copy of the values under this name.
    if (!keys?.length || name === `chart-values-${chart.name}`) continue;
    const secret = await inputs[ignoreUpdates ? 'peek' : 'watch'](secrets, namespace, name);
    for (const key of keys) {
      const text = secret && textAt(secret, key);
      const origin = `Secret ${namespace}/${name} key ${key}`;
      if (text !== undefined)
        layers.push({ type: 'text', origin, text, secret: true, unwatched: ignoreUpdates ?? undefined });
      else if (!ignoreUpdates) {
        const fault = secret ? `has no key ${key}` : 'does not exist';
        throw new ReleaseError('Blocked', `${prefix}valuesSecrets: Secret ${namespace}/${name} ${fault}`, {
          step: 'values',
        });
      }
    }
  }
  return layers;
}

const flagOrder: SetFlag[] = ['set-json', 'set', 'set-string'];

export function setLayers(set: JsonObject = {}): SetLayer[] {
  return Object.keys(set)
    .sort()
    .map((key): SetLayer => {
      const [flag, text] = setArgument(set[key] ?? null);
      return { type: 'set', origin: 'set', flag, assignment: `${key}=${text}` };
    })
    .sort((a, b) => flagOrder.indexOf(a.flag) - flagOrder.indexOf(b.flag));
}

/** Strings are typed as k3s types them. What k3s cannot decode at all goes to Helm as it was written. */
function setArgument(value: Json): [SetFlag, string] {
  if (typeof value === 'string') {
    if (/^(true|false|null)$/i.test(value)) return ['set', value];
    // Helm splits at a comma that no backslash escapes.
    return ['set-string', value.replace(/(?<!\\)((?:\\\\)*),/g, '$1\\,')];
  }
  const isPlain =
    value === null || typeof value === 'boolean' || typeof value === 'bigint' || Number.isSafeInteger(value);
  return [isPlain ? 'set' : 'set-json', toJson(value)];
}
