import { parsePointer } from '../../util/json-diff.ts';
import type { ValuePath } from '../explanation.ts';
import { nameOf } from '../../values/path-name.ts';
import { typeNamed } from '../values/paths.ts';
import type { ValueMap } from '../values/value-map.ts';
import { wrongType } from './advice.ts';
import type { Evidence, Lead } from './evidence.ts';

interface Refusal {
  path: ValuePath;
  hint?: string;
}

/** Helm lists what each chart's schema refuses under that chart's name. */
export async function traceSchemaError(evidence: Evidence, cause: string): Promise<Lead | undefined> {
  if (!cause.startsWith('values.schema.json: ')) return undefined;
  const map = await evidence.values();
  const sections = cause.split(/^(?=[\w.-]+:$)/m).flatMap((section) => {
    const named = evidence.parts.filter(({ folder }) => section.startsWith(`${folder.split('/').at(-1)}:\n`));
    const [part] = named;
    if (!part || named.length > 1) return [];
    // Indented lines are the branches of an anyOf or oneOf, of which only one need hold.
    const refusals = [...section.matchAll(/^- at '(.*?)': (.*)/gm)].flatMap(([, pointer = '', reason = '']) =>
      refusalsAt(map, pathTo(map, [...part.scope, ...parsePointer(pointer)]), reason),
    );
    return { part, refusals };
  });
  // The validator's order changes from run to run.
  const refusals = sections
    .flatMap((section) => section.refusals)
    .filter(({ path }) => path.length > 0)
    .sort((a, b) => nameOf(a.path).localeCompare(nameOf(b.path)));
  const hints = refusals.flatMap(({ hint }) => hint ?? []).slice(0, 3);
  return {
    file: sections[0] && `${sections[0].part.folder}/values.schema.json`,
    values: refusals.map(({ path }) => path),
    hint: hints.join('; ') || undefined,
  };
}

/** A pointer does not tell an index from a key. */
function pathTo(map: ValueMap, keys: string[]): ValuePath {
  return keys.reduce<ValuePath>((path, key) => [...path, Array.isArray(map.at(path)) ? Number(key) : key], []);
}

function refusalsAt(map: ValueMap, path: ValuePath, reason: string): Refusal[] {
  const named = [...reason.matchAll(/'(.*?)'/g)].map(([, key = '']) => [...path, key]);
  if (reason.startsWith('missing propert')) return named.map((key) => ({ path: key, hint: `set ${nameOf(key)}` }));
  if (reason.startsWith('additional propert')) {
    return named.map((key) => ({ path: key, hint: `the chart has no value ${nameOf(key)}` }));
  }
  const [, got, want = ''] = /^got (\w+), want (\w+)$/.exec(reason) ?? [];
  const wanted = got === 'number' && want === 'integer' ? undefined : typeNamed(want);
  return [{ path, hint: wanted && wrongType(map, path, wanted) }];
}
