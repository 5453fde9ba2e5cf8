import type { HistoryItem } from '../inspect/history/history.ts';
import type { RecentChange } from '../inspect/history/recent.ts';
import type { RevisionDiff } from '../inspect/history/revision-diff.ts';
import type { ReleaseView } from '../inspect/release-view.ts';
import { describeObject } from '../release/object.ts';
import { describeTriggers } from '../release/triggers.ts';
import { oneLine, plainText } from '../util/text.ts';
import { nameOf } from '../values/path-name.ts';
import { paint, remark, type Style } from './output.ts';
import { age, type Column } from './table.ts';
import { print } from './terminal.ts';

const lineStyles: Record<string, Style> = { '+': 'green', '-': 'red', '@': 'cyan', '~': 'yellow' };
const signs = { add: '+', change: '~', remove: '-' };

const statusColumn: Column<{ status: string }> = {
  title: 'STATUS',
  isState: true,
  text: ({ status }) => status,
  style: ({ status }) => (status === 'failed' ? 'red' : undefined),
};

export const historyColumns: Column<Omit<HistoryItem, 'cause'>>[] = [
  { title: 'REVISION', text: ({ revision }) => revision },
  statusColumn,
  { title: 'ACTION', text: ({ action }) => action },
  { title: 'AGE', text: ({ at }) => age(at) },
  { title: 'TIME', text: ({ at }) => at, wide: true },
  { title: 'CHART', text: ({ chart }) => `${chart.name}-${chart.version}` },
  { title: 'TRIGGER', text: ({ triggers }) => describeTriggers(triggers) },
];

export function recentColumns(withNamespace: boolean): Column<RecentChange & { release: ReleaseView }>[] {
  return [
    { title: 'AGE', text: ({ at }) => age(at) },
    { title: 'TIME', text: ({ at }) => at, wide: true },
    ...(withNamespace
      ? [{ title: 'NAMESPACE', text: ({ release }: { release: ReleaseView }) => release.namespace }]
      : []),
    { title: 'NAME', text: ({ release }) => release.name },
    { title: 'KIND', text: ({ release }) => release.kind },
    { title: 'REVISION', text: ({ revision }) => revision },
    { title: 'ACTION', text: ({ action }) => action },
    statusColumn,
    { title: 'WHY', text: ({ triggers, cause }) => cause ?? describeTriggers(triggers) },
  ];
}

/** The hunks of a unified diff, under the names of its two sides. */
export function printPatch(oldName: string, newName: string, lines: string[]): void {
  print(paint('bold', `--- ${plainText(oneLine(oldName))}`));
  print(paint('bold', `+++ ${plainText(oneLine(newName))}`));
  for (const line of lines.map(plainText)) print(paint(lineStyles[line.charAt(0)], line));
}

export function printRevisionDiff({ from, to, chart, values, changes, pathsOnly, limits }: RevisionDiff): void {
  const section = (name: string, lines: string[], type = 'update'): void =>
    printPatch(
      type === 'create' ? '/dev/null' : `revision ${from} ${name}`,
      type === 'delete' ? '/dev/null' : `revision ${to} ${name}`,
      lines,
    );
  if (chart) section('chart', [`-${chart.before}`, `+${chart.after}`].map(oneLine));
  const valueLines = values.flatMap(({ name, type, before, after }) =>
    pathsOnly
      ? `${signs[type]}${name}`
      : [before === null ? [] : `-${name}: ${before}`, after === null ? [] : `+${name}: ${after}`].flat(),
  );
  if (valueLines.length > 0) section('values', valueLines);
  for (const { type, object, paths, diff } of changes) {
    const lines = pathsOnly ? paths.map((path) => `~${nameOf(path)}`) : diff.split('\n');
    section(describeObject({ ...object, namespace: object.namespace ?? undefined }), lines, type);
  }
  if (!chart && values.length + changes.length === 0) remark(`Revisions ${from} and ${to} are the same.`);
  for (const limit of limits) remark(`note: ${limit}`);
}
