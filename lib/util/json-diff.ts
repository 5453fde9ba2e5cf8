import { isJsonObject, type Json, sameJson } from './json.ts';

/** The deepest paths at which two values differ. Lists of different lengths differ as a whole. */
export function changedPaths(before: Json | undefined, after: Json | undefined, path: string[] = []): string[][] {
  if (isJsonObject(before) && isJsonObject(after)) {
    const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
    return [...keys].flatMap((key) => changedPaths(before[key], after[key], [...path, key]));
  }
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return before.flatMap((item, index) => changedPaths(item, after[index], [...path, String(index)]));
  }
  return sameJson(before, after) ? [] : [path];
}

/** A copy with another value at a path whose parents exist. `undefined` removes it. */
export function withValueAt(
  root: Json | undefined,
  [key, ...rest]: string[],
  value: Json | undefined,
): Json | undefined {
  if (key === undefined) return value;
  if (Array.isArray(root)) {
    const items = root.map((item, index) => (String(index) === key ? withValueAt(item, rest, value) : item));
    return items.filter((item) => item !== undefined);
  }
  return isJsonObject(root) ? { ...root, [key]: withValueAt(root[key], rest, value) } : root;
}

export function parsePointer(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}

export function formatPointer(path: string[]): string {
  return path.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}
