import { structuredPatch } from 'diff';
import { changedPaths } from '../../util/json-diff.ts';
import { canonicalJson, fromJson } from '../../util/json.ts';
import { type KubeObject, type ObjectRef, refOf } from '../../release/object.ts';
import { formatYaml } from '../../yaml/yaml.ts';
import { maskedObject, maskedPair } from './masking.ts';

/** An object as it is, and as it would be. */
export interface Versions {
  before?: KubeObject;
  after?: KubeObject;
}

export interface Change {
  type: 'create' | 'update' | 'delete';
  object: ObjectRef;
  /** Of an update, the fields that differ. */
  paths: string[][];
  /** The hunks of a unified diff of the object's YAML, with secrets masked. */
  diff: string;
}

/** Undefined if the two differ only in what the server keeps for itself. */
export function changeBetween(versions: Versions, mask: (text: string) => string): Change | undefined {
  const [before, after] = [versions.before, versions.after].map((object) => object && comparable(object));
  const object = after ?? before;
  const paths = before && after ? changedPaths(before, after) : [];
  if (!object || (before && after && paths.length === 0)) return undefined;
  const masked =
    before && after ? maskedPair(before, after, mask) : [before, after].map((one) => one && maskedObject(one, mask));
  const [old = '', next = ''] = masked.map((one) => one && formatYaml(one));
  const hunks = structuredPatch('', '', old as string, next as string, '', '', { context: 3 }).hunks;
  const range = (start: number, count: number): string => `${count > 0 ? start : start - 1},${count}`;
  const lines = hunks.flatMap((hunk) => [
    `@@ -${range(hunk.oldStart, hunk.oldLines)} +${range(hunk.newStart, hunk.newLines)} @@`,
    ...hunk.lines,
  ]);
  return {
    type: !before ? 'create' : after ? 'update' : 'delete',
    object: { ...refOf(object), name: mask(object.metadata.name) },
    paths: paths.map((path) => path.map(mask)),
    diff: lines.join('\n'),
  };
}

/** With sorted keys, and without what changes by itself. */
function comparable({ status, ...object }: KubeObject): KubeObject {
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...metadata } = object.metadata;
  // A controller fills in the rules of an aggregated ClusterRole.
  const rules = object.kind === 'ClusterRole' && object.aggregationRule ? undefined : object.rules;
  return fromJson(canonicalJson({ ...object, metadata, rules })) as KubeObject;
}
