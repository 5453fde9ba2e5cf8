import { timestamp } from '../util/duration.ts';
import { valueAt } from '../util/json.ts';
import type { KubeObject } from './object.ts';

export type Condition = {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
};

export function conditionsOf(object: KubeObject): Condition[] {
  const conditions = valueAt(object, ['status', 'conditions']);
  return Array.isArray(conditions) ? (conditions as Condition[]) : [];
}

/** Gives each condition the time at which its status last changed. */
export function withTransitionTimes(conditions: Condition[], resource: KubeObject, now: number): Condition[] {
  const before = conditionsOf(resource);
  return conditions.map((condition) => {
    const same = before.find(({ type, status }) => type === condition.type && status === condition.status);
    return { ...condition, lastTransitionTime: same?.lastTransitionTime ?? timestamp(now).replace(/\.\d+Z$/, 'Z') };
  });
}
