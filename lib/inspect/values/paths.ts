import { isJsonObject, type Json } from '../../util/json.ts';
import type { ValuePath } from '../explanation.ts';

export interface Node {
  path: ValuePath;
  value: Json;
}

export function childrenOf(value: Json | undefined): [key: string | number, value: Json][] {
  if (Array.isArray(value)) return [...value.entries()];
  if (!isJsonObject(value)) return [];
  return Object.entries(value).filter((entry): entry is [string, Json] => entry[1] !== undefined);
}

/** A value and all that it holds, parents first. */
export function nodesOf(value: Json, path: ValuePath = []): Node[] {
  return [{ path, value }, ...childrenOf(value).flatMap(([key, child]) => nodesOf(child, [...path, key]))];
}

/** An empty map or list is a leaf too. */
export function leavesOf(value: Json, path: ValuePath = []): Node[] {
  return nodesOf(value, path).filter((node) => childrenOf(node.value).length === 0);
}

/** A copy in which each leaf is replaced. */
export function mapLeaves(value: Json, replace: (leaf: Node) => Json, path: ValuePath = []): Json {
  const children = childrenOf(value).map(([key, child]) => [key, mapLeaves(child, replace, [...path, key])] as const);
  if (children.length === 0) return replace({ path, value });
  return Array.isArray(value) ? children.map(([, child]) => child) : Object.fromEntries(children);
}

export function startsWith(path: ValuePath, prefix: ValuePath): boolean {
  return prefix.every((key, index) => key === path[index]);
}

export function uniqueByPath<T extends { path: ValuePath }>(items: T[]): T[] {
  return [...new Map(items.map((item) => [JSON.stringify(item.path), item])).values()];
}

export type TypeName = 'null' | 'a boolean' | 'a number' | 'a string' | 'a list' | 'a map';

export function typeOf(value: Json | undefined): TypeName {
  if (value === undefined || value === null) return 'null';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a map';
  if (typeof value === 'string') return 'a string';
  return typeof value === 'boolean' ? 'a boolean' : 'a number';
}

/** What Go, JSON Schema or the API server means by a type's name. */
export function typeNamed(word: string): TypeName | undefined {
  if (/^(map|object)/.test(word)) return 'a map';
  if (/^(\[\]|list|array)/.test(word)) return 'a list';
  if (/^(u?int(\d*|eger)\b|float|number|numeric)/.test(word)) return 'a number';
  if (word.startsWith('bool')) return 'a boolean';
  return word.startsWith('string') ? 'a string' : undefined;
}
