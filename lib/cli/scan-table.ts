import { placeOf } from '../inspect/files/documents.ts';
import type { ScannedRelease, ScanReport, Support } from '../inspect/scan/report.ts';
import { describeObject } from '../release/object.ts';
import { counted, oneLine } from '../util/text.ts';
import { type OutputOptions, remark, type Style } from './output.ts';
import { type Column, printTable } from './table.ts';

const colours: Record<Support, Style> = { supported: 'green', unsupported: 'red', unknown: 'yellow', fragment: 'dim' };

const namingColumns: Column<ScannedRelease>[] = [
  { title: 'NAMESPACE', text: ({ namespace }) => namespace },
  { title: 'NAME', text: ({ name }) => name },
  { title: 'KIND', text: ({ kind }) => kind },
  { title: 'SUPPORT', text: ({ support }) => support, style: ({ support }) => colours[support] },
  { title: 'MANAGER', text: ({ manager }) => manager },
];

/** The table goes to standard output, and what was skipped and the totals to standard error. */
export function printScan(
  { releases, warnings, skipped, summary }: ScanReport,
  { output, headers }: OutputOptions,
): void {
  const wide = output === 'wide';
  const ofFiles = releases.some(({ file }) => file !== null);
  const columns: Column<ScannedRelease>[] = [
    ...namingColumns,
    ofFiles
      ? { title: 'FILE', text: ({ file, line }) => placeOf({ file: file ?? '', line: line ?? undefined }) }
      : { title: 'TAKEOVER', text: ({ takeover }) => takeover?.action },
    { title: 'DETAIL', text: detailOf },
  ];
  const shown = releases.filter(({ support }) => wide || support !== 'fragment');
  if (shown.length > 0) printTable(shown, columns, { wide, headers });

  const isOrdinary = ({ reason }: ScanReport['skipped'][number]): boolean =>
    reason !== 'unreadable' && reason !== 'invalid';
  for (const { file, line, message } of skipped.filter((entry) => wide || !isOrdinary(entry)))
    remark(`skipped ${placeOf({ file, line: line ?? undefined })}: ${message}`);

  for (const { object, file, line, message } of warnings) {
    const subject = object && describeObject({ ...object, namespace: object.namespace ?? undefined });
    const place = file && `(${placeOf({ file, line: line ?? undefined })})`;
    remark(`warning: ${subject ? `${[subject, place].filter(Boolean).join(' ')}: ` : ''}${oneLine(message)}`);
  }

  const { supported, unsupported, unknown, fragment } = summary;
  const whole = supported + unsupported + unknown;
  remark(
    whole > 0
      ? `${counted(whole, 'release')}: ${supported} supported, ${unsupported} unsupported, ${unknown} unknown`
      : 'No releases found',
  );
  const needing = releases.filter(({ notes }) => notes.some(({ code }) => code === 'needs-source-controller')).length;
  if (needing > 0) remark(`Keep source-controller for ${needing} of them`);
  const others = skipped.filter(isOrdinary).length;
  const unlisted = [
    ...(fragment > 0 ? [counted(fragment, 'kustomize fragment')] : []),
    ...(others > 0 ? [`${counted(others, 'document')} with no resource in the clear`] : []),
  ];
  if (!wide && unlisted.length > 0) remark(`-o wide also lists ${unlisted.join(' and ')}`);
  if (fragment > 0)
    remark('To judge releases with their patches, pipe kustomize build or flux build into helmq scan -');
}

function detailOf({ refusals, takeover, notes }: ScannedRelease): string {
  const details = [
    ...refusals.map(({ field, message }) => (field ? `${field}: ${message}` : message)),
    ...(takeover ? [takeover.message] : []),
    ...notes.map(({ message }) => message),
  ];
  return [...new Set(details)].join('; ');
}
