import { unescape } from 'node:querystring';
import { setImmediate } from 'node:timers/promises';
import { isJsonObject, type Json, type JsonObject, toJson, valueAt } from '../../util/json.ts';
import { maxFileBytes } from '../chart/loadable.ts';
import { permanent } from '../errors.ts';
import { shown } from '../http/url.ts';
import {
  builtInDraft,
  definitionKeywords,
  type Draft,
  latestDraft,
  referenceKeywords,
  subschemasOf,
} from './drafts.ts';

/** Resolves to `undefined` for a URL that a schema may not refer to. */
export type Load = (url: URL) => Promise<Json | undefined>;

interface Scope {
  base: string;
  draft: Draft;
}

const rootUrl = 'file:///values.schema.json';
const namingKeywords = ['$schema', '$id', 'id', '$anchor', '$dynamicAnchor', '$recursiveAnchor'];

function split(reference: string, base: string): { url: string; fragment: string } {
  const [, path = '', fragment = ''] = /^([^#]*)#?(.*)$/s.exec(reference) ?? [];
  const url = path ? URL.parse(path, base)?.href : base;
  if (!url) throw permanent(`${JSON.stringify(shown(reference))} is not a valid reference`);
  return { url, fragment };
}

function named(schema: JsonObject, name: string, draft: Draft): JsonObject {
  if (draft.refHidesId && '$ref' in schema) return { $schema: latestDraft.url, $id: name, $ref: schema.$ref };
  return { ...schema, $schema: draft.url, [draft.idKeyword]: name };
}

/** The schemas that were read, by every name that they have. */
class Catalogue {
  readonly #fetch: Load;
  readonly #named = new Map<string, Json>();
  readonly #scopes = new Map<Json, Scope>();

  constructor(fetch: Load) {
    this.#fetch = fetch;
  }

  async add(url: string, document: Json): Promise<void> {
    this.#named.set(url, document);
    await this.#scan(document, { base: url, draft: latestDraft }, true);
  }

  scopeOf(schema: Json): Scope {
    return this.#scopes.get(schema) ?? { base: rootUrl, draft: latestDraft };
  }

  async find(keyword: string, reference: string, from: Scope): Promise<Json> {
    const { url, fragment } = split(reference, from.base);
    // Helm lets any value pass a URN that it does not know.
    if (url.startsWith('urn:') && !this.#named.has(url)) return true;
    const document = await this.#document(keyword, reference, url);
    const name = unescape(fragment);
    const keys = name.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
    const anchor = `${this.scopeOf(document).base}#${name}`;
    const target = keys[0] === '' ? valueAt(document, keys.slice(1)) : this.#named.get(anchor);
    if (target === undefined) throw permanent(`${keyword} to ${shown(url)}#${name} points at nothing`);
    await this.#scan(target, this.scopeOf(document));
    return target;
  }

  async #document(keyword: string, reference: string, url: string): Promise<Json> {
    if (!this.#named.has(url)) {
      const document = await this.#fetch(new URL(url));
      if (document === undefined) {
        const [written, resolved] = [shown(reference), shown(url)];
        const named = JSON.stringify(written) + (written === resolved ? '' : ` (${resolved})`);
        throw permanent(
          `${keyword} ${named} is refused: a schema may refer only to files of its own chart and to https URLs`,
        );
      }
      await this.add(url, document);
    }
    return this.#named.get(url) ?? null;
  }

  async #draft(metaschema: string): Promise<Draft> {
    const { url } = split(metaschema, rootUrl);
    return (
      builtInDraft(metaschema) ??
      builtInDraft(url) ??
      this.scopeOf(await this.#document('$schema', metaschema, url)).draft
    );
  }

  async #scan(schema: Json, outer: Scope, isRoot = false): Promise<void> {
    if (!isJsonObject(schema) || this.#scopes.has(schema)) return;
    const declared = typeof schema.$schema === 'string' ? await this.#draft(schema.$schema) : outer.draft;
    const id = declared.refHidesId && '$ref' in schema ? undefined : schema[declared.idKeyword];
    const { url: base, fragment } = split(typeof id === 'string' ? id : '', outer.base);
    const scope = isRoot || base !== outer.base ? { base, draft: declared } : outer;
    this.#scopes.set(schema, scope);
    if (!this.#named.has(base)) this.#named.set(base, schema);
    for (const anchor of [fragment, schema.$anchor, schema.$dynamicAnchor]) {
      if (anchor && typeof anchor === 'string') this.#named.set(`${base}#${anchor}`, schema);
    }
    for (const subschema of subschemasOf(schema)) await this.#scan(subschema, scope);
  }
}

/**
 * Rebuilds a schema from the parts that it uses. Each target of a reference becomes a definition, named by a URN and
 * with its own draft. No name or pointer of the original is left, so Helm has nothing to load.
 */
export async function bundle(root: Json, fetch: Load): Promise<Json> {
  const catalogue = new Catalogue(fetch);
  await catalogue.add(rootUrl, root);
  const names = new Map<Json, string>();
  const nameOf = (target: Json): string => {
    if (!names.has(target)) names.set(target, `urn:helmq:schema:${names.size}`);
    return names.get(target) ?? '';
  };

  async function rewrite(copy: JsonObject, original: JsonObject): Promise<void> {
    const scope = catalogue.scopeOf(original);
    for (const keyword of [...namingKeywords, ...definitionKeywords]) delete copy[keyword];
    for (const keyword of referenceKeywords) {
      const reference = copy[keyword];
      if (typeof reference !== 'string') continue;
      const { url, fragment } = split(reference, scope.base);
      const metaschema = builtInDraft(url);
      copy[keyword] = metaschema
        ? `${metaschema.url}#${fragment}`
        : nameOf(await catalogue.find(keyword, reference, scope));
    }
    const originals = subschemasOf({ ...original, definitions: undefined, $defs: undefined });
    for (const [index, subschema] of subschemasOf(copy).entries()) await rewrite(subschema, originals[index] ?? {});
  }

  const $ref = nameOf(root);
  const definitions: JsonObject = {};
  let size = 0;
  // The loop also reaches the names that are added while it runs.
  for (const [target, name] of names) {
    const copy = isJsonObject(target) ? structuredClone(target) : { allOf: [target] };
    if (isJsonObject(target)) await rewrite(copy, target);
    definitions[name] = named(copy, name, catalogue.scopeOf(target).draft);
    size += toJson(definitions[name]).length;
    if (size > maxFileBytes)
      throw permanent("with what it refers to, it is larger than Helm's limit of 5 MiB for a file");
    await setImmediate();
  }
  return { $ref, definitions };
}
