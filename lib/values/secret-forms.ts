import { unquote } from './unquote.ts';

const minLength = 4;
/** From this length on, a match inside a longer word is no accident. */
export const distinctLength = 12;
export const harmless = /^(true|false|null|none|[-+]?\d{1,5}(\.\d{1,2})?|[^\p{L}\p{N}]{1,7})$/iu;
const maxComparisons = 100;
const entities: Record<string, string> = { '<': 'lt', '>': 'gt', '&': 'amp', '"': '#34', "'": '#39' };

/** What to look for in a text, so as to find its secrets. */
export interface SecretForms {
  /** The usual spellings, whole. */
  exact: FormSet;
  /** To be looked for in the unquoted text. They are found however a template has quoted, folded or indented them. */
  unquoted: FormSet;
}

/** Strings of four characters or more. They are indexed, so that a text is not searched once for each of thousands. */
export class FormSet {
  readonly all: string[];
  readonly #byMiddle: Map<number, string[]>;

  constructor(forms: string[]) {
    this.all = [...new Set(forms)];
    this.#byMiddle = Map.groupBy(this.all, (form) => hashAt(form, middleOf(form)));
  }

  *find(text: string): Generator<{ form: string; at: number }> {
    const hits = new Map<string[], number[]>();
    for (let at = 0; at + minLength <= text.length; at++) {
      const group = this.#byMiddle.get(hashAt(text, at));
      if (group && !hits.get(group)?.push(at)) hits.set(group, [at]);
    }
    for (const [group, middles] of hits) {
      for (const form of group) {
        // In a text that repeats itself, one search costs less than a comparison at every hit.
        const starts =
          middles.length > maxComparisons ? placesOf(form, text) : middles.map((at) => at - middleOf(form));
        for (const at of starts) if (at >= 0 && text.startsWith(form, at)) yield { form, at };
      }
    }
  }
}

/** Where a part starts in a text, without overlaps. */
export function placesOf(part: string, text: string): number[] {
  const places: number[] = [];
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + part.length)) places.push(at);
  return places;
}

/** The lines of one file often start and end alike. */
function middleOf(form: string): number {
  return Math.floor((form.length - minLength) / 2);
}

function hashAt(text: string, at: number): number {
  let hash = 0;
  for (let index = at; index < at + minLength; index++) hash = ((hash << 7) ^ text.charCodeAt(index)) & 0xfffffff;
  return hash;
}

/** Each line of a secret counts by itself too, since a message may hold only some of them. */
export function formsOf(secrets: string[]): SecretForms {
  const isTelling = (text: string): boolean => text.length >= minLength && !harmless.test(text);
  const telling = (texts: string[]): string[] => [...new Set(texts)].filter((text) => isTelling(text.trim()));
  const unquoted = (text: string): string => unquote(text).text.trim();
  const wholes = telling(secrets);
  const lines = telling(secrets.flatMap((secret) => secret.split(/[\r\n]+/).map((line) => line.trim())));
  // A line such as `"default"` in a JSON file does not make a secret of the bare word.
  const unquotedLines = lines.map(unquoted).filter((line) => line.length >= distinctLength || /\P{L}/u.test(line));
  return {
    exact: new FormSet([...new Set([...wholes, ...lines])].flatMap(encodingsOf)),
    unquoted: new FormSet(telling([...wholes.map(unquoted), ...unquotedLines])),
  };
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
  const html = text.replace(/[<>&"']/g, (character) => `&${entities[character]};`);
  const url = encodeURIComponent(text.toWellFormed());
  const goUrl = url.replace(/[!'()*]/g, (character) => `%${hex(character, 2).toUpperCase()}`);
  const bytes = Buffer.from(text);
  const base64 = bytes.toString('base64');
  return [
    ...[text, json, goJson, goQuoted, singleQuoted, quote(json), quote(goJson), text.replaceAll("'", "''")],
    ...[html, url, goUrl, goUrl.replaceAll('%20', '+')],
    ...[base64, base64.replace(/=+$/, ''), bytes.toString('base64url'), ...base64Cores(bytes)],
  ];
}

/** What the bytes look like inside a longer base64 text, such as `user:password`, at each of three alignments. */
function base64Cores(bytes: Buffer): string[] {
  return [0, 1, 2]
    .map((skip) => bytes.subarray(skip, bytes.length - ((bytes.length - skip) % 3)).toString('base64'))
    .filter((core) => core.length >= distinctLength);
}
