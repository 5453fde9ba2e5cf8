import { promisify } from 'node:util';
import { deflateRaw } from 'node:zlib';
import { toJson } from '../util/json.ts';
import type { ChartFile, HelmRelease } from './release.ts';

interface Part {
  name: string;
  /** As the release holds it. */
  text: string;
  /** A file that Helm stores although it may be of no use to the chart. */
  mayBeStray?: boolean;
}

const maxMeasured = 50;
const maxNamed = 3;

/** Says what takes the room in a release that is too large to store, and what to do if that is a stray file. */
export async function describeBulk(release: HelmRelease): Promise<string> {
  const measured: (Part & { kib: number })[] = [];
  for (const part of partsOf(release)
    .sort((a, b) => b.text.length - a.text.length)
    .slice(0, maxMeasured)) {
    // A release is stored compressed, and then in base64.
    measured.push({ ...part, kib: Math.ceil(((await promisify(deflateRaw)(part.text)).length * 4) / 3 / 1024) });
  }
  const mostKib = Math.max(...measured.map(({ kib }) => kib));
  const largest = measured
    .filter(({ kib }) => kib >= mostKib / 10)
    .sort((a, b) => b.kib - a.kib)
    .slice(0, maxNamed);
  const list = largest.map(({ name, kib }) => `${name} (${kib} KiB)`).join(', ');
  const advice = "; Helm stores every file of a chart, so list those that it does not need in the chart's .helmignore";
  return `the most room goes to ${list}${largest.some(({ mayBeStray }) => mayBeStray) ? advice : ''}`;
}

function partsOf({ chart, config, manifest = '', hooks, info }: HelmRelease): Part[] {
  const outputs = [
    ...manifest.split(/^(?=# Source: )/m).map((text) => ({ path: /^# Source: (.*)/.exec(text)?.[1] ?? '', text })),
    ...(hooks ?? []).map(({ path, manifest: text }) => ({ path, text })),
  ];
  const files = [...(chart.files ?? []), ...(chart.templates ?? [])];
  const { schema } = chart as { schema?: string | null };
  return [
    ...Map.groupBy(files, ({ name }) => name.split('/')[0])
      .values()
      .map((group) => fileOrFolder(group)),
    renderedPart(outputs),
    { name: 'values.yaml', text: toJson(chart.values ?? {}) },
    { name: 'values.schema.json', text: schema ?? '' },
    { name: "the release's own values", text: toJson(config ?? {}) },
    { name: 'the rendered NOTES.txt', text: info.notes ?? '' },
  ];
}

/** The items of one group, if that has most of the text. */
function dominant<T>(items: T[], groupOf: (item: T) => unknown, textOf: (item: T) => string): T[] | undefined {
  const lengthOf = (group: T[]): number => group.reduce((sum, item) => sum + textOf(item).length, 0);
  const most = lengthOf(items) * 0.8;
  return [...Map.groupBy(items, groupOf).values()].find((group) => lengthOf(group) > most);
}

/** Files whose paths agree up to `depth`, under the longest path that covers most of them. */
function fileOrFolder(files: ChartFile[], depth = 1): Part {
  const path = files[0]?.name ?? '';
  const inner =
    files.length > 1 &&
    depth < path.split('/').length &&
    dominant(
      files,
      ({ name }) => name.split('/')[depth],
      ({ data }) => data ?? '',
    );
  if (inner) return fileOrFolder(inner, depth + 1);
  return {
    name: files.length > 1 ? `${files.length} files in ${path.split('/', depth).join('/')}/` : `the file ${path}`,
    text: files.map(({ name, data }) => name + data).join(''),
    mayBeStray: !/^(crds|templates)\//.test(path),
  };
}

function renderedPart(outputs: { path: string; text: string }[]): Part {
  const joined = (group: typeof outputs): string => group.map(({ text }) => text).join('');
  const one = dominant(
    outputs,
    ({ path }) => path,
    ({ text }) => text,
  );
  return one
    ? { name: `what ${one[0]?.path} renders`, text: joined(one) }
    : { name: 'the rendered objects', text: joined(outputs) };
}
