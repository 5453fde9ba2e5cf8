import pMap from 'p-map';
import { type Json, sameJson, toJson, valueAt } from '../../util/json.ts';
import type { ValuePath } from '../explanation.ts';
import { childrenOf, leavesOf, type Node, typeOf } from '../values/paths.ts';
import type { ValueMap } from '../values/value-map.ts';
import { type Evidence, maxTrials, objectsIn, type RenderedObject } from './evidence.ts';

const probes = { text: 'helmqprobe', number: 7319 };

/**
 * The values that end up in a field of a rendered object. To look like the field only makes a value a suspect:
 * it counts once the chart, rendered again with a probe in the value's place, puts the probe in the field.
 */
export async function valuesBehind(
  evidence: Evidence,
  objects: RenderedObject[],
  rendered: RenderedObject,
  field: ValuePath,
): Promise<Node[]> {
  const isSibling = ({ source, object }: RenderedObject): boolean =>
    source === rendered.source && object.kind === rendered.object.kind;
  // The probe may rename the object.
  const position = objects.filter(isSibling).indexOf(rendered);
  const flows = async (suspect: Node): Promise<boolean> => {
    const [leaf = suspect] = leavesOf(suspect.value, suspect.path);
    const probe = typeOf(leaf.value) === 'a number' ? probes.number : probes.text;
    const release = await evidence.inspection.render(await evidence.withValue(leaf.path, probe)).catch(() => undefined);
    const object = release && objectsIn(release).filter(isSibling)[position]?.object;
    return toJson(valueAt(object, field) ?? null).includes(String(probe));
  };
  const suspects = suspectsFor(await evidence.values(), field, valueAt(rendered.object, field) ?? null);
  const confirmed: Node[] = [];
  await pMap(
    suspects,
    async (suspect) => {
      if (!confirmed.some(({ value }) => sameJson(value, valueAt(rendered.object, field))) && (await flows(suspect)))
        confirmed.push(suspect);
    },
    { concurrency: 2 },
  );
  return suspects.filter((suspect) => confirmed.includes(suspect));
}

/** Likeliest first: the whole of the field before a part, a like path, and what the user set before a default. */
function suspectsFor(map: ValueMap, field: ValuePath, content: Json): Node[] {
  const isWhole = ({ value }: Node): boolean =>
    sameJson(value, content) || spellings(value).includes(spellings(content)[0] ?? '\0');
  const isPart = ({ value }: Node): boolean =>
    typeof content === 'string' && spellings(value).some((text) => text !== '' && content.includes(text));
  const likeness = (path: ValuePath): number =>
    path
      .toReversed()
      .concat('\0')
      .findIndex((key, index) => key !== field.at(-1 - index));
  const rank = (node: Node): number =>
    (isWhole(node) ? 1000 : 0) +
    likeness(node.path) * 200 +
    (map.isGiven(node.path) ? 100 : 0) +
    Math.min(toJson(node.value).length, 99);
  return map
    .nodes()
    .filter(
      (node) =>
        node.value !== null &&
        childrenOf(node.value).length === childrenOf(content).length &&
        (isWhole(node) || isPart(node)),
    )
    .map((node) => ({ node, rank: rank(node) }))
    .sort((a, b) => b.rank - a.rank)
    .slice(0, maxTrials)
    .map(({ node }) => node);
}

/** How a template may print a scalar. Go writes a large float as 1.234567e+06. */
function spellings(value: Json): string[] {
  if (typeof value === 'object') return [];
  if (typeof value !== 'number' || Math.abs(value) < 1e6) return [String(value)];
  return [String(value), value.toExponential().replace(/\+(\d)$/, '+0$1')];
}
