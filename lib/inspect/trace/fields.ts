import { isJsonObject, type Json, sameJson, valueAt } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import type { ValuePath } from '../explanation.ts';
import { childrenOf, leavesOf, type Node, type TypeName, typeNamed, typeOf, uniqueByPath } from '../values/paths.ts';

/** A field of a rendered object that a cause is about. */
export interface Field {
  path: ValuePath;
  fault: 'type' | 'unknown' | 'immutable' | 'invalid' | 'missing' | 'owned' | 'named';
  /** With `type`. */
  wanted?: TypeName;
  /** With `immutable`. */
  was?: Json;
  /** With `invalid`, where it is too long. */
  maxLength?: number;
}

const applyFault = /(?<=\s)(\.\w\S*): (expected \w+|field not declared in schema|element \d+)/g;
const repeatedKey = /(?<=\s)(\.\w\S*): duplicate entries for key (\[(\w+)=.*?\])/g;
const conflict = /(?:conflict with "[^"]*"[^:\n]*: |^- )(\.\S+)/gm;
const validationFault =
  /(?<=[\s[])([a-z][\w.[\]/-]*): (Invalid value|Unsupported value|Duplicate value|Required value|Not found|Forbidden|Too long|Too many)(.*?)(?=[,;] [a-z][\w.[\]/-]*: [A-Z]|$)/gs;
const decodingFault = /cannot unmarshal (\w+)\S* into Go struct field \w*(\.\S+) of type (\S+)/g;
const quantity = /^[+-]?[\d.]+([eE][+-]?\d+|[numkMGTPE]|[KMGTPE]i)?$/;
const referenceKeys = ['image', 'name', 'secretName', 'claimName', 'serviceAccountName', 'storageClassName'];

/** The fields that the API server's words, or a Pod's, point at. `previous` is the object as it was last deployed. */
export function fieldsAtFault(
  cause: string,
  object: KubeObject,
  previous: KubeObject | undefined,
  mask: (text: string) => string,
): Field[] {
  const root = object as Json;
  const fields: Field[] = [];
  const add = (nodes: { path: ValuePath }[], facts: Omit<Field, 'path'>): void =>
    void fields.push(...nodes.map(({ path }) => ({ path, ...facts })));
  const isQuotedIn = (text: string, { value }: Node): boolean =>
    typeof value === 'string' && value !== '' && text.includes(JSON.stringify(mask(value)));

  if (cause.includes('exists and cannot be imported')) return [{ path: ['metadata', 'name'], fault: 'owned' }];
  for (const [, path = '', reason = ''] of cause.matchAll(applyFault)) {
    const wanted = typeNamed(reason.replace(/^expected /, ''));
    add(
      find(root, path),
      wanted ? { fault: 'type', wanted } : { fault: reason.startsWith('field') ? 'unknown' : 'invalid' },
    );
  }
  for (const [, path, item, key] of cause.matchAll(repeatedKey)) {
    add(find(root, `${path}${item}.${key}`).slice(-1), { fault: 'invalid' });
  }
  for (const [, path = ''] of cause.matchAll(conflict)) add(find(root, path), { fault: 'invalid' });
  if (cause.includes('generateName and no name')) add(find(root, '.metadata.generateName'), { fault: 'invalid' });
  for (const [, path] of cause.matchAll(/unknown field "(.+?)"/g)) add(find(root, `.${path}`), { fault: 'unknown' });
  for (const [, got = '', path = '', wanted = ''] of cause.matchAll(decodingFault)) {
    add(ofType(find(root, path), typeNamed(got), typeNamed(wanted)), { fault: 'type', wanted: typeNamed(wanted) });
  }
  for (const [, path = '', kind, detail = ''] of cause.matchAll(validationFault)) {
    const [node] = find(root, `.${path}`);
    if (!node && (kind === 'Required value' || kind === 'Forbidden')) {
      add(find(root, `.${path.replace(/\.\w+$/, '')}`), { fault: 'missing' });
    } else if (/immutable|updates to statefulset spec|may not change once set/.test(detail)) {
      if (node && previous) fields.push(...changedIn(node, previous, detail));
    } else {
      // For an entry of a map the server names the map, and quotes the entry.
      const quoted = leavesOf(node?.value ?? root, node?.path).filter((leaf) =>
        isQuotedIn(detail.split(': ')[1] ?? '', leaf),
      );
      const maxLength = Number(/no more than (\d+) (characters|bytes)/.exec(detail)?.[1]) || undefined;
      add(quoted.length === 1 ? quoted : node ? [node] : [], { fault: 'invalid', maxLength });
    }
  }
  if (/quantities must match|unable to parse quantity/.test(cause)) {
    const isWrong = ({ path, value }: Node): boolean =>
      ['limits', 'requests'].includes(String(path.at(-2))) && typeof value === 'string' && !quantity.test(value);
    add(leavesOf(root).filter(isWrong), { fault: 'invalid' });
  }
  if (fields.length > 0) return uniqueByPath(fields);

  const [status = ''] = cause.split('\nIts log ends:');
  const isReference = ({ path }: Node): boolean =>
    path[0] === 'spec' &&
    referenceKeys.includes(String(path.at(-1))) &&
    (path.at(-1) !== 'name' || typeof path.at(-2) === 'string');
  add(
    leavesOf(root).filter((leaf) => isReference(leaf) && isQuotedIn(status, leaf)),
    { fault: 'named' },
  );
  return fields;
}

/**
 * The fields that a path in the server's spelling names. Keys may hold dots, so it is read against the object.
 * An item is `[0]` or `[name="main"]`, or is left out and then stands for all.
 */
export function find(value: Json, text: string, path: ValuePath = []): Node[] {
  if (text === '') return [{ path, value }];
  if (!Array.isArray(value)) {
    return childrenOf(value).flatMap(([key, child]) => {
      const spelled = [`.${key}`, `[${key}]`].find((start) => text.startsWith(start));
      return spelled ? find(child, text.slice(spelled.length), [...path, key]) : [];
    });
  }
  const [whole = '', selector] = /^\[((?:"(?:\\.|[^"\\])*"|[^\]"])*)\]/.exec(text) ?? [];
  const keys = [...(selector ?? '').matchAll(/(\w+)=("(?:\\.|[^"\\])*"|[^,]*)/g)];
  const isMeant = (item: Json, index: number): boolean => {
    if (keys.length === 0) return selector === undefined || selector === String(index);
    // A key that the item leaves out has its default.
    return (
      isJsonObject(item) &&
      keys.every(([, key = '', spelled]) => !(key in item) || JSON.stringify(item[key]) === spelled)
    );
  };
  return value.flatMap((item, index) =>
    isMeant(item, index) ? find(item, text.slice(whole.length), [...path, index]) : [],
  );
}

/** For an entry of a map or a list, Go names the map or the list. */
export function ofType(nodes: Node[], got: TypeName | undefined, wanted: TypeName | undefined): Node[] {
  return nodes.flatMap((node) => {
    const entries = childrenOf(node.value).map(([key, value]) => ({ path: [...node.path, key], value }));
    const wrong = wanted === 'a string' ? entries.filter(({ value }) => typeOf(value) === got) : [];
    if (wrong.length > 0) return wrong;
    return typeOf(node.value) === got ? [node] : [];
  });
}

function changedIn({ path, value }: Node, previous: KubeObject, detail: string): Field[] {
  const mayChange = (leaf: Node): boolean => path.length === 1 && detail.includes(`'${leaf.path[1]}'`);
  return leavesOf(value, path)
    .filter((leaf) => !mayChange(leaf) && !sameJson(leaf.value, valueAt(previous, leaf.path)))
    .map((leaf) => ({ path: leaf.path, fault: 'immutable', was: valueAt(previous, leaf.path) }));
}
