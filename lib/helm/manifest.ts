import { messageOf, ReleaseError } from '../failures/failure.ts';
import { fromJson, isJsonObject, type Json, type JsonObject } from '../util/json.ts';
import type { KubeObject, ObjectMeta } from '../release/object.ts';
import { jsonValueLength } from '../yaml/json-prefix.ts';
import { formatYaml, parseYamlDocument, splitYamlDocuments } from '../yaml/yaml.ts';

export interface ManifestObject {
  object: KubeObject;
  /** The template it came from. */
  source?: string;
  /** The annotations of the list that held it, if that had any. */
  listAnnotations?: ObjectMeta['annotations'];
}

/** The objects of a manifest as Helm's Kubernetes client reads them, with lists flattened. */
export function parseManifest(text: string): ManifestObject[] {
  const { values, rest } = leadingJson(text);
  const fromYaml = naming('the manifest', () => splitYamlDocuments(rest)).flatMap((document) => {
    const source = /^\s*(?:#.*\n\s*)*?# Source: (.+)/.exec(document.text)?.[1];
    // Lines count from the one after the separator and the comment, as they do in the rendered template.
    const objects = naming(source ?? `the manifest's document at line ${document.line}`, () =>
      objectsIn(parseYamlDocument({ ...document, line: source ? -1 : document.line })),
    );
    return objects.map((entry) => (source ? { ...entry, source } : entry));
  });
  return [...naming('the manifest', () => values.flatMap(objectsIn)), ...fromYaml];
}

export function formatManifest(objects: ManifestObject[]): string {
  return objects
    .map(({ object, source }) => {
      const comment = source ? `# Source: ${source.replace(/[\p{Cc}\u2028\u2029]/gu, ' ')}\n` : '';
      return `---\n${comment}${formatObject(object)}`;
    })
    .join('');
}

export function formatObject(object: KubeObject): string {
  const { name, ...unnamed } = object.metadata;
  return formatYaml({ ...object, metadata: name ? object.metadata : unnamed });
}

function naming<T>(source: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new ReleaseError('Permanent', `${source}: ${messageOf(error)}`);
  }
}

/** A manifest may open with JSON objects that no separator parts. */
function leadingJson(text: string): { values: Json[]; rest: string } {
  const values: Json[] = [];
  let rest = text;
  while (/^\s*\{/.test(rest)) {
    const length = jsonValueLength(rest);
    if (length === undefined) break;
    values.push(fromJson(rest.slice(0, length)) as Json);
    rest = rest.slice(length);
  }
  return { values, rest };
}

/** Kubernetes takes any document with `items` for a list, whatever its kind. */
function objectsIn(document: Json): ManifestObject[] {
  if (document === null) return [];
  const object = toObject(document);
  const { apiVersion, kind, items, metadata } = object;
  if (items === undefined) return [{ object }];
  if (items !== null && !Array.isArray(items)) throw new Error(`the items of a ${kind} must be a list`);
  return (items ?? []).map((item) => {
    if (!isJsonObject(item)) throw new Error(`an item of a ${kind} is no Kubernetes object`);
    if (Array.isArray(item.items))
      throw new Error(`a ${kind} holds another list, and Helm cannot install nested lists`);
    const typed = item.kind || item.apiVersion ? item : { ...item, apiVersion, kind: kind.replace(/List$/, '') };
    return { object: toObject(typed), ...(metadata.annotations && { listAnnotations: metadata.annotations }) };
  });
}

function toObject(value: Json): KubeObject {
  if (!isJsonObject(value)) throw new Error('the document is no Kubernetes object');
  const missing = ['apiVersion', 'kind'].filter((field) => typeof value[field] !== 'string' || !value[field]);
  if (missing.length > 0) throw new Error(missing.map((field) => `${field} not set`).join(', '));
  const metadata = value.metadata ?? {};
  if (!isJsonObject(metadata)) throw new Error('metadata must be a map');
  const name = metadata.name ?? '';
  if (typeof name !== 'string') throw new Error('metadata.name must be a string');
  const object: JsonObject = { ...value, metadata: { ...metadata, name } };
  return object as KubeObject;
}
