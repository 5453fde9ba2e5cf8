import { posix } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { messageOf, ReleaseError } from '../../failures/failure.ts';
import type { Settings } from '../../settings/settings.ts';
import { permanent, type SizeLimit, sizeLimit, within } from '../errors.ts';
import { readTar, type TarEntry, writeTar } from './tar.ts';

export interface ChartFile {
  /** From the chart's root. */
  path: string;
  data: Buffer;
  /** What the file holds, when it is a packaged subchart. */
  subchart?: ChartFile[];
}

export interface ChartContent {
  files: ChartFile[];
  /** The original bytes, where Helm would read just these files from them. */
  archive?: Buffer;
  /** Reads `valuesFiles`, where they lie outside the chart. */
  readFile?: (path: string) => Promise<Buffer | undefined>;
}

const maxNesting = 32;

/** A path from the root of the chart or subchart folder that it lies in. Helm skips subcharts named `_…` and `.…`. */
export function ownPath(path: string): string {
  return path.replace(/^(charts\/[^_./][^/]*\/)+/, '');
}

/** Counts what one chart unpacks to, with all its subcharts. */
export class Allowance {
  readonly archive: SizeLimit;
  readonly #unpacked: SizeLimit;
  #used = 0;

  constructor(settings: Settings) {
    this.archive = sizeLimit(settings, 'maxArchiveMib');
    this.#unpacked = sizeLimit(settings, 'maxUnpackedMib');
  }

  get left(): number {
    return this.#unpacked.bytes - this.#used;
  }

  spend(bytes: number): void {
    this.#used += bytes;
    if (this.left < 0) throw this.#unpacked.exceededBy('the unpacked chart');
  }
}

export async function entriesOf(archive: Buffer, allowance: Allowance): Promise<TarEntry[]> {
  if (archive[0] !== 0x1f || archive[1] !== 0x8b) throw permanent('the chart is not a gzipped tar archive');
  try {
    const tar = await promisify(gunzip)(archive, { maxOutputLength: allowance.left || 1, chunkSize: 64 * 1024 });
    allowance.spend(tar.length);
    const entries: TarEntry[] = [];
    for (const entry of readTar(tar)) if (entries.push(entry) % 2000 === 0) await setImmediate();
    return entries;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') allowance.spend(Infinity);
    throw error instanceof ReleaseError ? error : permanent(`the chart archive is corrupt: ${messageOf(error)}`);
  }
}

const leaves = (path: string): boolean => /^(\/|\.\.(\/|$)|[a-zA-Z]:\/)/.test(path);

/** An entry's path without the top folder, which Helm drops whatever its name. */
function pathInChart(name: string): string {
  const [top = '', ...rest] = name.split(name.includes('\\') ? '\\' : '/');
  const path = posix.normalize(rest.join('/')).replace(/(?<=.)\/$/, '');
  if (top === '' || top === '..' || path === '.' || leaves(path)) {
    throw permanent(`the archive's entry ${JSON.stringify(name)} lies outside the chart's folder`);
  }
  return path;
}

function fileOf({ name, data, link }: TarEntry): ChartFile {
  const path = pathInChart(name);
  if (link) {
    const target = link.hard ? posix.normalize(link.target) : posix.join(posix.dirname(path), link.target);
    if (link.target.startsWith('/') || leaves(target)) {
      const names = `${JSON.stringify(name)} to ${JSON.stringify(link.target)}`;
      throw permanent(`the archive's link from ${names} points outside the chart's folder`);
    }
  }
  return { path, data };
}

/** Checks the packaged subcharts among a chart's files, and fills in what they hold. */
export async function openSubcharts(files: ChartFile[], allowance: Allowance, depth = 0): Promise<ChartFile[]> {
  if (depth > maxNesting) throw permanent(`subcharts are nested more than ${maxNesting} deep`);
  const opened: ChartFile[] = [];
  for (const file of files) {
    if (!/^charts\/[^_./][^/]*\.tgz$/.test(ownPath(file.path))) {
      opened.push(file);
      continue;
    }
    const content = await unpack(file.data, allowance, { depth: depth + 1 }).catch(within(file.path));
    opened.push(await subchartFile(file.path, content));
  }
  return opened;
}

export async function subchartFile(path: string, { files, archive }: ChartContent): Promise<ChartFile> {
  return { path, data: archive ?? (await pack(files)), subchart: files };
}

interface UnpackOptions {
  /** Also take a tarball of a chart folder's contents, which has no top folder. */
  allowBare?: boolean;
  depth?: number;
}

/** Reads a chart archive as untrusted input, in memory. */
export async function unpack(
  archive: Buffer,
  allowance: Allowance,
  options: UnpackOptions = {},
): Promise<ChartContent> {
  if (archive.length > allowance.archive.bytes) throw allowance.archive.exceededBy('the chart archive');
  const entries = await entriesOf(archive, allowance);
  const isBare = options.allowBare && entries.some(({ name }) => name === 'Chart.yaml');
  const listed = entries.map((entry) => fileOf(isBare ? { ...entry, name: `chart/${entry.name}` } : entry));
  if (!listed.some(({ path }) => path === 'Chart.yaml'))
    throw permanent('the chart archive has no Chart.yaml in its top folder');
  const files = await openSubcharts(listed, allowance, options.depth);
  const isPlain =
    !isBare &&
    entries.every(({ ambiguous }) => !ambiguous) &&
    files.every(({ data }, index) => data === listed[index]?.data);
  return { files, archive: isPlain ? archive : undefined };
}

export async function pack(files: ChartFile[]): Promise<Buffer> {
  // Helm would split such a name elsewhere, and so read a file other than the one that was checked.
  const odd = files.find(({ path }) => /[\\\0]/.test(path));
  if (odd) throw permanent(`the file name ${JSON.stringify(odd.path)} cannot be packaged`);
  return promisify(gzip)(writeTar(files.map(({ path, data }) => ({ name: `chart/${path}`, data }))), { level: 1 });
}

/** `files` are those of the same archive. */
type Edit = (file: ChartFile, files: ChartFile[]) => Promise<ChartFile | undefined> | ChartFile | undefined;

/** Edits or drops files, in packaged subcharts too. Gives back the same array when nothing changed. */
export async function editFiles(files: ChartFile[], edit: Edit): Promise<ChartFile[]> {
  const edited: (ChartFile | undefined)[] = [];
  for (const file of files) {
    if (!file.subchart) {
      edited.push(await edit(file, files));
      continue;
    }
    const inner = await editFiles(file.subchart, edit).catch(within(file.path));
    edited.push(inner === file.subchart ? file : await subchartFile(file.path, { files: inner }));
  }
  return edited.every((file, index) => file === files[index]) ? files : edited.filter((file) => file !== undefined);
}

export function fileAt(files: ChartFile[], path: string): Buffer | undefined {
  return files.findLast((file) => file.path === path)?.data;
}
