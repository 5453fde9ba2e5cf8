/** A text without what quoting, folding and indenting add to it. */
export interface Unquoted {
  text: string;
  /** Where an offset of `text` is in the original. */
  offsetOf: (offset: number) => number;
}

const gap = /[\s"'\p{Cc}]/u;
// The escapes of Go, JSON, YAML and TOML. Each further quoting doubles the backslashes, so their number says nothing.
const quoting =
  /[\s"'\p{Cc}]+|\\+(x[\dA-Fa-f]{2}|u[\dA-Fa-f]{4}|U00(?:0[\dA-Fa-f]|10)[\dA-Fa-f]{4}|[0abefnrtvLNP_])?/gu;

/**
 * Decodes escapes, drops backslashes, and makes one space of each run of spaces, quotes and control characters.
 * That loses much, on purpose: a text gives the same result however often, and by whom, it has been quoted.
 */
export function unquote(original: string): Unquoted {
  const offsets = new Uint32Array(original.length + 1);
  let text = '';
  let read = 0;
  let isInGap = false;
  const copyUpTo = (end: number): void => {
    if (end === read) return;
    for (let at = read; at < end; at++) offsets[text.length + at - read + 1] = at + 1;
    text += original.slice(read, end);
    isInGap = false;
  };
  for (const { 0: token, 1: escape, index } of original.matchAll(quoting)) {
    copyUpTo(index);
    read = index + token.length;
    if (token.startsWith('\\') && !escape) continue;
    // An escape of one letter always stands for a space or a control character.
    const character = escape && escape.length > 1 ? String.fromCodePoint(parseInt(escape.slice(1), 16)) : ' ';
    const isGap = gap.test(character);
    if (!isGap || !isInGap) text += isGap ? ' ' : character;
    offsets.fill(read, text.length - (isGap ? 0 : character.length - 1), text.length + 1);
    isInGap = isGap;
  }
  copyUpTo(original.length);
  return { text, offsetOf: (offset) => offsets[offset] ?? original.length };
}
