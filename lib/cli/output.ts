import { styleText } from 'node:util';
import { Option } from 'commander';
import { plainText } from '../util/text.ts';
import { print } from './terminal.ts';

export type Format = 'json' | 'yaml' | 'wide' | 'markdown';
export type Style = Parameters<typeof styleText>[0];

export interface OutputOptions {
  output?: Format;
  /** False with `--no-headers`. */
  headers?: boolean;
}

/** `-o json|yaml`, and whatever else the command offers. */
export function outputOption(...more: Format[]): Option {
  return new Option('-o, --output <format>', 'the output format').choices(['json', 'yaml', ...more]);
}

export function isStructured(format: Format | undefined): format is 'json' | 'yaml' {
  return format === 'json' || format === 'yaml';
}

/** Colours text only for a terminal, and not under NO_COLOR. */
export function paint(style: Style | undefined, text: string): string {
  return style ? styleText(style, text, { stream: process.stdout }) : text;
}

/** What a terminal would act on is written as an escape, which a JSON or YAML reader turns back. */
export async function structuredText(value: unknown, format: 'json' | 'yaml'): Promise<string> {
  if (format === 'json') return plainText(JSON.stringify(value, undefined, 2));
  const { Document, Scalar, visit } = await import('yaml');
  const document = new Document(value, { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  visit(document, {
    Scalar(_, node) {
      const text = String(node.value);
      // A block scalar loses a line that holds only blanks.
      if (plainText(text) !== text || /^[ \t]+$/m.test(text)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return plainText(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true })).replace(/\n$/, '');
}

export async function printStructured(value: unknown, format: 'json' | 'yaml'): Promise<void> {
  print(await structuredText(value, format));
}

/** A remark for a person, kept out of what a pipe reads. */
export function remark(text: string): void {
  process.stderr.write(`${plainText(text)}\n`);
}

/** Puts the name of one of several clusters before a line. */
export function naming(cluster: string | undefined, text: string): string {
  return cluster === undefined ? text : `${cluster}: ${text}`;
}

export function remarkOn(cluster: string | undefined, level: 'error' | 'warning' | 'note', text: string): void {
  remark(`${level}: ${naming(cluster, text)}`);
}
