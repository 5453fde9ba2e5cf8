import type { ValuePath } from '../explanation.ts';
import { nameOf } from '../../values/path-name.ts';
import { leavesOf, type TypeName, typeOf } from '../values/paths.ts';
import type { ValueMap } from '../values/value-map.ts';

/** What to do about a value that is not of the type it must be. */
export function wrongType(map: ValueMap, path: ValuePath, wanted: TypeName | 'a list or a map'): string {
  const value = map.at(path);
  const [name, type] = [nameOf(map.home(path)), typeOf(value)];
  if (type === 'null') return `nothing sets ${name}, which must be ${wanted}`;
  const fault = `${name} is ${type} and must be ${wanted}`;
  if (wanted !== 'a string') {
    const isQuoted = typeof value === 'string' && (wanted === 'a number' ? /^-?\d+$/ : /^(true|false)$/).test(value);
    return isQuoted && (wanted === 'a number' || wanted === 'a boolean') ? `${fault}: take its quotes off` : fault;
  }
  if (type === 'a boolean' || type === 'a number') return `${fault}: quote it`;
  return (type === 'a map' && splitKey(map, path)) || fault;
}

/** A `set` key is split at each dot, also at those of a name like `example.com/role`. */
function splitKey(map: ValueMap, path: ValuePath): string | undefined {
  const [leaf] = leavesOf(map.at(path) ?? null, path);
  if (!leaf || leaf.path.length === path.length || !map.isFromSet(leaf.path)) return undefined;
  const name = leaf.path.slice(path.length - 1).join('\\.');
  const key = [nameOf(path.slice(0, -1)), name].filter(Boolean).join('.');
  return `the dots in a key of ${map.originOf(leaf.path)?.layer} made nested maps: write it as ${key}`;
}

export function unquoted(map: ValueMap, path: ValuePath): string {
  return `the template writes ${nameOf(map.home(path))} without quotes: add "| quote" to it, or put quotes inside the value`;
}
