import { isJsonObject, type JsonObject, valueAt } from '../util/json.ts';
import { groupOf, type KubeObject } from '../release/object.ts';

// A custom resource's status can have any shape, so a field of the wrong type counts as absent.

export interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
}

export function textAt(root: unknown, ...path: string[]): string {
  const value = valueAt(root, path);
  return typeof value === 'string' ? value : '';
}

export function numberAt(root: unknown, ...path: string[]): number | undefined {
  const value = valueAt(root, path);
  return typeof value === 'number' ? value : undefined;
}

export function objectsAt(root: unknown, ...path: string[]): JsonObject[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value.filter(isJsonObject) : [];
}

export function conditionsOf(object: KubeObject): Condition[] {
  return objectsAt(object, 'status', 'conditions').map((condition) => ({
    type: textAt(condition, 'type'),
    status: textAt(condition, 'status'),
    reason: textAt(condition, 'reason'),
    message: textAt(condition, 'message'),
  }));
}

export function findCondition(object: KubeObject, type: string, status: string): Condition | undefined {
  return conditionsOf(object).find((condition) => condition.type === type && condition.status === status);
}

/** `reason: message`, of a condition, an Event or a container's state. */
export function explanationOf(source: unknown): string {
  return [textAt(source, 'reason'), textAt(source, 'message').trim()].filter(Boolean).join(': ');
}

/** `apps/Deployment`, or `/Pod` in the core group. */
export function groupKindOf({ apiVersion, kind }: KubeObject): string {
  return `${groupOf(apiVersion)}/${kind}`;
}
