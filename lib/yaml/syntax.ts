import { type Event, EVENT_ID, parseEvents, SCALAR_STYLE, YAMLException } from 'js-yaml';
import type { Budget } from './budget.ts';

// go-yaml accepts some YAML that the specification forbids, and charts rely on it. Where js-yaml stops at such a
// place, the text is rewritten to say strictly what Go reads there, on the same lines, and is parsed again.
// js-yaml tells its errors apart only by their wording, so package.json pins its version.

interface Fault {
  reason: string;
  /** The text on either side of the place. */
  before: string;
  after: string;
}

type Repair = (fault: Fault) => string | undefined;

const options = { maxDepth: 1000 };
const maxPaddingCharacters = 16 * 2 ** 20;

const repairs: Repair[] = [
  indentContinuation,
  replaceTabs,
  partComment,
  unescapeApostrophe,
  indentBlockScalarHeader,
  partAliasKey,
  simplifyTag,
  quoteIndicator,
  dropTrailingContent,
];

/** The events of a document, and the text that they point into. */
export function eventsOf(document: string, budget: Budget): { text: string; events: Event[] } {
  let text = document.replace(/[\r\x85]/g, '\n').replace(/\n\.\.\.\s.*/s, '\n');
  for (;;) {
    try {
      const events = parseEvents(text, options);
      const quoted = quoteTrailingColons(text, events);
      return quoted === text ? { text, events } : { text: quoted, events: parseEvents(quoted, options) };
    } catch (error) {
      if (!(error instanceof YAMLException) || !error.mark || budget.reparsedCharacters < 0) throw error;
      const { position } = error.mark;
      const fault = { reason: error.reason, before: text.slice(0, position), after: text.slice(position) };
      const repaired = repairs.reduce<string | undefined>((result, repair) => result ?? repair(fault), undefined);
      if (repaired === undefined || repaired === text) throw error;
      text = repaired;
      budget.reparsedCharacters -= text.length;
    }
  }
}

function lastLineOf(text: string): string {
  return text.slice(text.lastIndexOf('\n') + 1);
}

/** Go does not care how the further lines of a quoted scalar or a flow collection are indented. */
function indentContinuation({ reason, before, after }: Fault): string | undefined {
  if (reason !== 'deficient indentation' || after === '' || lastLineOf(before).trim()) return undefined;
  const head = before.slice(0, before.length - lastLineOf(before).length);
  const width = head.split('\n').reduce((most, line) => Math.max(most, line.search(/[^ ?:-]|$/)), 0) + 1;
  const rest = lastLineOf(before) + after;
  const padding = ' '.repeat(width);
  if (rest.startsWith(padding)) return undefined;
  const end = lengthOfOpenNode(faultOf(head + padding), rest);
  if (rest.slice(0, end).split('\n').length * width > maxPaddingCharacters) return undefined;
  return head + padding + rest.slice(0, end).replaceAll('\n', `\n${padding}`) + rest.slice(end);
}

/** `[a,<tab>b]` */
function replaceTabs({ reason, before, after }: Fault): string | undefined {
  if (reason !== 'deficient indentation') return undefined;
  const gapStart = before.trimEnd().replace(/[[{]$/, '').trimEnd().length;
  return before.slice(0, gapStart) + before.slice(gapStart).replaceAll('\t', ' ') + after;
}

function faultOf(text: string): string {
  try {
    parseEvents(text, options);
    return '';
  } catch (error) {
    return error instanceof YAMLException ? error.reason : '';
  }
}

/** How much of `rest` belongs to the node that was left open. Too little only costs another round. */
function lengthOfOpenNode(fault: string, rest: string): number {
  if (fault.includes('double quoted')) return /^[^"\\]*(\\[^][^"\\]*)*/.exec(rest)?.[0].length ?? 0;
  if (fault.includes('single quoted')) return /^[^']*(''[^']*)*/.exec(rest)?.[0].length ?? 0;
  const tokens = /"[^"\\]*(?:\\[^][^"\\]*)*"|'[^']*'|#.*|[[\]{}]|[^\s[\]{},:](?:[^[\]{},:#]|:(?!\s)|(?<!\s)#)*/g;
  let depth = 1;
  for (const { 0: token, index } of rest.matchAll(tokens)) {
    if (token === '[' || token === '{') depth++;
    if ((token === ']' || token === '}') && --depth === 0) return index;
  }
  return 0;
}

/** `"text"# comment` */
function partComment({ before, after }: Fault): string | undefined {
  return after.startsWith('#') && /\S$/.test(before.slice(-1)) ? `${before} ${after}` : undefined;
}

/** `"it\'s"` */
function unescapeApostrophe({ reason, before, after }: Fault): string | undefined {
  return reason === 'unknown escape sequence' && after.startsWith("'") ? before.slice(0, -1) + after : undefined;
}

/** A `|` on a line of its own, in the column of its key or dash. */
function indentBlockScalarHeader({ before, after }: Fault): string | undefined {
  const indent = lastLineOf(before);
  if (!/^[|>]/.test(after) || !/^ *$/.test(indent)) return undefined;
  const owner = before.split('\n').findLast((line) => !/^\s*(#|$)/.test(line)) ?? '';
  const column = /^[ -]*-\s*(#.*)?$/.test(owner) ? owner.search(/-\s*(#.*)?$/) : owner.search(/(?!- )\S/);
  return column === indent.length ? `${before} ${after}` : undefined;
}

/** `*name: value`, where the specification makes the colon a part of the name. */
function partAliasKey({ before, after }: Fault): string | undefined {
  const line = lastLineOf(before);
  const rest = (line + after).replace(/^([ -]*\*[\w-]+):(?=\s)/, '$1 :');
  return rest.length > line.length + after.length ? before.slice(0, before.length - line.length) + rest : undefined;
}

/** `!a,b`: Go allows more characters in a tag, and then ignores it. */
function simplifyTag({ reason, before, after }: Fault): string | undefined {
  if (!reason.startsWith('tag suffix cannot contain flow')) return undefined;
  const start = Math.max(before.lastIndexOf(' '), before.lastIndexOf('\n')) + 1;
  return `${before.slice(0, start)}!unknown${after}`;
}

/** `[cat, -]` and `{host: db:}` */
function quoteIndicator({ reason, before, after }: Fault): string | undefined {
  if (!reason.startsWith('missed comma') || !/^[-:][,\]}]/.test(after)) return undefined;
  const word = after.startsWith(':') ? (/(?<=: +)[^\s'"[\]{},]+$/.exec(lastLineOf(before))?.[0] ?? '') : '';
  return `${before.slice(0, before.length - word.length)}'${word}${after.charAt(0)}'${after.slice(1)}`;
}

/** Go stops reading where the top node ends: at its closing bracket, or at a line indented less than its first. */
function dropTrailingContent({ reason, before, after }: Fault): string | undefined {
  if (!reason.startsWith('end of the stream') || after.startsWith(':')) return undefined;
  const first = before.split('\n').find((line) => !/^\s*(#|$)/.test(line)) ?? '';
  const last = lastLineOf(before);
  const isOutdented = /^ *$/.test(last) && last.length < first.search(/\S/);
  const isClosed = /^\s*[[{]/.test(first);
  return isOutdented || isClosed ? before : undefined;
}

/** To Go `[host:, port]` holds the string "host:", where the specification sees a map. */
function quoteTrailingColons(text: string, events: Event[]): string {
  if (!/:[,\]}]/.test(text)) return text;
  let result = '';
  let copied = 0;
  for (const event of events) {
    if (event.type !== EVENT_ID.SCALAR || event.style !== SCALAR_STYLE.PLAIN || event.valueStart < 0) continue;
    if (!/^:[,\]}]/.test(text.slice(event.valueEnd, event.valueEnd + 2))) continue;
    const value = text.slice(event.valueStart, event.valueEnd + 1);
    result += `${text.slice(copied, event.valueStart)}'${value.replaceAll("'", "''")}'`;
    copied = event.valueEnd + 1;
  }
  return result + text.slice(copied);
}
