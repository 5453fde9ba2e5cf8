import { toJson, valueAt } from '../../util/json.ts';
import { type KubeObject, type ObjectRef, refOf } from '../../release/object.ts';
import { counted } from '../../util/text.ts';
import { learnEarlierSecrets } from '../earlier-secrets.ts';
import { nameOf } from '../../values/path-name.ts';
import { type Node, typeOf } from '../values/paths.ts';
import type { ValueMap } from '../values/value-map.ts';
import { unquoted, wrongType } from './advice.ts';
import { type Evidence, type Lead, objectsIn, type RenderedObject } from './evidence.ts';
import { type Field, fieldsAtFault } from './fields.ts';
import { valuesBehind } from './flow.ts';
import { lineOfField } from './outline.ts';

const maxFields = 3;

/** Follows an object that was refused, or did not become ready, to its template and the values in the faulty fields. */
export async function traceObject(evidence: Evidence, cause: string, ref: ObjectRef, hint?: string): Promise<Lead> {
  const { inspection } = evidence;
  const release = await inspection.render();
  const objects = objectsIn(release);
  const isIt = ({ object: { kind, metadata } }: RenderedObject): boolean =>
    kind === ref.kind &&
    (!ref.namespace || (metadata.namespace || release.namespace) === ref.namespace) &&
    (metadata.name
      ? [metadata.name, inspection.mask(metadata.name)].includes(ref.name)
      : ref.name.startsWith(metadata.generateName ?? '\0'));
  const rendered = objects.findLast(isIt);
  inspection.secrets.addObjects(objects.map(({ object }) => object));
  const file = rendered?.source;
  if (!rendered || !file) return {};

  await learnEarlierSecrets(inspection);
  const deployed = (await inspection.baseline())?.release;
  const previous = deployed && objectsIn(deployed).findLast(isIt)?.object;
  const fields = fieldsAtFault(cause, rendered.object, previous, inspection.mask).slice(0, maxFields);
  const leads: Lead[] = [];
  for (const field of fields) {
    const behind = field.fault === 'missing' ? [] : await valuesBehind(evidence, objects, rendered, field.path);
    const inScope = behind[0]?.path.slice(behind[0].path[0] === 'global' ? 0 : evidence.scopeOf(file).length);
    const site = lineOfField(evidence.textOf(file), refOf(rendered.object), field.path, inScope);
    // A key that the template itself misplaces is no fault of the value under it.
    const values = field.fault === 'unknown' && site?.isLiteral ? [] : behind;
    const advice = adviceOn(field, rendered.object, values, await evidence.values(), hint);
    leads.push({ line: site?.line, values: values.map(({ path }) => path), hint: advice });
  }
  return { file, ...leads[0], values: leads.flatMap(({ values = [] }) => values) };
}

function adviceOn(
  field: Field,
  object: KubeObject,
  values: Node[],
  map: ValueMap,
  general?: string,
): string | undefined {
  const [value] = values;
  const content = valueAt(object, field.path);
  const name = value && nameOf(value.path);
  switch (field.fault) {
    case 'type': {
      const { wanted } = field;
      if (!value || !wanted) return undefined;
      if (typeOf(value.value) !== wanted) return wrongType(map, value.path, wanted);
      return wanted === 'a string' ? unquoted(map, value.path) : `the template turns ${name} into ${typeOf(content)}`;
    }
    case 'unknown':
      return `a ${object.kind} has no field ${nameOf(field.path)}: check its spelling and indentation`;
    case 'immutable': {
      // Only a value that is known to be no secret shows that the field's old content was none either.
      const isShown = field.was !== undefined && values.length > 0 && !values.some(({ path }) => map.isSecret(path));
      const change = isShown ? `change from ${toJson(field.was)}` : 'change';
      return `${nameOf(field.path)} cannot ${change}: ${general ?? 'change the value back'}`;
    }
    case 'invalid': {
      const excess = typeof content === 'string' ? content.length - (field.maxLength ?? Infinity) : 0;
      return name && values.length === 1 && excess > 0
        ? `shorten ${name} by ${counted(excess, 'character')}`
        : undefined;
    }
    case 'named': {
      const number = values.find((node) => typeof node.value === 'number');
      const isMangled = number && /\de\+\d|%!s\(/.test(toJson(content));
      return isMangled
        ? `${nameOf(number.path)} is a number, which the template prints in another form: quote it`
        : undefined;
    }
    default:
      return undefined;
  }
}
