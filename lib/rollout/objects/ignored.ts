import type { KubeObject } from '../../release/object.ts';
import { selects } from '../../release/selector.ts';
import type { DriftPolicy } from '../../release/spec.ts';
import { parsePointer, withValueAt } from '../../util/json-diff.ts';
import { valueAt } from '../../util/json.ts';

/** Taking the live value, and not just leaving the field out, keeps a repair from removing it. */
export function withIgnoredValues(wanted: KubeObject, live: KubeObject, paths: string[][]): KubeObject {
  return paths
    .filter((path) => valueAt(wanted, path) !== undefined)
    .reduce((object, path) => withValueAt(object, path, valueAt(live, path)) as KubeObject, wanted);
}

/** Whether the policy leaves the whole object alone. */
export function isLeftOut(object: KubeObject, policy: DriftPolicy): boolean {
  return ignoredPaths(object, policy).some((path) => path.length === 0);
}

export function ignoredPaths(object: KubeObject, policy: DriftPolicy): string[][] {
  const rules = policy.ignore.filter(({ target }) => !target || selects(target, object));
  // A controller fills in the rules of an aggregated ClusterRole.
  const aggregated = object.kind === 'ClusterRole' && object.aggregationRule ? [['rules']] : [];
  return [...rules.flatMap(({ paths }) => paths.map(parsePointer)), ...aggregated];
}
