import { isJsonObject, type Json, type JsonObject } from '../util/json.ts';
import type { SetFlag } from '../release/values-layer.ts';
import { jsonValueLength } from '../yaml/json-prefix.ts';
import { mergeMaps } from './merge-maps.ts';
import { getOwn, setOwn } from '../util/own-key.ts';
import { exactInteger } from '../yaml/scalar.ts';

export const maxIndex = 65_536;
export const maxNesting = 30;
/** Helm has no such limit, but it does not share a process with other releases. */
const maxEmptyItems = 16 * maxIndex;

export class SetError extends Error {
  /** The message without any of the input. */
  readonly reason: string;

  constructor(reason: string, key?: string) {
    super(key === undefined ? reason : reason.replace('a key', () => `key ${JSON.stringify(key)}`));
    this.reason = reason;
  }
}

/** The values after one argument of a `--set` flag. */
export function applySet(values: JsonObject, flag: SetFlag, assignment: string): JsonObject {
  if (flag === 'set-json' && assignment.trim().startsWith('{')) {
    const json = assignment.trim();
    if (jsonValueLength(json) !== json.length) throw new SetError('the value is not valid JSON');
    return mergeMaps(values, JSON.parse(json) as JsonObject);
  }
  const result = copyOf(values) as JsonObject;
  const parser = new SetParser(flag, assignment);
  while (parser.assignKey(result, 0));
  return result;
}

/** Unlike `structuredClone`, this parts two places that hold the same object. */
function copyOf(value: Json | undefined): Json | undefined {
  if (Array.isArray(value)) return value.map(copyOf) as Json[];
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copyOf(item)]));
}

function typed(text: string): Json {
  if (/^(true|false|null)$/iu.test(text)) return /^n/i.test(text) ? null : /^t/i.test(text);
  if (!/^(0|[1-9]\d*|[-+]\d+)$/.test(text)) return text;
  const integer = BigInt(text);
  return BigInt.asIntN(64, integer) === integer ? exactInteger(integer) : text;
}

/**
 * The `assign` methods return false when the input ran out. Helm then keeps what it changed in place, but does not
 * add a new list item, so `a[0].b=` sets nothing.
 */
class SetParser {
  readonly #flag: SetFlag;
  readonly #text: string;
  #at = 0;
  #emptyItems = 0;

  constructor(flag: SetFlag, text: string) {
    this.#flag = flag;
    this.#text = text;
  }

  assignKey(map: JsonObject, depth: number): boolean {
    const [key, stop] = this.#until(this.#flag === 'set-literal' ? '=[.' : '=[.,');
    const existing = getOwn(map, key);
    const store = (value: Json): void => (key ? setOwn(map, key, value) : undefined);
    if (stop === '=') {
      const more = this.#at < this.#text.length || this.#flag === 'set-json' || this.#flag === 'set-literal';
      store(this.#value());
      return more;
    }
    if (stop === '[') {
      const index = this.#index();
      if (index === undefined) return false;
      const list = existing === undefined ? [] : existing;
      if (!Array.isArray(list)) throw new SetError('a key has an index but holds no list', key);
      store(list);
      return this.#assignItem(list, index, depth);
    }
    if (stop === '.') {
      if (depth >= maxNesting) throw new SetError(`keys are nested more than ${maxNesting} levels deep`);
      const inner = existing === undefined ? {} : existing;
      if (!isJsonObject(inner)) throw new SetError('a key is followed by a dot but holds no map', key);
      const more = this.assignKey(inner, depth + 1);
      if (Object.keys(inner).length > 0) store(inner);
      else if (more) throw new SetError('a key has no value', key);
      return more;
    }
    if (stop === ',') throw new SetError('a key has no value (cannot end with ,)', key);
    if (key) throw new SetError('a key has no value', key);
    return false;
  }

  #assignItem(list: Json[], index: number, depth: number): boolean {
    const [extra, stop] = this.#until('[.=');
    if (extra) throw new SetError('unexpected data at end of array index');
    if (!stop) return false;
    let item: Json;
    if (stop === '=') {
      item = this.#value();
    } else if (stop === '[') {
      const innerIndex = this.#index();
      if (innerIndex === undefined) return false;
      item = list[index] ?? [];
      if (!Array.isArray(item)) throw new SetError('a list item has an index but holds no list');
      if (!this.#assignItem(item, innerIndex, depth)) return false;
    } else {
      const existing = list[index];
      item = isJsonObject(existing) ? existing : {};
      if (index < list.length) list[index] = item;
      if (!this.assignKey(item, depth)) return false;
    }
    if (index > maxIndex) throw new SetError(`an index is greater than the maximum of ${maxIndex}`);
    this.#emptyItems += Math.max(0, index - list.length);
    if (this.#emptyItems > maxEmptyItems)
      throw new SetError(`the indexes leave over ${maxEmptyItems} empty list items`);
    while (list.length < index) list.push(null);
    list[index] = item;
    return true;
  }

  #index(): number | undefined {
    const [digits, stop] = this.#until(']');
    if (!stop) return undefined;
    if (!/^(\+?\d+|-0+)$/.test(digits)) throw new SetError('an index must be a whole number, and not negative');
    return Math.abs(Number(digits));
  }

  #value(): Json {
    if (this.#flag === 'set-literal') return this.#until('')[0];
    if (this.#flag === 'set-json') return this.#json();
    const convert = this.#flag === 'set' ? typed : String;
    if (!this.#skip(/\{/y)) return convert(this.#until(',')[0]);
    const items: Json[] = [];
    for (;;) {
      const [item, stop] = this.#until(',}');
      if (!stop) throw new SetError("list must terminate with '}'");
      items.push(convert(item));
      if (stop === '}') break;
    }
    this.#skip(/,/y);
    return items;
  }

  #json(): Json {
    if (this.#skip(/\s*(,|$)/y)) return null;
    this.#skip(/\s*/y);
    const length = jsonValueLength(this.#text.slice(this.#at));
    if (length === undefined) throw new SetError('the value is not valid JSON');
    const value = JSON.parse(this.#text.slice(this.#at, (this.#at += length))) as Json;
    this.#skip(/\s*,?/y);
    return value;
  }

  #skip(pattern: RegExp): boolean {
    pattern.lastIndex = this.#at;
    if (!pattern.test(this.#text)) return false;
    this.#at = pattern.lastIndex;
    return true;
  }

  #until(stops: string): [text: string, stop?: string] {
    let text = '';
    while (this.#at < this.#text.length) {
      const character = this.#text.charAt(this.#at++);
      if (stops.includes(character)) return [text, character];
      text += character === '\\' && this.#flag !== 'set-literal' ? this.#text.charAt(this.#at++) : character;
    }
    return [text];
  }
}
