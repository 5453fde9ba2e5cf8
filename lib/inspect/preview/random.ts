// Tells what a chart makes up anew for each render from what has changed, by rendering each side twice.
import { diffArrays } from 'diff';
import { identityOf, type KubeObject, refOf } from '../../release/object.ts';
import { isJsonObject, type Json, sameJson, toJson } from '../../util/json.ts';
import type { RenderedObject } from '../trace/evidence.ts';

/** Of two renders from the same inputs. */
export type Twice<T> = [T, T];

export interface Paired {
  before?: RenderedObject;
  after?: RenderedObject;
  /** Some part of it differs in every render, and is not compared. */
  isRandom: boolean;
}

interface Options {
  /** Of objects that name none. */
  namespace: string;
  /** The old side cannot be rendered again, so whatever is random on the new side counts as the same. */
  isStored?: boolean;
}

/** One line, and what stays the same at its start and its end. */
interface Line {
  samples: Twice<string>;
  start: string;
  end: string;
  isRandom: boolean;
}

const placeholder = '(random)';

/** Pairs the objects of two sides. What is random on both is made equal, and what is random on one is named as such. */
export function withoutRandom(
  before: Twice<RenderedObject[]>,
  after: Twice<RenderedObject[]>,
  options: Options,
): Paired[] {
  const idOf = (
    { object, hook }: RenderedObject,
    name = object.metadata.name || object.metadata.generateName,
  ): string =>
    toJson([
      identityOf({ ...refOf(object), namespace: object.metadata.namespace || options.namespace, name: name ?? '' }),
      hook,
    ]);
  const idsOf = ([first, second]: Twice<RenderedObject>): string[] => {
    const name = lineOf([first.object.metadata.name, second.object.metadata.name]);
    return [idOf(first), idOf(second), ...(name.isRandom ? [idOf(first, shown(name))] : [])];
  };
  const unmatched = new Set(twinsIn(before, idOf));
  const byId = Map.groupBy(
    [...unmatched].flatMap((twins) => idsOf(twins).map((id) => ({ id, twins }))),
    ({ id }) => id,
  );
  const paired = twinsIn(after, idOf).map((next) => {
    const old = idsOf(next)
      .flatMap((id) => byId.get(id) ?? [])
      .find(({ twins }) => unmatched.has(twins))?.twins;
    if (old) unmatched.delete(old);
    return pair(old, next, options);
  });
  return [...paired, ...[...unmatched].map((old) => pair(old, undefined, options))];
}

/** An object with a random name is found again by its kind, its template and its turn. */
function twinsIn(
  [first, second]: Twice<RenderedObject[]>,
  idOf: (item: RenderedObject) => string,
): Twice<RenderedObject>[] {
  const known = new Set(first.map((item) => idOf(item)));
  const placeOf = ({ object, source }: RenderedObject): string => toJson([object.kind, source]);
  const others = Map.groupBy(second, (item) => (known.has(idOf(item)) ? idOf(item) : placeOf(item)));
  return first.map((item) => [item, others.get(idOf(item))?.shift() ?? others.get(placeOf(item))?.shift() ?? item]);
}

function pair(
  before: Twice<RenderedObject> | undefined,
  after: Twice<RenderedObject> | undefined,
  options: Options,
): Paired {
  const [old, next] = [before, after].map(
    (twins) => twins?.map(({ object }) => decoded(object)) as Twice<Json> | undefined,
  );
  const settled = old && next ? settle(old, next, options) : [old && alone(old), next && alone(next)];
  return {
    before: before && { ...before[0], object: settled[0] as KubeObject },
    after: after && { ...after[0], object: settled[1] as KubeObject },
    isRandom: Boolean(old && next) && [old, next].some((twins) => twins && !sameJson(...twins)),
  };
}

/** A Secret may hold a file in which only a password is random. Its data is never shown, so it stays decoded. */
function decoded(object: KubeObject): Json {
  if (object.kind !== 'Secret' || !isJsonObject(object.data)) return object;
  const entries = Object.entries(object.data).map(([key, text]) => {
    const bytes = typeof text === 'string' ? Buffer.from(text, 'base64') : undefined;
    return [key, bytes && bytes.toString('base64') === text ? bytes.toString('latin1') : text];
  });
  return { ...object, data: Object.fromEntries(entries) as Json };
}

const alone = (twins: Twice<Json | undefined>): Json | undefined => settle(twins, twins, {})[0];

function settle(
  before: Twice<Json | undefined>,
  after: Twice<Json | undefined>,
  options: Pick<Options, 'isStored'>,
): Twice<Json | undefined> {
  const all = [...before, ...after];
  if (sameJson(...before) && sameJson(...after)) return [before[0], after[0]];
  const children = (key: string | number): Twice<Json | undefined> => {
    const at = (twins: Twice<Json | undefined>): Twice<Json | undefined> =>
      twins.map((value) => (value as Record<string, Json>)[key]) as Twice<Json | undefined>;
    return settle(at(before), at(after), options);
  };
  if (all.every(isJsonObject)) {
    const entries = [...new Set(all.flatMap(Object.keys))].map((key) => [key, children(key)] as const);
    return [0, 1].map((side) => Object.fromEntries(entries.map(([key, both]) => [key, both[side]]))) as Twice<Json>;
  }
  const [first] = all;
  if (Array.isArray(first) && all.every((value) => Array.isArray(value) && value.length === first.length)) {
    const items = first.map((_, index) => children(index));
    return [0, 1].map((side) => items.map((both) => both[side] ?? null)) as Twice<Json>;
  }
  if (all.every((value) => typeof value === 'string'))
    return settleText(before as Twice<string>, after as Twice<string>, options);
  // A key that only one render has is random itself.
  if (before === after || sameJson(before, after))
    return before.includes(undefined) ? [undefined, undefined] : [placeholder, placeholder];
  const isScalar = (value: Json | undefined): boolean => value !== undefined && typeof value !== 'object';
  const isSame =
    before.some((old) => after.some((next) => sameJson(old, next))) || (options.isStored && all.every(isScalar));
  return isSame ? [before[0], before[0]] : [alone(before), alone(after)];
}

function settleText(
  before: Twice<string>,
  after: Twice<string>,
  { isStored }: Pick<Options, 'isStored'>,
): Twice<string> {
  const fits = (line: Line, { samples }: Line): boolean =>
    samples.some((text) => text.startsWith(line.start) && text.endsWith(line.end));
  const comparator = (a: Line, b: Line): boolean =>
    a.samples.some((text) => b.samples.includes(text)) ||
    (isStored ? a.isRandom || b.isRandom : a.isRandom && b.isRandom && (fits(a, b) || fits(b, a)));
  const parts = diffArrays(linesOf(before), linesOf(after), { comparator });
  const text = (leftOut: 'added' | 'removed'): string =>
    parts.flatMap((part) => (part[leftOut] ? [] : part.value.map(shown))).join('\n');
  return [text('added'), text('removed')];
}

function linesOf(texts: Twice<string>): Line[] {
  // The lines of a generated key vary in number, and some of a certificate's are the same by chance.
  const unwrap = (body: string): string => body.replace(/\s/g, '');
  const [first = [], second = []] = texts.map((text) =>
    text.replace(/(?<=-----\s)[\w+/=\s]{64,}(?=\s-----END)/g, unwrap).split('\n'),
  );
  return first.length === second.length
    ? first.map((line, index) => lineOf([line, second[index] ?? '']))
    : [lineOf(texts)];
}

function lineOf(samples: Twice<string>): Line {
  if (samples[0] === samples[1]) return { samples, start: samples[0], end: '', isRandom: false };
  // Two random words may start alike, so only whole words count.
  const [a = [], b = []] = samples.map((text) => text.match(/[A-Za-z0-9+/=]+|./gs) ?? []);
  const most = Math.min(a.length, b.length);
  let [start, end] = [0, 0];
  while (start < most && a[start] === b[start]) start++;
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++;
  return { samples, start: a.slice(0, start).join(''), end: a.slice(a.length - end).join(''), isRandom: true };
}

function shown({ start, end, isRandom }: Line): string {
  return isRandom ? start + placeholder + end : start;
}
