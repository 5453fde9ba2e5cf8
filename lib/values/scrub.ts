import { isJsonObject, type Json } from '../util/json.ts';
import type { KubeObject } from '../release/object.ts';
import type { ValuesLayer } from '../release/values-layer.ts';
import { applySet } from './set.ts';
import { parseYamlDocuments } from '../yaml/yaml.ts';

export const mask = '***';
const minLength = 4;
/** From this length on, a match inside a longer word is no accident. */
const distinctLength = 12;
const harmless = /^(true|false|null|none|[-+]?\d{1,5}(\.\d{1,2})?|[^\p{L}\p{N}]{1,7})$/iu;

/** Masks the values of secret layers, and the extra strings, in the forms in which messages quote them. */
export function scrubberFor(layers: ValuesLayer[], extraSecrets: string[] = []): (text: string) => string {
  let forms: string[] | undefined;
  return (text) => {
    forms ??= formsOf([...layers.filter((layer) => layer.secret).flatMap(stringsOfLayer), ...extraSecrets]);
    return forms.length > 0 ? scrub(text, forms) : text;
  };
}

/** The values of a Secret, decoded. */
export function secretStrings({ apiVersion, kind, data, stringData }: KubeObject): string[] {
  if (apiVersion !== 'v1' || kind !== 'Secret') return [];
  const decoded = scalarsOf(data).map((encoded) => {
    const text = Buffer.from(encoded, 'base64').toString();
    // What does not survive decoding is binary, or plain text that a chart forgot to encode.
    return Buffer.from(text).toString('base64') === encoded.replace(/\s/g, '') ? text : encoded;
  });
  return [...decoded, ...scalarsOf(stringData)];
}

function scalarsOf(value: Json | undefined): string[] {
  if (Array.isArray(value) || isJsonObject(value)) return Object.values(value).flatMap(scalarsOf);
  if (typeof value === 'string') return [value];
  if (typeof value !== 'number' && typeof value !== 'bigint') return [];
  if (harmless.test(String(value))) return [String(value)];
  // Templates print a large number as 1.234567e+06, and a schema's error as 1.234567×10⁰⁶ or 123,456.
  const exponential = Number(value).toExponential();
  const [mantissa = ''] = exponential.split('e');
  const grouped = value.toLocaleString('en-US', { maximumFractionDigits: 20 });
  return [String(value), String(Number(value)), exponential.replace(/\+(\d)$/, '+0$1'), mantissa, grouped];
}

function stringsOfLayer(layer: ValuesLayer): string[] {
  if (layer.type === 'data') return scalarsOf(layer.data);
  try {
    if (layer.type === 'text') return scalarsOf(parseYamlDocuments(layer.text));
    return scalarsOf(applySet({}, layer.flag, layer.assignment));
  } catch {
    if (layer.type === 'text') return layer.text.split(/[\r\n]+/).flatMap(partsOfBrokenLine);
    const value = layer.assignment.slice(layer.assignment.indexOf('=') + 1);
    return [value, ...value.split(/[,=.[\]{}"]/)];
  }
}

function partsOfBrokenLine(line: string): string[] {
  const value = line.replace(/^[\s-]*([^:]*:\s)?/, '').trim();
  const pieces = value.split(/[,[\]{}"']|:\s|\s#/).map((piece) => piece.trim());
  // An unquoted password that starts with one of these is reported as an anchor or a tag, up to its first symbol.
  return [line.trim(), value, value.replace(/^["'*&!]|["']$/g, ''), /^[*&!]([\w-]*)/.exec(value)?.[1] ?? '', ...pieces];
}

function formsOf(secrets: string[]): string[] {
  const isTelling = (text: string): boolean => text.length >= minLength && !harmless.test(text);
  const texts = secrets.flatMap((secret) => [secret, ...secret.split(/[\r\n]+/).map((line) => line.trim())]);
  return [...new Set([...new Set(texts)].filter((text) => isTelling(text.trim())).flatMap(encodingsOf))];
}

function encodingsOf(text: string): string[] {
  const hex = (character: string, width: number): string => character.charCodeAt(0).toString(16).padStart(width, '0');
  const quote = (inner: string): string => JSON.stringify(inner).slice(1, -1);
  const json = quote(text);
  const goJson = json.replace(/[<>&\u2028\u2029]/g, (character) => `\\u${hex(character, 4)}`);
  const goQuoted = text.replace(/["\\\p{Cc}]/gu, (character) => {
    const letter = 'abfnrtv"\\'['\x07\b\f\n\r\t\v"\\'.indexOf(character)];
    return `\\${letter ?? (character < '\x80' ? `x${hex(character, 2)}` : `u${hex(character, 4)}`)}`;
  });
  // As a schema's error has it.
  const singleQuoted = goQuoted.replaceAll('\\"', '"').replaceAll("'", "\\'");
  const url = encodeURIComponent(text.toWellFormed());
  const goUrl = url.replace(/[!'()*]/g, (character) => `%${hex(character, 2).toUpperCase()}`);
  const bytes = Buffer.from(text);
  const base64 = bytes.toString('base64');
  return [
    ...[text, json, goJson, goQuoted, singleQuoted, quote(json), quote(goJson), text.replaceAll("'", "''")],
    ...[url, goUrl, goUrl.replaceAll('%20', '+')],
    ...[base64, base64.replace(/=+$/, ''), bytes.toString('base64url'), ...base64Cores(bytes)],
  ];
}

/** What the bytes look like inside a longer base64 text, such as `user:password`, at each of three alignments. */
function base64Cores(bytes: Buffer): string[] {
  return [0, 1, 2]
    .map((skip) => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString('base64'))
    .filter((core) => core.length >= distinctLength);
}

/** Every match is found in the original text, so that secrets that overlap leave nothing of each other. */
function scrub(text: string, forms: string[]): string {
  const hidden = new Uint8Array(text.length);
  for (const form of forms) {
    for (let at = text.indexOf(form); at >= 0; at = text.indexOf(form, at + form.length)) {
      if (!isPartOfWord(text, at, form)) hidden.fill(1, at, at + form.length);
    }
  }
  for (const { 1: start = '', index } of text.matchAll(/(?<=[`"'])(?=([^\n]{3,80}?)\uFFFD*(?:\.\.\.|…))/g)) {
    if (forms.some((form) => form.startsWith(start))) hidden.fill(1, index, index + start.length);
  }
  let result = '';
  let shownFrom = 0;
  for (let at = hidden.indexOf(1); at >= 0; at = hidden.indexOf(1, shownFrom)) {
    result += text.slice(shownFrom, at) + mask;
    shownFrom = hidden.indexOf(0, at);
    if (shownFrom < 0) return result;
  }
  return result + text.slice(shownFrom);
}

/** `admin` in `administrator`, or `123456` in `91234567`. Anything less ordinary is masked wherever it stands. */
function isPartOfWord(text: string, at: number, form: string): boolean {
  const alphabet = [/^\p{L}+$/u, /^\d+$/].find((pattern) => pattern.test(form));
  if (!alphabet || form.length >= distinctLength) return false;
  const followsEscape = /(\\[a-z]|\\u[\da-f]{4}|%[\dA-F]{2})$/.test(text.slice(Math.max(0, at - 6), at));
  return (!followsEscape && alphabet.test(text.charAt(at - 1))) || alphabet.test(text.charAt(at + form.length));
}
