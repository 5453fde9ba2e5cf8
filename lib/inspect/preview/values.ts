import type { JsonObject } from '../../util/json.ts';
import { explainError } from '../explain.ts';
import type { Explanation, ValueOrigin, ValuePath } from '../explanation.ts';
import { Inspection, type Inspector, type Subject } from '../inspection.ts';
import { chartParts } from '../values/chart-tree.ts';
import { chartFiles, mergedValues } from '../values/merged.ts';
import { childrenOf } from '../values/paths.ts';
import { withStandIns } from './stand-ins.ts';

export interface ReleaseValues {
  /** As the templates see them, with secrets masked. Globals stand once, and not again in each subchart. */
  values: JsonObject;
  /** One for each scalar, and each empty map or list. */
  origins: { path: ValuePath; origin?: ValueOrigin }[];
  limits: string[];
  failure?: Explanation;
}

/** A release's merged values, or with `givenOnly` those that are not the chart's defaults. */
export async function valuesOf(
  inspector: Inspector,
  given: Subject,
  { givenOnly = false } = {},
): Promise<ReleaseValues> {
  const { subject, missing: limits } = inspector.kube ? { subject: given, missing: [] } : await withStandIns(given);
  const inspection = new Inspection(inspector, subject);
  try {
    const files = await chartFiles(inspection);
    inspection.step = 'values';
    const map = await mergedValues(inspection, files, chartParts(files));
    const origins: ReleaseValues['origins'] = [];
    const pick = (path: ValuePath, whole: boolean): JsonObject[string] => {
      const value = map.at(path);
      const children = childrenOf(value);
      if (path.length > 0 && map.home(path) !== path) return undefined;
      if (path.length > 0 && !whole && !map.isGiven(path)) return undefined;
      if (path.length > 0 && children.length === 0) {
        origins.push({ path, origin: map.originOf(path) });
        return map.masked(path);
      }
      // Leaving out an item would shift those after it.
      if (Array.isArray(value)) return children.map(([index]) => pick([...path, index], true) ?? null);
      const entries = children.map(([key]) => [key, pick([...path, key], whole)] as const);
      return Object.fromEntries(entries.filter(([, child]) => child !== undefined));
    };
    return { values: pick([], !givenOnly) as JsonObject, origins, limits };
  } catch (error) {
    return { values: {}, origins: [], limits, failure: await explainError(inspection, error) };
  }
}
