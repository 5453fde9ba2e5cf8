import { setImmediate } from 'node:timers/promises';
import { isJsonObject, type Json, valueAt } from '../../util/json.ts';
import { parseYamlDocuments } from '../../yaml/yaml.ts';
import { textOf } from '../chart/metadata.ts';
import { firstLine, mebibyte, permanent } from '../errors.ts';
import { type Outline, outlineJson, outlineYaml } from './outline.ts';

export interface IndexEntry {
  version: string;
  url?: string;
  digest?: string;
  created?: string;
}

/** The most that is parsed in one go, which blocks every other release for as long as it takes. */
const maxPieceMib = 8;

function entryOf(item: Json | undefined): IndexEntry {
  const field = (...path: (string | number)[]): string => textOf(valueAt(item, path));
  // A copy, since a slice of a string keeps all the text that it was cut from alive.
  return structuredClone({
    version: field('version'),
    url: field('urls', 0) || undefined,
    digest: field('digest') || undefined,
    created: field('created') || undefined,
  });
}

/** In nanoseconds, since `helm repo index` makes several entries in one millisecond. */
function createdAt({ created = '' }: IndexEntry): bigint {
  const fraction = /\.(\d{1,9})/.exec(created)?.[1] ?? '';
  const ms = Date.parse(created.replace(/\.\d+/, '')) || 0;
  return BigInt(ms) * 1_000_000n + BigInt(fraction.padEnd(9, '0'));
}

/** Flux's choice among builds of one version. Of those made at the same time, it takes the last that is listed. */
export function createdLast(entries: [IndexEntry, ...IndexEntry[]]): IndexEntry {
  return entries.reduce((latest, entry) => (createdAt(entry) >= createdAt(latest) ? entry : latest));
}

/** A repository's index. Only the entries of the charts that are asked for are parsed. */
export class IndexFile {
  readonly #bytes: Buffer;
  readonly #isJson: boolean;
  readonly #outline: Promise<Outline | undefined>;
  readonly #charts = new Map<string, Promise<IndexEntry[] | undefined>>();

  constructor(bytes: Buffer) {
    this.#bytes = bytes.subarray(bytes.toString('utf8', 0, 3) === '\ufeff' ? 3 : 0);
    this.#isJson = /^\s*\{/.test(this.#bytes.toString('utf8', 0, 1024));
    this.#outline = this.#isJson ? outlineJson(this.#bytes) : outlineYaml(this.#bytes);
  }

  /** Resolves to `undefined` when the index has no such chart. */
  entriesOf(chart: string): Promise<IndexEntry[] | undefined> {
    // Aliases between entries and flow style need the whole document.
    const entries = this.#charts.get(chart) ?? this.#cutOut(chart).catch(() => this.#parseWhole(chart));
    this.#charts.set(chart, entries);
    return entries;
  }

  async #cutOut(chart: string): Promise<IndexEntry[] | undefined> {
    const outline = await this.#outline;
    if (!outline) throw new Error('the index has no outline');
    const spans = outline.get(chart);
    if (!spans) return undefined;
    const entries: IndexEntry[] = [];
    for (const { start, end } of spans) {
      if (end - start > maxPieceMib * mebibyte) throw new Error('an entry is too large');
      const text = this.#bytes.toString('utf8', start, end);
      const item = this.#isJson ? (JSON.parse(text) as Json) : valueAt(parseYamlDocuments(text), [0, 0]);
      if (entries.push(entryOf(item)) % 20 === 0) await setImmediate();
    }
    return entries;
  }

  #parseWhole(chart: string): IndexEntry[] | undefined {
    if (this.#bytes.length > maxPieceMib * mebibyte) {
      throw permanent(`an index over ${maxPieceMib} MiB must be valid JSON, or YAML in block style without aliases`);
    }
    let index: Json | undefined;
    try {
      [index] = parseYamlDocuments(this.#bytes.toString());
    } catch (error) {
      throw permanent(`not a Helm repository's index: ${firstLine(error)}`);
    }
    if (!isJsonObject(index) || !index.apiVersion)
      throw permanent("not a Helm repository's index: it has no apiVersion");
    const items = valueAt(index, ['entries', chart]);
    return Array.isArray(items) ? items.map(entryOf) : undefined;
  }
}
