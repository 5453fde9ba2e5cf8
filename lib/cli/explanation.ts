import { styleText } from 'node:util';
import { fullHint } from '../failures/failure.ts';
import type { Explanation, SourceLine, TemplatePlace, ValueOrigin, ValuePlace } from '../inspect/explanation.ts';
import { healthReasons } from '../inspect/release-view.ts';
import { roughly } from '../util/duration.ts';
import { plainText } from '../util/text.ts';
import type { Style } from './output.ts';

type Paint = (style: Style, text: string) => string;
type Section = [label: string, lines: string[]];

const labelWidth = 10;
const timelineEntries = 10;

export function describeOrigin({ layer, line, chartDefault }: ValueOrigin): string {
  if (chartDefault) return line ? `${layer}:${line}` : layer;
  return line ? `${layer}, line ${line}` : layer;
}

/** Writes an explanation for a person. Long lines are wrapped for a terminal, and left whole for a pipe. */
export function printExplanation(explanation: Explanation, stream: NodeJS.WriteStream = process.stdout): void {
  const paint: Paint = (style, text) => styleText(style, text, { stream });
  stream.write(`${explanationText(explanation, paint, stream.columns)}\n`);
}

export function explanationText(explanation: Explanation, paint: Paint = (_, text) => text, columns = NaN): string {
  const prose = (text: string, style?: Style): string[] =>
    plainText(text)
      .split('\n')
      .flatMap((line) => wrapped(line, Math.max(40, Math.min(columns, 120) - labelWidth)))
      .map((line) => (style ? paint(style, line) : line));
  const place = (label: string, found?: TemplatePlace): Section[] =>
    found
      ? [
          [
            label,
            [
              paint('cyan', plainText(found.line ? `${found.file}:${found.line}` : found.file)),
              ...excerpt(found, paint),
            ],
          ],
        ]
      : [];

  const { kind, cause, health, template, input, values, limits, timeline } = explanation;
  const hint = fullHint(explanation);
  const sections: Section[] = [
    [kind ? 'Cause' : 'State', prose(cause)],
    ...place(template?.file.endsWith('.schema.json') ? 'Schema' : 'Template', template),
    ...place('Values', input),
    ...values.map((value): Section => ['Value', valueLines(value, paint)]),
    [
      'Health',
      health && health.status !== 'Healthy'
        ? [`${health.status}, for ${roughly(Date.now() - Date.parse(health.since))}`, ...healthReasons(health)].flatMap(
            (line) => prose(line),
          )
        : [],
    ],
    ['Hint', hint ? prose(hint, 'green') : []],
    ['Note', limits.flatMap((limit) => prose(limit, 'yellow'))],
    ['Timeline', timelineLines(timeline.slice(-timelineEntries), paint)],
  ];
  const blocks = sections
    .filter(([, lines]) => lines.length > 0)
    .map(([label, lines]) => paint('bold', label.padEnd(labelWidth)) + lines.join(`\n${' '.repeat(labelWidth)}`));
  return [headline(explanation, paint), ...blocks].join('\n\n');
}

function headline({ release, ready, health, kind, action, step }: Explanation, paint: Paint): string {
  const name = paint('bold', plainText(release));
  if (ready === 'True' && health?.status === 'Unhealthy') return `${name} is ready, but ${paint('red', 'unhealthy')}`;
  if (!kind) return `${name} ${ready === 'True' ? paint('green', 'is ready') : 'is not ready, and has not failed'}`;
  const outcome = kind === 'Blocked' ? 'blocked' : 'failed';
  const what = plainText([action, outcome, `at the ${step} step`].filter(Boolean).join(' '));
  return `${name}: ${paint(kind === 'Blocked' ? 'yellow' : 'red', what)}${kind === 'Blocked' ? '' : plainText(` (${kind})`)}`;
}

function valueLines({ name, value, origin }: ValuePlace, paint: Paint): string[] {
  const path = paint('cyan', plainText(name));
  if (value === undefined) return [`${path} is not set`];
  if (!origin) return [`${path} = ${plainText(value)}`];
  const where = describeOrigin(origin).replace(/^\w+$/, 'the $& field');
  const from = `${origin.chartDefault ? "the chart's default, in" : 'set in'} ${where}`;
  return [`${path} = ${plainText(value)}`, plainText(from), ...excerpt(origin, paint)];
}

function excerpt({ line, lines = [] }: { line?: number; lines?: SourceLine[] }, paint: Paint): string[] {
  const width = String(lines.at(-1)?.number).length;
  return lines.map(({ number, text }) => {
    const row = `${String(number).padStart(width)} | ${plainText(text)}`.trimEnd();
    return number === line ? `${paint('red', '>')} ${row}` : paint('dim', `  ${row}`);
  });
}

function timelineLines(timeline: Explanation['timeline'], paint: Paint): string[] {
  const when = timeline.map(({ at, type }) => {
    const ahead = Date.parse(at) - Date.now();
    return type === 'retry' && ahead > 0 ? `in ${roughly(ahead)}` : `${roughly(-ahead)} ago`;
  });
  const width = Math.max(...when.map(({ length }) => length));
  return timeline.map(({ text }, index) => `${paint('dim', (when[index] ?? '').padEnd(width))}  ${plainText(text)}`);
}

/** `width` is NaN for a pipe. */
function wrapped(line: string, width: number): string[] {
  if (!(line.length > width)) return [line];
  return (line.match(new RegExp(`.{1,${width}}(?=\\s|$)|\\S+`, 'g')) ?? []).map((part, index) =>
    index ? part.trim() : part,
  );
}
