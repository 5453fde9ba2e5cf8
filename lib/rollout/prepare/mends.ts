import { isCustomType } from '../../kube/client-patch.ts';
import { groupOf, identityOf } from '../../release/object.ts';
import { runsToCompletion } from '../hooks/objects.ts';
import type { Placed } from '../objects/place.ts';
import { defines, isCrd } from './crds.ts';

// What the things that a rollout does first may do to an object that the server refuses now.

/** A Job or a Pod may do anything that its rights allow. */
export function runsCode(earlier: Placed[]): boolean {
  return earlier.some(({ ref }) => runsToCompletion(ref));
}

export function mayChangeSchema(earlier: Placed[], placed: Placed): boolean {
  return (isCustomType(placed.type) && runsCode(earlier)) || earlier.some((crd) => isCrd(crd) && defines(crd, placed));
}

export function mayDelete(earlier: Placed[], { ref }: Placed): boolean {
  return runsCode(earlier) || earlier.some((hook) => identityOf(hook.ref) === identityOf(ref));
}

/** Admission may rewrite an object before it is validated, though not before it is decoded. */
export function mayMutate(earlier: Placed[]): boolean {
  return earlier.some(
    ({ ref: { apiVersion, kind } }) =>
      kind === 'LimitRange' || (groupOf(apiVersion) === 'admissionregistration.k8s.io' && kind.startsWith('Mutating')),
  );
}

/** A workload of the release may be an operator that updates its own CRDs when it starts. */
export function hasWorkloads(objects: Placed[]): boolean {
  return objects.some(({ ref }) => ['Deployment', 'StatefulSet', 'DaemonSet'].includes(ref.kind));
}
