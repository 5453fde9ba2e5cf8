import type { KubeObject } from '../release/object.ts';
import { mapsIn } from '../util/json.ts';
import type { MoveWarning, SurroundingKind } from './dialect.ts';

export const ruleKinds: SurroundingKind[] = [
  { group: 'monitoring.coreos.com', kind: 'PrometheusRule' },
  { group: 'operator.victoriametrics.com', kind: 'VMRule' },
];

/** The alerting and recording rules that read something of a controller. They may be in a chart's values too. */
export function quietRules(object: KubeObject, what: string, reads: (expression: string) => boolean): MoveWarning[] {
  return mapsIn(object).flatMap(({ alert, record, expr }) => {
    const name = alert ?? record;
    if (typeof name !== 'string' || typeof expr !== 'string' || !reads(expr)) return [];
    const message = `the rule ${name} would miss a moved release, since it reads ${what}: use helmq's own metrics`;
    return { code: 'metric-rule', message };
  });
}
