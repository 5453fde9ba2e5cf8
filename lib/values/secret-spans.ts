import { isUtf8 } from 'node:buffer';
import { distinctLength, type FormSet, placesOf, type SecretForms } from './secret-forms.ts';
import { unquote } from './unquote.ts';

/** A word of base64. The first alternative keeps the letters of an escape out of it. */
const base64Word = /\\(?:u[\dA-Fa-f]{4}|[nrt])|([A-Za-z\d+/]{7,}={0,2})/g;
/** The start of a value, as an error quotes it: `hunter2...`. */
const quotedStart = /(?<=[`"'])(?=([^\n]{3,80}?)\uFFFD*(?:\.\.\.|…))/g;
/** Where helmq has left out a part of a container's log, or of a long reason, before the text gets here. */
const cut = / ?\[\.\.\.\] ?|Its log ends: (?!\.\.\.)| ?\.\.\. ?/g;
// These bound the work on a text that repeats itself.
const maxCuts = 100;
const maxTries = 100;
const minPartLength = 8;

export type Span = [start: number, end: number];

/** Where a text holds secrets, in no order. Spans may overlap. */
export function secretSpans(text: string, forms: SecretForms): Span[] {
  const unquoted = unquote(text);
  const inUnquoted = [...matches(unquoted.text, forms.unquoted), ...partsAtCuts(unquoted.text, forms.unquoted)];
  return [
    ...matches(text, forms.exact),
    ...inUnquoted.map((span) => span.map(unquoted.offsetOf) as Span),
    ...quotedStarts(text, forms.exact),
    ...spansInBase64(text, forms),
  ];
}

function* matches(text: string, forms: FormSet): Generator<Span> {
  for (const { form, at } of forms.find(text)) if (!isPartOfWord(text, at, form)) yield [at, at + form.length];
}

function* quotedStarts(text: string, forms: FormSet): Generator<Span> {
  if (!/\.\.\.|…/.test(text)) return;
  for (const { 1: start = '', index } of text.matchAll(quotedStart)) {
    if (forms.all.some((form) => form.startsWith(start))) yield [index, index + start.length];
  }
}

/** What is left of a secret of several words on either side of a cut. */
function* partsAtCuts(text: string, forms: FormSet): Generator<Span> {
  for (const { 0: token, index: end } of text.matchAll(cut).take(maxCuts)) {
    const start = end + token.length;
    for (const form of forms.all) {
      if (form.length <= minPartLength) continue;
      const before = text.slice(Math.max(0, end - form.length), end);
      const heads = placesOf(form.slice(0, minPartLength), before)
        .slice(0, maxTries)
        .map((at) => before.slice(at));
      const head = heads.find((part) => form.startsWith(part));
      if (head) yield [end - head.length, end];
      const after = text.slice(start, start + form.length);
      const tails = placesOf(form.slice(-minPartLength), after)
        .slice(-maxTries)
        .map((at) => after.slice(0, at + minPartLength));
      const tail = tails.findLast((part) => form.endsWith(part));
      if (tail) yield [start, start + tail.length];
    }
  }
}

/** `toYaml | b64enc` encodes a secret that is already quoted, so the text is decoded and searched again. */
function* spansInBase64(text: string, forms: SecretForms): Generator<Span> {
  for (const { 1: word, index } of text.matchAll(base64Word)) {
    const bytes = word && Buffer.from(word, 'base64');
    if (!bytes || !isUtf8(bytes)) continue;
    const decoded = bytes.toString();
    const spans = secretSpans(decoded, forms);
    if (spans.length === 0) continue;
    // One span from the first secret to the last.
    const [start, end] = spans.reduce((all, span) => [Math.min(all[0], span[0]), Math.max(all[1], span[1])]);
    const inWord = (offset: number): number => (Buffer.byteLength(decoded.slice(0, offset)) * 4) / 3;
    yield [index + Math.floor(inWord(start)), index + Math.ceil(inWord(end))];
  }
}

/** `admin` in `administrator`, or `123456` in `91234567`. Anything less ordinary is masked wherever it stands. */
function isPartOfWord(text: string, at: number, form: string): boolean {
  const alphabet = [/^\p{L}+$/u, /^\d+$/].find((pattern) => pattern.test(form));
  if (!alphabet || form.length >= distinctLength) return false;
  const followsEscape = /(\\[a-z]|\\u[\da-f]{4}|%[\dA-F]{2})$/.test(text.slice(Math.max(0, at - 6), at));
  return (!followsEscape && alphabet.test(text.charAt(at - 1))) || alphabet.test(text.charAt(at + form.length));
}
