import { fromJson, type Json, toJson } from '../../util/json.ts';
import type { ChartFile } from '../chart/archive.ts';
import { permanent, within } from '../errors.ts';
import { bundle, type Load } from './bundle.ts';
import { builtInDraft, referenceKeywords } from './drafts.ts';
import { ownFile } from './own-files.ts';

export type FetchSchema = (url: URL) => Promise<Json>;

const maxDocuments = 200;
const maxDepth = 500;

// Helm rewrites some spellings of a URL, such as `file:/x`. Under an id like that, even `#/a` makes it load the URL.
const plainId = /^(https?:\/\/[\w.-]+(\/[\w.-]+)*\/?|[\w.-]*)(#.*)?$/s;

function checkDepth(value: unknown, depth = 0): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > maxDepth) throw permanent(`it is nested more than ${maxDepth} deep`);
  for (const item of Object.values(value)) checkDepth(item, depth + 1);
}

/** Whether Helm loads nothing for this schema. It looks at plain data too, since a reference can point into that. */
function isClosed(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return Object.entries(value).every(([key, item]) => {
    if (typeof item !== 'string') return isClosed(item);
    if (referenceKeywords.includes(key)) return item.startsWith('#');
    if (key === '$schema') return builtInDraft(item) !== undefined;
    return (key !== '$id' && key !== 'id') || plainId.test(item);
  });
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // Helm says what is wrong with it, if it comes to use it.
    return undefined;
  }
}

function readSchema({ path, data }: ChartFile): Json {
  const text = new TextDecoder().decode(data);
  const schema = parse(text);
  if (schema === undefined) throw permanent(`it refers to ${JSON.stringify(path)}, which is not JSON`);
  checkDepth(schema);
  return fromJson(text) as Json;
}

/** Makes the schemas of one chart self-contained, because Helm would read any file or URL that they name. */
export function guardSchemas(
  fetch: FetchSchema,
  folderName?: string,
): (file: ChartFile, files: ChartFile[]) => Promise<ChartFile> {
  const fetched = new Map<string, Json>();
  const fetchOnce: FetchSchema = async (url) => {
    if (!fetched.has(url.href)) {
      if (fetched.size >= maxDocuments) throw permanent(`it refers to more than ${maxDocuments} documents`);
      const document = await fetch(url);
      checkDepth(document);
      fetched.set(url.href, document);
    }
    return structuredClone(fetched.get(url.href) ?? null);
  };
  const guard = async (file: ChartFile, files: ChartFile[]): Promise<ChartFile> => {
    const text = new TextDecoder().decode(file.data);
    const schema = parse(text);
    checkDepth(schema);
    if (isClosed(schema)) return file;
    const load: Load = async (url) => {
      if (url.protocol === 'https:') return fetchOnce(url);
      const found = url.protocol === 'file:' ? ownFile(url, file, files, folderName) : undefined;
      return found && readSchema(found);
    };
    return { ...file, data: Buffer.from(toJson(await bundle(fromJson(text) as Json, load))) };
  };
  return (file, files) => guard(file, files).catch(within(file.path));
}
