// Tells the fields that differ from run to run, such as a generated password, from those that helmq got wrong.
import { changedPaths, formatPointer } from '../../../lib/util/json-diff.ts';
import { isJsonObject, sameJson, toJson, valueAt } from '../../../lib/util/json.ts';
import type { Obj } from '../cluster.ts';
import { differences, type Snapshot } from './snapshot.ts';

/** What Helm's two runs and helmq's run have. */
export type Trio<T> = [first: T, second: T, helmq: T];

/** A field on which Helm's two runs disagree. */
export interface RandomField {
  step: string;
  place: string;
  values: Trio<unknown>;
}

/** Compares one step. helmq must have a value for a random field too, and `brokenTies` judges which. */
export function compareSnapshots(step: string, snapshots: Trio<Snapshot>) {
  const [first, second, helmq] = withLines(withRandomNamesPaired(snapshots)) as Trio<Snapshot>;
  const valuesAt = (path: string[]) => [first, second, helmq].map((root) => valueAt(root, path)) as Trio<unknown>;
  const randomPaths = changedPaths(first, second);
  const isExcused = (path: string[]) =>
    randomPaths.some((random) => random.every((key, index) => key === path[index]) && isAlike(valuesAt(random)));
  const faults = changedPaths(first, helmq)
    .filter((path) => !isExcused(path))
    .map((path) => {
      const [key, field] = path;
      if (field === undefined) return `${key}: ${key in first ? 'Helm has it, helmq not' : 'helmq has it, Helm not'}`;
      if (field !== 'createdAt') return differences(first, helmq, [path])[0];
      return `${key}: created at ${first[key].createdAt} under Helm, at ${helmq[key].createdAt} under helmq`;
    });
  const random = randomPaths.map((path): RandomField => {
    const place = `${path[0]} ${formatPointer(path.slice(1))}`;
    return { step, place, values: valuesAt(path) };
  });
  return { faults, random };
}

const isScalar = (value: unknown) => ['string', 'number'].includes(typeof value) && value !== '';

/** Only a single string or number may be anything. A list, a map or an absence must be what one of Helm's runs has. */
function isAlike([first, second, helmq]: Trio<unknown>) {
  if (sameJson(helmq, first) || sameJson(helmq, second)) return true;
  return [first, second, helmq].every(isScalar) && typeof helmq === typeof first;
}

/**
 * A random value that both of Helm's runs repeat, in a later step or in another place, must repeat under helmq. One that
 * both make anew at the next step must be new under helmq.
 */
export function brokenTies(fields: RandomField[]): { step: string; fault: string }[] {
  const scalars = fields.filter(({ values }) => values.every(isScalar));
  const lost = [...Map.groupBy(scalars, ({ values }) => toJson(values.slice(0, 2))).values()].flatMap((tied) =>
    tied.flatMap((field) => {
      const earlier = tied.find(({ place }) => place === field.place)!;
      const origin = earlier === field ? tied[0] : earlier;
      if (field.values[2] === origin.values[2]) return [];
      const tie = origin.place === field.place ? 'keeps the value' : `repeats the value of ${origin.place}`;
      return [{ step: field.step, fault: `${field.place}: Helm ${tie} from the ${origin.step}, helmq has another` }];
    }),
  );
  const stale = [...Map.groupBy(scalars, ({ place }) => place).values()].flatMap((history) =>
    history.slice(1).flatMap(({ step, place, values }, index) => {
      const [first, second, helmq] = values.map((value, run) => value !== history[index].values[run]);
      return first && second && !helmq
        ? [{ step, fault: `${place}: Helm makes a new value, helmq keeps the old` }]
        : [];
    }),
  );
  return [...lost, ...stale];
}

/** Objects that Helm's runs name differently are paired by kind and order, as `Pod with a random name 1`. */
function withRandomNamesPaired(snapshots: Trio<Snapshot>) {
  const [first, second] = snapshots;
  const kindOf = (key: string) => /^.*?\b[A-Z]\w*(?= )/.exec(key)?.[0];
  const onlyIn = (own: Snapshot, other: Snapshot) => Object.keys(own).filter((key) => !(key in other));
  const kinds = new Set(onlyIn(first, second).map(kindOf)).intersection(new Set(onlyIn(second, first).map(kindOf)));
  return snapshots.map((snapshot) => {
    const counts = new Map<string, number>();
    const entries = Object.entries(snapshot).map(([key, object]) => {
      const kind = kindOf(key);
      if (!kind || !kinds.has(kind) || (key in first && key in second)) return [key, object];
      counts.set(kind, (counts.get(kind) ?? 0) + 1);
      return [`${kind} with a random name ${counts.get(kind)}`, object];
    });
    return Object.fromEntries(entries);
  });
}

/** Turns each text on which the runs disagree into a list of lines, so that a random line masks no other. */
function withLines(values: Obj[]): Obj[] {
  const [first] = values;
  if (values.every((value) => value === first)) return values;
  if (values.every((value) => typeof value === 'string')) {
    const lines = values.map(linesOf);
    return lines.some(({ length }) => length > 1) ? lines : values;
  }
  if (!values.every(isJsonObject) && !values.every(Array.isArray)) return values;
  const copies = values.map((value) => (Array.isArray(value) ? [...value] : { ...value }));
  for (const key of Object.keys(first).filter((key) => values.every((value) => Object.hasOwn(value, key))))
    withLines(values.map((value) => value[key])).forEach((item, run) => (copies[run][key] = item));
  return copies;
}

/** A file in a Secret is decoded first. A key or a certificate counts as one line, since its length is random too. */
function linesOf(text: string): string[] {
  const decoded = /^[\w+/]+=*$/.test(text) ? Buffer.from(text, 'base64').toString() : '';
  const isFile = decoded.length > 20 && decoded.includes('\n') && !/[\uFFFD\p{Cc}]/u.test(decoded.replace(/\s/g, ''));
  return (isFile ? decoded : text).match(/.*-----BEGIN [^]*?-----END .*\n?|[^\n]+\n?|\n/g) ?? [];
}
