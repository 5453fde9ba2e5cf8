import {
  type AliasEvent,
  type Event,
  EVENT_ID,
  getScalarValue,
  SCALAR_STYLE,
  type ScalarEvent,
  YAMLException,
} from 'js-yaml';
import { isJsonObject, type Json, type JsonObject } from '../util/json.ts';
import { setOwn } from '../util/own-key.ts';
import type { Budget } from './budget.ts';
import { keyOf, plainValue, type Scalar, taggedValue } from './scalar.ts';

/** Turns the events of a text's first document into data, by the rules of go-yaml v2 and its conversion to JSON. */
export class DataBuilder {
  readonly #text: string;
  readonly #events: Event[];
  readonly #budget: Budget;
  /** An anchor whose node is still open has no value yet. */
  readonly #anchors = new Map<string, { value?: Json; text?: string }>();
  #next = 1;
  #position = 0;

  constructor(text: string, events: Event[], budget: Budget) {
    this.#text = text;
    this.#events = events;
    this.#budget = budget;
  }

  document(): Json {
    return this.#atEnd() ? null : this.#value();
  }

  #fail(reason: string): never {
    YAMLException.throwAt(this.#text, this.#position, reason);
  }

  #atEnd(): boolean {
    return (this.#events[this.#next]?.type ?? EVENT_ID.POP) === EVENT_ID.POP;
  }

  #value(): Json {
    const value = this.#node();
    if (typeof value === 'number' && !Number.isFinite(value)) this.#fail('JSON cannot hold infinity or NaN');
    return value;
  }

  #node(): Json {
    const event = this.#events[this.#next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) this.#fail('a value is missing');
    if (event.type === EVENT_ID.ALIAS) return this.#copy(this.#anchorOf(event).value);
    const anchor: { value?: Json; text?: string } = {};
    if (event.anchorStart >= 0) this.#anchors.set(this.#text.slice(event.anchorStart, event.anchorEnd), anchor);
    if (event.type === EVENT_ID.SCALAR) {
      anchor.text = scalarText(this.#text, event);
      return (anchor.value = this.#scalar(event, anchor.text));
    }
    anchor.value = event.type === EVENT_ID.MAPPING ? this.#mapping() : this.#sequence();
    this.#next++;
    return anchor.value;
  }

  #scalar(event: ScalarEvent, text: string): Scalar {
    if (event.valueStart >= 0) this.#position = event.valueStart;
    if (event.tagStart < 0) return event.style === SCALAR_STYLE.PLAIN ? plainValue(text) : text;
    const tag = /^(?:!!|!<tag:yaml\.org,2002:)(\w+)>?$/.exec(this.#text.slice(event.tagStart, event.tagEnd))?.[1];
    const value = taggedValue(tag ?? '', text);
    return value === undefined ? this.#fail(`the value is no !!${tag}`) : value;
  }

  #sequence(): Json[] {
    const items: Json[] = [];
    while (!this.#atEnd()) items.push(this.#value());
    return items;
  }

  #mapping(): JsonObject {
    const object: JsonObject = {};
    while (!this.#atEnd()) {
      const event = this.#events[this.#next];
      const key = this.#node();
      if (typeof key === 'object') this.#fail('a key must be a string, a number or a boolean');
      if (key === '<<' && this.#isMergeKey(event)) this.#merge(object, this.#value());
      else setOwn(object, typeof key === 'string' ? key : keyOf(key, this.#textOf(event)), this.#value());
    }
    return object;
  }

  #textOf(event: Event | undefined): string {
    if (event?.type === EVENT_ID.ALIAS) return this.#anchorOf(event).text ?? '';
    return event?.type === EVENT_ID.SCALAR ? getScalarValue(this.#text, event) : '';
  }

  #isMergeKey(event: Event | undefined): boolean {
    if (event?.type !== EVENT_ID.SCALAR) return false;
    if (event.tagStart < 0) return event.style === SCALAR_STYLE.PLAIN;
    return ['!', '!!merge'].includes(this.#text.slice(event.tagStart, event.tagEnd));
  }

  /** Against the YAML specification, a merge overwrites the keys that stand before it. */
  #merge(object: JsonObject, sources: Json): void {
    for (const source of [sources].flat().reverse()) {
      if (!isJsonObject(source)) this.#fail('only a map or a list of maps can be merged');
      for (const [key, value] of Object.entries(source)) setOwn(object, key, value ?? null);
    }
  }

  #anchorOf(event: AliasEvent): { value: Json; text?: string } {
    this.#position = event.anchorStart;
    const { value, text } =
      this.#anchors.get(this.#text.slice(event.anchorStart, event.anchorEnd)) ?? this.#fail('an alias has no anchor');
    return value === undefined ? this.#fail('an anchor contains itself') : { value, text };
  }

  #copy(value: Json | undefined): Json {
    if (typeof value === 'string') this.#budget.aliasedCharacters -= value.length;
    if (--this.#budget.aliasedNodes < 0 || this.#budget.aliasedCharacters < 0) {
      this.#fail('the document contains excessive aliasing');
    }
    if (Array.isArray(value)) return value.map((item) => this.#copy(item));
    if (!isJsonObject(value)) return value ?? null;
    const copy: JsonObject = {};
    for (const [key, item] of Object.entries(value)) {
      this.#budget.aliasedCharacters -= key.length;
      setOwn(copy, key, this.#copy(item));
    }
    return copy;
  }
}

/** Go takes the Unicode line and paragraph separators for line ends, and so `toYaml` indents what follows them. */
function scalarText(source: string, event: ScalarEvent): string {
  const text = getScalarValue(source, event);
  const separator = /[\u2028\u2029]/;
  if (!separator.test(text) || !separator.test(source.slice(event.valueStart, event.valueEnd))) return text;
  if (event.indent < 0) return text.replace(/(?<=[\u2028\u2029])[ \t]+/g, '');
  return text.replace(/(?<=[\u2028\u2029]) +/g, (spaces) => spaces.slice(event.indent));
}
