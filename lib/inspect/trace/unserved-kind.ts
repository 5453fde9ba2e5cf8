import type { ValuePath } from '../explanation.ts';
import { nameOf } from '../../values/path-name.ts';
import { uniqueByPath } from '../values/paths.ts';
import { actionsIn } from './actions.ts';
import { type Evidence, type Lead, maxTrials, objectsIn, type RenderedObject } from './evidence.ts';
import { lineOfField } from './outline.ts';

/** Follows a kind that the cluster lacks to its template, and to the switch that leaves it out if there is one. */
export async function traceUnservedKind(evidence: Evidence, cause: string, hint?: string): Promise<Lead | undefined> {
  const [, kind, apiVersion] = /no matches for kind "([^"]+)" in version "([^"]+)"/.exec(cause) ?? [];
  if (!kind) return undefined;
  const { inspection } = evidence;
  const isIt = ({ object }: RenderedObject): boolean => object.kind === kind && object.apiVersion === apiVersion;
  const file = objectsIn(await inspection.renderAlone()).find(isIt)?.source;
  if (!file) return {};
  const template = evidence.textOf(file);
  const line = lineOfField(template, { kind }, ['apiVersion'])?.line;

  const conditions = actionsIn(template).flatMap(({ scope }) => scope.guards);
  const tested = await Promise.all([...new Set(conditions)].map((route) => evidence.follow(file, route)));
  // The innermost switch turns off the least.
  const switches = uniqueByPath(tested.flat())
    .filter(({ value }) => value === true)
    .reverse();
  const leavesOut = async (path: ValuePath): Promise<boolean> => {
    const release = await inspection.renderAlone(await evidence.withValue(path, false)).catch(() => undefined);
    return release !== undefined && !objectsIn(release).some((object) => isIt(object) && object.source === file);
  };
  for (const { path } of switches.slice(0, maxTrials)) {
    const home = (await evidence.values()).home(path);
    if (!(await leavesOut(home))) continue;
    const choice = `set ${nameOf(home)} to false`;
    return { file, line, values: [home], hint: hint ? `${hint}; or ${choice}` : choice };
  }
  return { file, line };
}
