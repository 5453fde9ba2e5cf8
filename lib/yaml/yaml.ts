import { YAMLException } from 'js-yaml';
import { isJsonObject, type Json } from '../util/json.ts';
import { type Budget, newBudget } from './budget.ts';
import { DataBuilder } from './data.ts';
import { plainValue } from './scalar.ts';
import { eventsOf } from './syntax.ts';

export interface YamlDocument {
  text: string;
  /** Where it starts in the whole text, from 1. */
  line: number;
  budget: Budget;
}

/** Splits as Kubernetes does: by lines, before any parsing. */
export function splitYamlDocuments(stream: string): YamlDocument[] {
  const text = stream.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  const documents: YamlDocument[] = [];
  const budget = newBudget();
  let line = 1;
  for (const part of (text.endsWith('\n') ? text : `${text}\n`).split(/(?<=\n)(?=---)/)) {
    const separator = /^---[^\n]*/.exec(part)?.[0] ?? '';
    if (!/^(---\s*(#|$)|$)/.test(separator)) throw new Error(`line ${line}: only a comment may follow "---"`);
    documents.push({ text: part.slice(separator.length), line, budget });
    for (let at = part.indexOf('\n'); at >= 0; at = part.indexOf('\n', at + 1)) line++;
  }
  return documents;
}

/** An empty document is null. */
export function parseYamlDocument(document: YamlDocument): Json {
  try {
    const { text, events } = eventsOf(document.text, document.budget);
    return new DataBuilder(text, events, document.budget).document();
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The text may be secret. Some reasons end in a piece of it, and the exception holds all of it.
    const reason = error.reason.replace(/(: | ").*/s, '');
    const row = error.mark?.line ?? 0;
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`line ${document.line + row}: ${reason}${pasteHint(document.text, row, reason)}`);
  }
}

/** What copying from a page or an editor leaves near a fault, and is hard to see. */
function pasteHint(text: string, row: number, reason: string): string {
  const near = text
    .split('\n', row + 2)
    .slice(Math.max(row - 1, 0))
    .join('\n');
  if (/^```/m.test(near)) return ' (a Markdown fence is no part of YAML)';
  if (/(^ *|[:-])\u00A0/m.test(near)) return ' (a no-break space stands for a space near it)';
  return /^ *\t/m.test(near) && !reason.includes('tab') ? ' (a tab indents a line near it)' : '';
}

/** Reads YAML as Helm and Kubernetes do, and leaves out empty documents. An error never quotes the text. */
export function parseYamlDocuments(text: string): Json[] {
  return splitYamlDocuments(text)
    .map(parseYamlDocument)
    .filter((document) => document !== null);
}

/** Writes YAML that YAML 1.1 and 1.2 readers take alike: what could be anything but a string is quoted. */
export function formatYaml(value: Json): string {
  return `${formatNode(value, '\n')}\n`;
}

function formatNode(value: Json, newline: string): string {
  const inner = `${newline}  `;
  if (Array.isArray(value)) return value.map((item) => `- ${formatNode(item ?? null, inner)}`).join(newline) || '[]';
  if (typeof value === 'string') return formatString(value, newline);
  if (!isJsonObject(value)) return String(value);
  const entries = Object.entries(value).flatMap(([key, item]) => {
    if (item === undefined) return [];
    const name = formatString(key);
    const text = formatNode(item, inner);
    const isBlock = typeof item === 'object' && item !== null && text !== '[]' && text !== '{}';
    // A key without "?" must end within 1024 characters.
    return `${name.length > 500 ? `? ${name}${newline}` : name}:${isBlock ? inner : ' '}${text}`;
  });
  return entries.join(newline) || '{}';
}

function formatString(text: string, newline = '\n'): string {
  if (/^[a-z/][\w./-]*$/i.test(text) && plainValue(text) === text) return text;
  const isLiteral = newline !== '\n' && /^[!-~][ -~]*\n[ -~\n]*$/.test(text) && !/( |\n\n| \n)$/.test(text);
  if (isLiteral) return `|${text.endsWith('\n') ? '' : '-'}${`\n${text.trimEnd()}`.replace(/\n(?!\n)/g, newline)}`;
  return JSON.stringify(text.toWellFormed()).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
