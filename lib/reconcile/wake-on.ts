import type { ReleaseError, Step } from '../failures/failure.ts';
import type { Address } from '../kube/client.ts';
import {
  admissionPolicyTypes,
  configMaps,
  crds,
  namespaces,
  quotas,
  rbacTypes,
  secrets,
  webhookTypes,
} from '../kube/types.ts';
import { anyName } from '../records/published.ts';

interface Circumstances {
  step: Step;
  /** The release's own namespace. */
  namespace: string;
  mayLookUp: boolean;
}

/** The objects whose change may clear a failure. It is a best guess: the failure's backoff covers what it misses. */
export function objectsThatMayClear(
  { kind, message, object }: ReleaseError,
  { step, namespace, mayLookUp }: Circumstances,
): Address[] {
  const any = (type: Address['type'], scope?: string): Address => ({ type, namespace: scope, name: anyName });

  const [, quota] = /exceeded quota: ([\w.-]+)/.exec(message) ?? [];
  if (quota) return [{ type: quotas, namespace: object?.namespace ?? namespace, name: quota }];
  if (/is forbidden: [Uu]ser "/.test(message)) {
    const [, scope] = /in the namespace "([\w-]+)"/.exec(message) ?? [];
    return rbacTypes.flatMap((type) => (!type.namespaced || scope ? any(type, scope) : []));
  }
  if (/admission webhook .* denied/.test(message)) return webhookTypes.map((type) => any(type));
  if (/ValidatingAdmissionPolicy '/.test(message)) return admissionPolicyTypes.map((type) => any(type));
  if (kind === 'Blocked') return object?.name === '' ? [any(crds)] : [];
  if (kind !== 'Permanent') return [];

  if (step === 'render') {
    // `.Capabilities` follow the CRDs. What `lookup` reads is unknown, and is most often one of these.
    const lookedUp = mayLookUp ? [any(secrets, namespace), any(configMaps, namespace), any(namespaces)] : [];
    return [any(crds), ...lookedUp];
  }
  if (step !== 'preflight' || !object) return [];
  const type = [secrets, configMaps, namespaces, crds].find((each) => each.kind === object.kind);
  // The release that has the object stores a revision when it gives the object up.
  const [, ownersNamespace] = /belongs to the release ([\w-]+)\//.exec(message) ?? [];
  return [
    any(crds),
    ...(type && /exists and cannot be imported|immutable/.test(message)
      ? [{ type, namespace: object.namespace, name: object.name }]
      : []),
    ...(ownersNamespace ? [any(secrets, ownersNamespace)] : []),
  ];
}
