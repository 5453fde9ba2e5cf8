// Which of a release's inputs have changed since they were last acted on, and who wrote each.
import { lastWriterOf } from '../kube/field-managers.ts';
import { contentDigest } from '../release/digests.ts';
import { describeObject, type KubeObject, refOf } from '../release/object.ts';
import type { ReleaseSpec } from '../release/spec.ts';
import type { InputPrint, Trigger } from '../release/triggers.ts';
import { formatPointer, parsePointer } from '../util/json-diff.ts';
import { digestOf, isJsonObject, type Json } from '../util/json.ts';
import { nameOf } from '../values/path-name.ts';

/** A resource, its spec as helmq reads it, and the other objects that went into that. */
export interface ReadInputs {
  resource: KubeObject;
  spec: ReleaseSpec;
  objects: KubeObject[];
}

// A record carries the print, so a large spec is printed less deep.
const maxFields = 100;
const maxDepth = 5;
const fieldsKept = 20;
const fieldsNamed = 4;

export function printOf({ resource, spec, objects }: ReadInputs): InputPrint {
  const fields: Record<string, string> = {};
  let level: [path: string[], value: Json | undefined][] = [[['spec'], resource.spec]];
  let depth = 1;
  for (; depth < maxDepth; depth++) {
    level = level.flatMap(([path, value]) =>
      Object.entries(isJsonObject(value) ? value : {}).map(([key, child]): (typeof level)[0] => [
        [...path, key],
        child,
      ]),
    );
    if (depth > 1 && Object.keys(fields).length + level.length > maxFields) break;
    for (const [path, value] of level) fields[formatPointer(path)] = digestOf([resource.metadata.uid, value], 8);
  }
  // A version and not a digest, which could confirm a guessed secret. A generation passes over writes of status.
  const versions = objects.map(
    (object) =>
      [describeObject(refOf(object)), String(object.metadata.generation ?? object.metadata.resourceVersion)] as const,
  );
  return { fields, depth, objects: Object.fromEntries(versions), values: contentDigest(resource.metadata, spec, '') };
}

/** Without an earlier print, only a resource that has no release yet is known to be the change. */
export function changesSince(
  last: InputPrint | undefined,
  print: InputPrint,
  read: ReadInputs,
  isNew: boolean,
): Trigger[] {
  if (!last) return isNew ? [written('created', 'the resource was created', writerOf(read.resource, [['spec']]))] : [];
  const hasNewValues = last.values !== print.values;
  const changes = [...fieldChanges(last, print, read.resource), ...objectChanges(last, print, read, hasNewValues)];
  const isConfigured = hasNewValues && changes.length === 0 && read.spec.configured;
  return isConfigured ? [{ type: 'input', text: "the values in helmq's own configuration changed" }] : changes;
}

function fieldChanges(last: InputPrint, print: InputPrint, resource: KubeObject): Trigger[] {
  const depth = Math.min(last.depth, print.depth);
  const changed = Object.keys({ ...last.fields, ...print.fields }).filter(
    (pointer) => last.fields[pointer] !== print.fields[pointer] && parsePointer(pointer).length <= depth,
  );
  const deepest = changed
    .filter((pointer) => !changed.some((other) => other.startsWith(`${pointer}/`)))
    .map(parsePointer);
  return [...Map.groupBy(deepest, (path) => writerOf(resource, [path]))].map(([manager, paths]) => {
    const fields = paths.slice(0, fieldsKept).map(nameOf);
    const more = paths.length > fieldsNamed ? ` and ${paths.length - fieldsNamed} more` : '';
    return { ...written('resource', `${fields.slice(0, fieldsNamed).join(', ')}${more} changed`, manager), fields };
  });
}

function objectChanges(
  last: InputPrint,
  print: InputPrint,
  { spec, objects }: ReadInputs,
  hasNewValues: boolean,
): Trigger[] {
  const changed = objects.flatMap((object): Trigger[] => {
    const name = describeObject(refOf(object));
    if (last.objects[name] === print.objects[name]) return [];
    // A Secret's version also moves with its labels, and with keys that hold no values.
    if (!object.spec && !hasNewValues) return [];
    const keys = Object.keys(isJsonObject(object.data) ? object.data : {});
    const used = keys.filter((key) => spec.values.some(({ origin }) => origin === `${name} key ${key}`));
    const paths = used.length > 0 ? used.map((key) => ['data', key]) : [[object.spec ? 'spec' : 'data']];
    const text = `${name} ${name in last.objects ? 'changed' : 'was added'}`;
    return [{ ...written('input', text, writerOf(object, paths)), object: name }];
  });
  const dropped = Object.keys(last.objects).filter((name) => hasNewValues && !(name in print.objects));
  return [...changed, ...dropped.map((object): Trigger => ({ type: 'input', text: `${object} was dropped`, object }))];
}

function written(type: Trigger['type'], text: string, manager: string | undefined): Trigger {
  return { type, text: manager ? `${text}, by ${manager}` : text, manager };
}

/** Those who have written only an object's metadata or status are no candidates. */
function writerOf({ metadata }: KubeObject, paths: string[][]): string | undefined {
  const entries = (metadata.managedFields ?? []).filter(({ fieldsV1 = {} }) => `f:${paths[0]?.[0]}` in fieldsV1);
  return lastWriterOf(entries, paths);
}
