import { messageOf } from '../../failures/failure.ts';
import { isJsonObject, type Json, type JsonObject, valueAt } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import { parseYamlDocument, splitYamlDocuments, type YamlDocument } from '../../yaml/yaml.ts';

export interface ResourceDocument {
  /** As the user named it, and `-` for standard input. */
  file: string;
  /** From 1. The items of a List all have the List's line. */
  line: number;
  /** As written: it may lack a namespace, and its name is empty if it has none. */
  object: KubeObject;
  /** By SOPS, so its values are not the real ones. */
  encrypted: boolean;
}

/** A file, or one document of it, that gave no resource. */
export interface Skipped {
  file: string;
  line?: number;
  /** The first two may hide a resource by mistake. The others are ordinary in a repository. */
  reason: 'unreadable' | 'invalid' | 'encrypted' | 'not-kubernetes' | 'chart-templates';
  /** Never quotes the file. */
  message: string;
}

export interface Resources {
  documents: ResourceDocument[];
  skipped: Skipped[];
}

/** The resources in one file's text. A document that cannot be read costs no other. */
export function parseResources(text: string, file: string): Resources {
  const found: Resources = { documents: [], skipped: [] };
  const invalid = (error: unknown, start?: number): void => {
    const [, line = start, message = ''] = /^(?:line (\d+): )?(.*)/s.exec(messageOf(error)) ?? [];
    found.skipped.push({ file, line: Number(line) || undefined, reason: 'invalid', message: `not YAML: ${message}` });
  };
  let parts: YamlDocument[] = [];
  try {
    parts = splitYamlDocuments(text.replace(/\r\n?/g, '\n'));
  } catch (error) {
    invalid(error);
  }
  for (const part of parts) {
    const line = firstLine(part);
    try {
      collect(parseYamlDocument(part), { file, line }, found);
    } catch (error) {
      invalid(error, line);
    }
  }
  return found;
}

export function placeOf({ file, line }: Pick<Skipped, 'file' | 'line'>): string {
  return `${file === '-' ? 'standard input' : file}${line ? `:${line}` : ''}`;
}

function firstLine({ text, line }: YamlDocument): number {
  const offset = text.split('\n').findIndex((row) => !/^\s*(#|$)/.test(row));
  return line + Math.max(offset, 0);
}

function collect(value: Json, place: { file: string; line: number }, found: Resources): void {
  if (value === null) return;
  const skip = (reason: Skipped['reason'], message: string): void =>
    void found.skipped.push({ ...place, reason, message });
  const { apiVersion, kind, metadata, items }: JsonObject = isJsonObject(value) ? value : {};
  const encrypted = valueAt(value, ['sops', 'mac']) !== undefined;
  const isTyped = typeof apiVersion === 'string' && typeof kind === 'string';
  if (encrypted && (!isTyped || kind.startsWith('ENC['))) return skip('encrypted', 'encrypted with SOPS');
  if (!isTyped || !isJsonObject(value)) {
    return kind && metadata
      ? skip('invalid', 'it has a kind and no apiVersion')
      : skip('not-kubernetes', 'it has no apiVersion and kind');
  }
  if (!/^[a-z][a-z0-9-]*$/i.test(kind)) return skip('invalid', 'its kind must be ASCII letters and digits alone');
  // Kubernetes takes any document with `items` for a list, whatever its kind.
  if (items !== undefined) {
    // The API server leaves the type out of the items of a typed list.
    const type = /.List$/.test(kind) ? { apiVersion, kind: kind.slice(0, -'List'.length) } : {};
    if (items !== null && !Array.isArray(items)) return skip('invalid', `the items of a ${kind} must be a list`);
    for (const item of items ?? []) collect(isJsonObject(item) ? { ...type, ...item } : item, place, found);
    return;
  }
  const fault = metadataFault(metadata ?? {});
  if (fault) return skip('invalid', `${kind}: ${fault}`);
  const given = Object.entries(metadata ?? {}).filter(([, field]) => field !== null && field !== '');
  const object = { ...value, apiVersion, kind, metadata: { name: '', ...Object.fromEntries(given) } };
  found.documents.push({ ...place, object, encrypted });
}

/** What the API server would refuse, and the dialects count on never seeing. */
function metadataFault(metadata: Json): string | undefined {
  if (!isJsonObject(metadata)) return 'metadata must be a map';
  const notText = ['name', 'namespace'].find((field) => typeof (metadata[field] ?? '') !== 'string');
  if (notText) return `metadata.${notText} must be a string: put it in quotes`;
  const notMap = ['labels', 'annotations'].find((field) => !isJsonObject(metadata[field] ?? {}));
  return notMap && `metadata.${notMap} must be a map`;
}
