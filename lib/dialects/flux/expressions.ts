import { checkExpressions } from '../../cel/evaluate.ts';
import { ReleaseError } from '../../failures/failure.ts';
import { groupOf } from '../../release/object.ts';
import type { CustomCheck } from '../../release/spec.ts';
import type { ReleaseFields } from './schema.ts';

/** Refuses a HelmRelease whose CEL could never give an answer. */
export async function checkCel({ healthCheckExprs = [], dependsOn = [] }: ReleaseFields): Promise<void> {
  const kinds = healthCheckExprs.map(({ apiVersion, kind = '' }) => `${groupOf(apiVersion)}/${kind}`);
  const repeated = kinds.findIndex((kind, index) => kinds.indexOf(kind) < index);
  if (repeated >= 0) {
    const fault = `spec.healthCheckExprs[${repeated}]: an earlier entry has the same group and kind`;
    throw new ReleaseError('Permanent', fault, { step: 'spec' });
  }
  await checkExpressions(
    healthCheckExprs.flatMap(({ apiVersion, kind, ...expressions }, index) =>
      Object.entries(expressions).map(([name, text]): [string, string | undefined] => [
        `spec.healthCheckExprs[${index}].${name}`,
        text,
      ]),
    ),
  );
  await checkExpressions(
    dependsOn.map(({ readyExpr }, index) => [`spec.dependsOn[${index}].readyExpr`, readyExpr]),
    ['self', 'dep'],
  );
}

export function customChecksOf({ healthCheckExprs }: ReleaseFields): CustomCheck[] | undefined {
  if (!healthCheckExprs?.length) return undefined;
  return healthCheckExprs.map(({ apiVersion, ...check }) => ({ ...check, group: groupOf(apiVersion) }));
}
