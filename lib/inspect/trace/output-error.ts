import { messageOf } from '../../failures/failure.ts';
import { type Json, sameJson } from '../../util/json.ts';
import { parseYamlDocuments } from '../../yaml/yaml.ts';
import type { ValuePath } from '../explanation.ts';
import { templateFiles } from '../values/chart-tree.ts';
import { nameOf } from '../../values/path-name.ts';
import { leavesOf, type Node, typeNamed, uniqueByPath } from '../values/paths.ts';
import { actionsIn, routesIn } from './actions.ts';
import { unquoted, wrongType } from './advice.ts';
import { type Evidence, type Lead, maxTrials, objectsIn } from './evidence.ts';
import { ofType } from './fields.ts';
import { lineOfField, writersOf } from './outline.ts';

/** Follows a template whose output Helm could not read to the value without which it can. */
export async function traceOutputError(evidence: Evidence, cause: string): Promise<Lead | undefined> {
  const [, file, reason = ''] = /^YAML parse error on (\S+): (.*)/s.exec(cause) ?? [];
  if (!file) return cause.includes('is not a list: no Items field') ? nestedList(evidence) : undefined;
  const map = await evidence.values();
  const actions = actionsIn(evidence.textOf(file));
  const inScope = (path: ValuePath): ValuePath => path.slice(path[0] === 'global' ? 0 : evidence.scopeOf(file).length);
  const named = await Promise.all(actions.flatMap(routesIn).map((route) => evidence.follow(file, route)));

  const [, got, field = '', type = ''] =
    /cannot unmarshal (\w+) into Go struct field \w*\.(\S+) of type (\S+)/.exec(reason) ?? [];
  const wanted = typeNamed(type);
  if (got && wanted) {
    const key = field.split('.').at(-1) ?? '';
    const alike = map.nodes().filter(({ path }) => String(path.at(-1)).toLowerCase().endsWith(key));
    const suspects = ofType(uniqueByPath([...alike, ...named.flat()]), typeNamed(got), wanted);
    const path = await firstThatMends(evidence, cause, suspects, wanted === 'a string' ? 'x' : { x: 'x' });
    const line = lineOfField(evidence.textOf(file), {}, field.split('.'), path && inScope(path))?.line;
    return { file, line, ...(path && { values: [path], hint: wrongType(map, path, wanted) }) };
  }

  const given = map.nodes().filter(({ path }) => map.isGiven(path));
  const suspects = uniqueByPath([...named.flat().flatMap(({ value, path }) => leavesOf(value, path)), ...given]);
  const path = await firstThatMends(evidence, cause, suspects.filter(needsQuotes), 'x');
  if (!path) return { file };
  const lines = writersOf(
    actions.filter(({ text }) => !/\b(quote|squote|toYaml|toJson|b64enc)\b/.test(text)),
    inScope(path),
  );
  const isMultiline = (map.at(path) as string).includes('\n');
  const hint = isMultiline
    ? `${nameOf(map.home(path))} has several lines, which break the YAML around them`
    : lines.length > 0 && !/["']\{\{/.test(evidence.textOf(file).split('\n')[(lines[0] ?? 0) - 1] ?? '')
      ? unquoted(map, path)
      : `${nameOf(map.home(path))} has characters that break the YAML around it`;
  return { file, line: lines.length === 1 ? lines[0] : undefined, values: [path], hint };
}

function needsQuotes({ value }: Node): boolean {
  if (typeof value !== 'string' || value === '') return false;
  try {
    return /["\\]/.test(value) || !sameJson(parseYamlDocuments(`key: ${value}`), [{ key: value }]);
  } catch {
    return true;
  }
}

/** Another error at the same place is no mending: a shorter value only moves the line that Helm names. */
async function firstThatMends(
  evidence: Evidence,
  cause: string,
  suspects: Node[],
  harmless: Json,
): Promise<ValuePath | undefined> {
  const [place = ''] = cause.split(': ');
  for (const { path } of suspects.slice(0, maxTrials)) {
    const changes = await evidence.withValue((await evidence.values()).home(path), harmless);
    const outcome = await evidence.inspection.render(changes).then(() => '', messageOf);
    if (outcome === '' || (outcome.startsWith('YAML parse error') && !outcome.startsWith(`${place}: `))) return path;
  }
  return undefined;
}

/** Helm's error names no file, but helmq's own reader does. */
async function nestedList(evidence: Evidence): Promise<Lead | undefined> {
  const error = await evidence.inspection
    .renderAlone()
    .then(objectsIn)
    .then(() => '', messageOf);
  const file = templateFiles(evidence.parts).find((name) => error.startsWith(`${name}: `));
  return file ? { file, line: lineOfField(evidence.textOf(file), {}, ['items', 'items'])?.line } : undefined;
}
