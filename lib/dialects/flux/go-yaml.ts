// Flux's `configDigest` is the hash of the values as go-yaml v2 writes them, so every quote and line fold counts.
import { isJsonObject, type Json, type JsonObject } from '../../util/json.ts';
import { plainValue } from '../../yaml/scalar.ts';
import { sortedEntries } from './go-json.ts';

/** Where a scalar starts on its line, and how far its further lines are indented. */
interface Place {
  column: number;
  indent: number;
}

const foldAfterColumn = 80;
const maxSimpleKeyBytes = 128;
const unprintable = /[^\n -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/u;
const notPlain = /^(---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[-?]( |$))|:( |$)| #| $/;
const sexagesimal = /^[-+]?\d[\d_]*(:[0-5]?\d)+(\.[\d_]*)?$/;
const time = String.raw`([01]?\d|2[0-3]):[0-5]?\d:[0-5]?\d([.,]\d+)?`;
const moment = new RegExp(String.raw`^(\d{4})-(\d\d?)-(\d\d?)([Tt]${time}(Z|[-+]\d\d:\d\d)| +${time})?$`);
const escapes: Record<string, string> = {
  ...{ '\0': '0', '\x07': 'a', '\b': 'b', '\t': 't', '\n': 'n', '\v': 'v', '\f': 'f', '\r': 'r', '\x1b': 'e' },
  ...{ '"': '"', '\\': '\\', '\x85': 'N', '\u2028': 'L', '\u2029': 'P' },
};

/** With the keys of every map in byte order. */
export function goYaml(values: JsonObject): string {
  return node(values, { column: 0, indent: 0 });
}

/** A value that starts at `place`, up to and with its last line break. */
function node(value: Json, { column, indent }: Place): string {
  const margin = ' '.repeat(indent);
  const inner = { column: indent + 2, indent: indent + 2 };
  if (Array.isArray(value)) return value.map((item) => `- ${node(item, inner)}`).join(margin) || '[]\n';
  if (isJsonObject(value)) {
    return (
      sortedEntries(value)
        .map(([key, item]) => entry(key, item, indent))
        .join(margin) || '{}\n'
    );
  }
  if (typeof value !== 'string')
    return `${value === null || typeof value === 'boolean' ? value : numeral(Number(value))}\n`;
  const text = scalar(value, { column, indent });
  return text.endsWith('\n') ? text : `${text}\n`;
}

function entry(key: string, value: Json, indent: number): string {
  const margin = ' '.repeat(indent);
  const inner = { column: indent + 2, indent: indent + 2 };
  if (/[\n\r\x85]/.test(key) || Buffer.byteLength(key) > maxSimpleKeyBytes) {
    return `? ${node(key, inner)}${margin}: ${node(value, inner)}`;
  }
  const name = scalar(key, { column: -Infinity, indent });
  const isBlock = typeof value === 'object' && value !== null && Object.keys(value).length > 0;
  if (!isBlock) return `${name}: ${node(value, { ...inner, column: indent + [...name].length + 2 })}`;
  const place = Array.isArray(value) ? { column: indent, indent } : inner;
  return `${name}:\n${' '.repeat(place.indent)}${node(value, place)}`;
}

function numeral(value: number): string {
  if (Number.isInteger(value) && value >= -(2 ** 63) && value < 2 ** 64) return String(BigInt(value));
  const exponential = value.toExponential();
  const exponent = Number(exponential.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? exponential.replace(/(?<=e[-+])\d$/, '0$&') : String(value);
}

function scalar(text: string, place: Place): string {
  if (unprintable.test(text)) return doubleQuoted(text, place);
  if (text.includes('\n')) return / (\n|$)/.test(text) ? doubleQuoted(text, place) : literal(text, place);
  if (plainValue(text) !== text || sexagesimal.test(text) || isMoment(text)) return doubleQuoted(text, place);
  if (!notPlain.test(text)) return folded([...text], place);
  const characters = [...text].map((character) => (character === "'" ? "''" : character));
  return `'${folded(characters, { ...place, column: place.column + 1 })}'`;
}

function isMoment(text: string): boolean {
  const [, year, month, day] = moment.exec(text)?.map(Number) ?? [];
  if (year === undefined || !month || !day) return false;
  // Leap years repeat every 400 years, and Date reads the first hundred as the 1900s.
  return month <= 12 && day <= new Date(Date.UTC(year + 400, month, 0)).getUTCDate();
}

function literal(text: string, { indent }: Place): string {
  const chomping = !text.endsWith('\n') ? '-' : text === '\n' || text.endsWith('\n\n') ? '+' : '';
  const lines = text.split('\n').map((line) => line && ' '.repeat(indent) + line);
  return `|${/^[ \n]/.test(text) ? '2' : ''}${chomping}\n${lines.join('\n')}`;
}

function doubleQuoted(text: string, place: Place): string {
  const characters = [...text].map((character) => {
    if (Object.hasOwn(escapes, character)) return `\\${escapes[character]}`;
    if (!unprintable.test(character)) return character;
    const code = character.codePointAt(0) ?? 0;
    const [letter, digits] = code <= 0xff ? ['x', 2] : code <= 0xffff ? ['u', 4] : ['U', 8];
    return `\\${letter}${code.toString(16).toUpperCase().padStart(digits, '0')}`;
  });
  return `"${folded(characters, { ...place, column: place.column + 1 }, { canEscape: true })}"`;
}

/** Breaks the line at a lone space past the limit. With escapes, the first of several spaces will do too. */
function folded(characters: string[], { column, indent }: Place, { canEscape = false } = {}): string {
  return characters
    .map((character, index) => {
      const [before, after] = [characters[index - 1] ?? ' ', characters[index + 1]];
      const mayBreak = character === ' ' && before !== ' ' && after !== undefined && (canEscape || after !== ' ');
      if (!mayBreak || column <= foldAfterColumn) {
        column += character.length;
        return character;
      }
      const start = ' '.repeat(indent) + (after === ' ' ? '\\' : '');
      column = start.length;
      return `\n${start}`;
    })
    .join('');
}
