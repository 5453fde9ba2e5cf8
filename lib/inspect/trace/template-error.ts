import { isJsonObject } from '../../util/json.ts';
import { templateFiles } from '../values/chart-tree.ts';
import { nameOf } from '../../values/path-name.ts';
import { type Node, typeNamed, typeOf, uniqueByPath } from '../values/paths.ts';
import type { ValueMap } from '../values/value-map.ts';
import { type Action, actionsIn, each, type Meaning, meaningOf, routesIn, valuesRoute } from './actions.ts';
import { wrongType } from './advice.ts';
import type { Evidence, Lead } from './evidence.ts';

interface Frame {
  file: string;
  line: number;
  /** In bytes. */
  column: number;
  expression?: string;
}

interface Site {
  evidence: Evidence;
  map: ValueMap;
  action: Action;
  /** The template that Helm was rendering, whose values its helpers see too. */
  entry: string;
}

const framePattern = /([^\s:()"]+\/templates\/[^\s:()"]+):(\d+)(?::(\d+))?(?:\)|:?\s+executing "[^"]*" at <(.*?)>:\s)/g;

/** Follows an error in a template to the line that failed, and to the value that the line read. */
export async function traceTemplateError(evidence: Evidence, cause: string): Promise<Lead | undefined> {
  const frames = [...cause.matchAll(framePattern)].map(([, file = '', line, column, expression]): Frame => ({
    file,
    line: Number(line),
    column: Number(column),
    expression,
  }));
  const [first, last] = [frames[0], frames.at(-1)];
  if (!first || !last) return undefined;
  const [, message] = /^execution error at \(.*?\): (.*)/s.exec(cause) ?? [];
  const { file, line, action } =
    (message && checkThatSays(evidence, message, first)) || innermost(evidence, frames, last);
  // An error inside `tpl` is placed in the text that it was given, which no file holds.
  if (!action || /error calling tpl/.test(cause)) return { file, line };
  const site = { evidence, map: await evidence.values(), action, entry: first.file };
  const found = message ? await requiredValue(site) : await valueAtFault(site, last.expression ?? '', cause);
  return { file, line, ...found };
}

type Location = Pick<Frame, 'file' | 'line'> & { action?: Action };

function innermost(evidence: Evidence, frames: Frame[], { file, line }: Frame): Location {
  let argument: Meaning;
  let action: Action | undefined;
  for (const frame of frames) {
    const text = evidence.textOf(frame.file);
    const lines = text.split('\n').slice(0, frame.line);
    const before = Buffer.from(lines.pop() ?? '').subarray(0, frame.column);
    const offset = [...lines, before.toString()].join('\n').length;
    action = actionsIn(text, argument).find(({ start, end }) => start <= offset && offset < end);
    const [, passed] = /^(?:include|template) "[^"]*" (.*)/s.exec(frame.expression ?? '') ?? [];
    argument = action && passed ? meaningOf(passed, action.scope) : undefined;
  }
  return { file, line, action };
}

/** Helm places a failed `required` or `fail` in the outermost template, though it may stand in a helper. */
function checkThatSays(evidence: Evidence, message: string, frame: Frame): Location | undefined {
  const says = (action?: Action): boolean =>
    ['required', 'fail'].some((name) => action?.text.includes(`${name} ${JSON.stringify(message)}`));
  if (says(innermost(evidence, [frame], frame).action)) return undefined;
  const found = templateFiles(evidence.parts).flatMap((file) =>
    actionsIn(evidence.textOf(file))
      .filter(says)
      .map((action) => ({ file, line: action.line, action })),
  );
  return found.length === 1 ? found[0] : undefined;
}

async function valuesNamed({ evidence, action, entry }: Site): Promise<Node[]> {
  const nodes = await Promise.all(routesIn(action).map((route) => evidence.follow(entry, route)));
  return uniqueByPath(nodes.flat());
}

async function requiredValue(site: Site): Promise<Lead> {
  const { map, action } = site;
  const unset = (await valuesNamed(site)).filter(({ value }) => value === null || value === '');
  const [node] = unset;
  if (!node || !/\brequired\s/.test(action.text) || routesIn(action).length > 1) return {};
  // A common slip is the right key one level too deep or too shallow.
  const stray = map.nodes().find(({ path, value }) => {
    const [short = [], long = []] = [path, node.path].sort((a, b) => a.length - b.length);
    const isShifted = long.length === short.length + 1 && nameOf(long.slice(1)) === nameOf(short);
    return value && isShifted && map.isGiven(path);
  });
  const aside = stray ? `; ${nameOf(stray.path)} is set, which is another value` : '';
  return { values: [node.path], hint: `the chart requires ${nameOf(map.home(node.path))}: set it${aside}` };
}

async function valueAtFault(site: Site, expression: string, cause: string): Promise<Lead> {
  const { evidence, map, action, entry } = site;
  const reason = cause.slice(cause.lastIndexOf(`<${expression}>:`));
  const route = valuesRoute(meaningOf(expression, action.scope));

  const [, fault, field] = /(nil pointer evaluating interface \{\}\.|can't evaluate field )(\w+)/.exec(reason) ?? [];
  if (fault && field && route) {
    const isNil = fault.startsWith('nil');
    const depth = evidence.scopeOf(entry).length;
    const node = (await evidence.follow(entry, route)).find(
      ({ path, value }) => route[path.length - depth] === field && !isJsonObject(value) && (value === null) === isNil,
    );
    if (!node) return {};
    const name = nameOf(map.home(node.path));
    const hint = isNil
      ? `nothing sets ${name}, and the template reads .${field} from it`
      : `${name} is ${typeOf(node.value)} and must be a map: the template reads .${field} from it`;
    return { values: [node.path], hint };
  }

  if (reason.includes("range can't iterate over") && route) {
    const isScalar = ({ value }: Node): boolean => value !== null && typeof value !== 'object';
    const node = (await evidence.follow(entry, route)).find(isScalar);
    return node && /^range\s+(\$[\w$, ]*:=\s*)?\S+$/.test(action.text)
      ? { values: [node.path], hint: wrongType(map, node.path, 'a list or a map') }
      : {};
  }

  const [, expected = '', got] =
    /(?:wrong type for|invalid) value; expected ([^;\n]+)(?:; got (.+))?/.exec(reason) ?? [];
  const wanted = typeNamed(expected);
  const type = got === undefined || got.startsWith('interface') ? 'null' : typeNamed(got);
  const nodes = (await valuesNamed(site)).filter(({ value }) => typeOf(value) === type);
  const loops = routesIn(action).length === 1 && routesIn(action)[0]?.includes(each);
  // With two suspects in one action, either may be the one.
  if (!wanted || !nodes[0] || (nodes.length > 1 && !loops)) return {};
  return { values: nodes.map(({ path }) => path), hint: wrongType(map, nodes[0].path, wanted) };
}
