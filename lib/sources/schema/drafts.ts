import { isJsonObject, type Json, type JsonObject } from '../../util/json.ts';

export interface Draft {
  url: string;
  idKeyword: string;
  /** Before 2019, whatever stands beside `$ref` is ignored. */
  refHidesId: boolean;
}

export const latestDraft: Draft = {
  url: 'https://json-schema.org/draft/2020-12/schema',
  idKeyword: '$id',
  refHidesId: false,
};

const drafts = new Map<string, Draft>([
  ['schema', latestDraft],
  ['draft/2020-12/schema', latestDraft],
  ['draft/2019-09/schema', { ...latestDraft, url: 'https://json-schema.org/draft/2019-09/schema' }],
  ['draft-07/schema', { url: 'http://json-schema.org/draft-07/schema', idKeyword: '$id', refHidesId: true }],
  ['draft-06/schema', { url: 'http://json-schema.org/draft-06/schema', idKeyword: '$id', refHidesId: true }],
  ['draft-04/schema', { url: 'http://json-schema.org/draft-04/schema', idKeyword: 'id', refHidesId: true }],
]);

/** One of the metaschemas that are built into Helm. */
export function builtInDraft(url: string): Draft | undefined {
  return drafts.get(/^(?:https?:\/\/)?json-schema\.org\/([^#]*)#?$/.exec(url)?.[1] ?? '');
}

export const referenceKeywords = ['$ref', '$dynamicRef', '$recursiveRef'];
export const definitionKeywords = ['definitions', '$defs'];

const mapKeywords = [...definitionKeywords, 'properties', 'patternProperties', 'dependencies', 'dependentSchemas'];
const schemaKeywords = [
  ...['allOf', 'anyOf', 'oneOf', 'not', 'if', 'then', 'else', 'contentSchema'],
  ...['items', 'prefixItems', 'additionalItems', 'unevaluatedItems', 'contains'],
  ...['additionalProperties', 'unevaluatedProperties', 'propertyNames'],
];

/** The schemas directly inside a schema, by the keywords of every draft. Other keywords hold plain data. */
export function subschemasOf(schema: JsonObject): JsonObject[] {
  return Object.entries(schema)
    .flatMap(([keyword, value]): (Json | undefined)[] => {
      if (mapKeywords.includes(keyword)) return isJsonObject(value) ? Object.values(value) : [];
      if (!schemaKeywords.includes(keyword)) return [];
      return Array.isArray(value) ? value : [value];
    })
    .filter(isJsonObject);
}
