import { roughly } from '../util/duration.ts';
import { oneLine, plainText } from '../util/text.ts';
import { paint, type Style } from './output.ts';
import { print } from './terminal.ts';

export interface Column<T> {
  title: string;
  text: (row: T) => string | number | null | undefined;
  style?: (row: T) => Style | undefined;
  /** Shown only with `-o wide`. */
  wide?: boolean;
  /** Where the row of a cluster that has failed says so. */
  isState?: boolean;
}

export interface TableOptions {
  /** Shows every column, and the last one whole. */
  wide?: boolean;
  headers?: boolean;
  indent?: string;
  /** The last column is cut to fit it. By default the terminal's, and none in a pipe. */
  width?: number;
}

const gap = 3;
const narrowestCut = 40;

/** Lays rows out as kubectl does, one line each, with their text made harmless. */
export function tableLines<T>(rows: T[], columns: Column<T>[], options: TableOptions = {}): string[] {
  const { wide = false, headers = true, indent = '', width = process.stdout.columns || Infinity } = options;
  const shown = columns.filter((column) => wide || !column.wide);
  const lines = rows.map((row) =>
    shown.map((column) => ({ text: cellText(column.text(row)), style: column.style?.(row) })),
  );
  if (headers) lines.unshift(shown.map(({ title }) => ({ text: title, style: 'bold' })));
  const widths = shown
    .slice(0, -1)
    .map((_, index) => gap + lines.reduce((widest, cells) => Math.max(widest, cells[index]?.text.length ?? 0), 0));
  const room = wide ? Infinity : Math.max(narrowestCut, width - widths.reduce((a, b) => a + b, indent.length));
  return lines.map((cells) => {
    const texts = cells.map(({ text, style }, index) => {
      const columnWidth = widths[index];
      if (columnWidth === undefined) return paint(style, cut(text, room));
      return paint(style, text) + ' '.repeat(columnWidth - text.length);
    });
    return indent + texts.join('');
  });
}

export function printTable<T>(rows: T[], columns: Column<T>[], options?: TableOptions): void {
  print(tableLines(rows, columns, options).join('\n'));
}

/** Prints `Label:  text` for each field that has a value. Text of several lines keeps them, aligned. */
export function printFields(fields: [label: string, text: string | number | null | undefined, style?: Style][]): void {
  const given = fields.filter(([, text]) => (text ?? '') !== '');
  const width = Math.max(...given.map(([label]) => label.length)) + gap;
  for (const [label, text, style] of given) {
    const aligned = plainText(String(text).trimEnd()).replaceAll('\n', `\n${' '.repeat(width)}`);
    print(`${label}:`.padEnd(width) + paint(style, aligned));
  }
}

function cellText(value: string | number | null | undefined): string {
  return plainText(oneLine(String(value ?? '')).replaceAll('\t', ' ')).trim() || '-';
}

function cut(text: string, room: number): string {
  return text.length <= room ? text : `${text.slice(0, room - 3).toWellFormed()}...`;
}

/** How long ago, as kubectl's AGE column has it. */
export function age(time: string | null | undefined, now = Date.now()): string | undefined {
  return time ? roughly(now - Date.parse(time)) : undefined;
}
