import * as z from 'zod';
import { isJsonObject, type Json } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';

// As Flux's post-build substitution and envsubst write them. `$${NAME}` is an escape.
const variable = /(?<!\$)\$\{([A-Za-z_]\w*)(?::?[-=]([^}]*)|[^}]*)\}/g;

export interface Substituted {
  /** With each variable's default, or else a stand-in that passes for a name. */
  object: KubeObject;
  names: string[];
  /** The fields that hold one, such as `spec.interval`. */
  fields: string[];
}

/** `literalFields` of the spec are left as they are. */
export function substitute(written: KubeObject, literalFields: string[] = []): Substituted {
  const [names, fields] = [new Set<string>(), new Set<string>()];
  const visit = (value: Json | undefined, path: (string | number)[]): Json | undefined => {
    if (path[0] === 'spec' && literalFields.includes(String(path[1]))) return value;
    if (Array.isArray(value)) return value.map((item, index) => visit(item, [...path, index]) ?? null);
    if (isJsonObject(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, visit(item, [...path, key])]));
    if (typeof value !== 'string') return value;
    return value.replace(variable, (_all, name: string, fallback?: string) => {
      names.add(name);
      fields.add(z.core.toDotPath(path));
      return fallback || name.toLowerCase().replaceAll('_', '');
    });
  };
  return { object: visit(written, []) as KubeObject, names: [...names], fields: [...fields] };
}
