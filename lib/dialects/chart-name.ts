import type { KubeObject } from '../release/object.ts';
import { valueAt } from '../util/json.ts';

// Those of a HelmChart and of a HelmRelease.
const chartFields = [
  ['spec', 'chart'],
  ['spec', 'chart', 'spec', 'chart'],
];

/** The chart's name, path or URL, if the resource itself has it. It needs no input, so it works where the spec fails. */
export function chartNamedBy(resource: KubeObject): string | undefined {
  return chartFields.map((path) => valueAt(resource, path)).find((value) => typeof value === 'string') || undefined;
}
