export const ownChart = new URL('../../infra/chart', import.meta.url).pathname;

/** It admits only Pods of the Restricted profile. */
export function restrictedNamespace(name: string) {
  return {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  };
}
