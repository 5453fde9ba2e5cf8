import type { ResourceType } from '../release/object.ts';

function builtIn(group: string, plural: string, kind: string, namespaced = true): ResourceType {
  return { group, version: 'v1', plural, kind, namespaced };
}

export const secrets = builtIn('', 'secrets', 'Secret');
export const configMaps = builtIn('', 'configmaps', 'ConfigMap');
export const pods = builtIn('', 'pods', 'Pod');
export const replicaSets = builtIn('apps', 'replicasets', 'ReplicaSet');
export const events = builtIn('', 'events', 'Event');
export const serviceAccounts = builtIn('', 'serviceaccounts', 'ServiceAccount');
export const namespaces = builtIn('', 'namespaces', 'Namespace', false);
export const leases = builtIn('coordination.k8s.io', 'leases', 'Lease');
export const crds = builtIn('apiextensions.k8s.io', 'customresourcedefinitions', 'CustomResourceDefinition', false);
export const quotas = builtIn('', 'resourcequotas', 'ResourceQuota');

const admission = 'admissionregistration.k8s.io';
export const webhookTypes = [
  builtIn(admission, 'validatingwebhookconfigurations', 'ValidatingWebhookConfiguration', false),
  builtIn(admission, 'mutatingwebhookconfigurations', 'MutatingWebhookConfiguration', false),
];
export const admissionPolicyTypes = [
  builtIn(admission, 'validatingadmissionpolicies', 'ValidatingAdmissionPolicy', false),
  builtIn(admission, 'validatingadmissionpolicybindings', 'ValidatingAdmissionPolicyBinding', false),
];

const rbac = 'rbac.authorization.k8s.io';
export const rbacTypes = [
  builtIn(rbac, 'roles', 'Role'),
  builtIn(rbac, 'rolebindings', 'RoleBinding'),
  builtIn(rbac, 'clusterroles', 'ClusterRole', false),
  builtIn(rbac, 'clusterrolebindings', 'ClusterRoleBinding', false),
];
