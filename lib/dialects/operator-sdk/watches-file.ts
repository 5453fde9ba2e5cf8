import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import { messageOf } from '../../failures/failure.ts';
import { isJsonObject, type Json, type JsonObject } from '../../util/json.ts';
import { formatLabelSelector, matchesLabels } from '../../release/selector.ts';
import { readMetadata } from '../../sources/chart/metadata.ts';
import { applySet, SetError } from '../../values/set.ts';
import { parseYamlDocuments } from '../../yaml/yaml.ts';
import { durationField, nameField, parseFields, withoutBlanks } from '../fields.ts';
import { expandOverride } from './template.ts';

// Where an operator's image keeps its watches.yaml.
const imageHome = '/opt/helm/';

/** Go takes a number or a boolean where it wants text, and null for the empty text. */
const scalar = z
  .union([z.string(), z.number(), z.bigint(), z.boolean(), z.null()], 'must be a string')
  .transform((value) => String(value ?? ''));

const selectorSchema = z
  .strictObject({
    matchLabels: z.record(z.string(), scalar),
    matchExpressions: z.array(
      z.preprocess(
        withoutBlanks,
        z.strictObject({ key: z.string(), operator: z.string(), values: z.array(scalar).optional() }),
      ),
    ),
  })
  .partial();

const entrySchema = z.strictObject({
  group: nameField,
  version: z.string().regex(/^[a-z][a-z0-9]*$/, 'must be an API version such as v1alpha1'),
  kind: z.string().regex(/^[a-z][a-z0-9]*$/i, 'must be the name of a kind'),
  chart: z.string(),
  overrideValues: z.record(z.string(), scalar).default({}),
  selector: z.preprocess(withoutBlanks, selectorSchema).optional(),
  reconcilePeriod: durationField.optional(),
  watchDependentResources: z.boolean().optional(),
  dryRunOption: z.enum(['client', 'server', 'none', 'true', 'false']).optional(),
});

/** One entry of a watches.yaml, checked. */
export interface Watch extends Omit<z.output<typeof entrySchema>, 'selector'> {
  /** An absolute path. */
  chart: string;
  chartName: string;
  /** In Kubernetes' syntax. The empty one selects all. */
  selector: string;
  /** The entry as the file has it. */
  written: JsonObject;
}

/** Fails with a message that names the file, the entry and the field. */
export function readWatches(file: string): Watch[] {
  return naming(file, () => {
    const documents = parseYamlDocuments(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)));
    if (!documents.every((document) => Array.isArray(document)))
      throw new Error('it must be a list, with group, version, kind and chart in each entry');
    const watches = documents.flat().map((entry, index) => readEntry(entry, `[${index}]`, dirname(file)));
    if (watches.length === 0) throw new Error('it lists no kind');
    const kinds = watches.map(({ kind, group }) => `${kind}.${group}`);
    const repeated = kinds.find((kind, index) => kinds.indexOf(kind) < index);
    if (repeated) throw new Error(`${repeated} is listed twice. Keep one version: the server converts the others`);
    return watches;
  });
}

/** The values that `overrideValues` stands for in an environment. */
export function overridesOf({ overrideValues }: Watch, environment: NodeJS.ProcessEnv): JsonObject {
  return Object.entries(overrideValues).reduce<JsonObject>(
    (values, [key, text]) =>
      naming(`overrideValues ${key}`, () => {
        const assignment = `${key}=${expandOverride(text, environment)}`;
        return withCommaHint(() => applySet(values, 'set-string', assignment));
      }),
    {},
  );
}

function withCommaHint(set: () => JsonObject): JsonObject {
  try {
    return set();
  } catch (error) {
    // Its message would quote a piece of the value.
    const reason = error instanceof SetError ? error.reason : messageOf(error);
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`${reason}. It is read as by Helm's --set-string, so write a comma as \\,`);
  }
}

function readEntry(entry: Json, at: string, folder: string): Watch {
  const fields = parseFields(entrySchema, withoutBlanks(entry), at);
  const isInImage = fields.chart.startsWith(imageHome) && !existsSync(fields.chart);
  const chart = resolve(folder, isInImage ? fields.chart.slice(imageHome.length) : fields.chart);
  const chartFile = join(chart, 'Chart.yaml');
  if (!existsSync(chartFile)) throw new Error(`${at}.chart: there is no Chart.yaml in ${chart}`);
  const selector = naming(`${at}.selector`, () => {
    const text = formatLabelSelector(fields.selector ?? {});
    // Throws for a key or a value that is no label's.
    matchesLabels(text, {});
    return text;
  });
  const chartName = naming(`${at}.chart`, () => readMetadata(readFileSync(chartFile)).name);
  return { ...fields, chart, chartName, selector, written: isJsonObject(entry) ? entry : {} };
}

export function naming<T>(place: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw new Error(`${place}: ${messageOf(cause)}`, { cause });
  }
}
