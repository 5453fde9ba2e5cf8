import { declaredType } from '../dialects/declared.ts';
import type { Sought } from '../inspect/sighting.ts';
import type { Services } from '../reconcile/services.ts';
import { apiVersionOf, describeObject, typeName } from '../release/object.ts';
import type { Target } from './steps.ts';

export function resourceOf({ dialects }: Pick<Services, 'dialects'>, { namespace, name }: Target): Sought {
  const key = { type: typeName(declaredType), namespace, name };
  return { key, address: { type: declaredType, namespace, name }, dialects };
}

/** `HelmChart apps/web` */
export function titleOf(target: Target): string {
  return describeObject({ apiVersion: apiVersionOf(declaredType), kind: declaredType.kind, ...target });
}
