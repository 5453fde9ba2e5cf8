// Neither is quite the other reversed.
const installOrder = `
  PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount
  Secret SecretList ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole
  ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service DaemonSet
  Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress
  APIService MutatingWebhookConfiguration ValidatingWebhookConfiguration
`
  .trim()
  .split(/\s+/);

const uninstallOrder = `
  ValidatingWebhookConfiguration MutatingWebhookConfiguration APIService Ingress IngressClass Service CronJob Job
  StatefulSet HorizontalPodAutoscaler Deployment ReplicaSet ReplicationController Pod DaemonSet RoleBindingList
  RoleBinding RoleList Role ClusterRoleBindingList ClusterRoleBinding ClusterRoleList ClusterRole
  CustomResourceDefinition PersistentVolumeClaim PersistentVolume StorageClass ConfigMap SecretList Secret
  ServiceAccount PodDisruptionBudget PodSecurityPolicy LimitRange ResourceQuota NetworkPolicy Namespace
  PriorityClass
`
  .trim()
  .split(/\s+/);

export function inInstallOrder<T extends { kind: string }>(items: T[]): T[] {
  return inOrder(installOrder, items);
}

export function inUninstallOrder<T extends { kind: string }>(items: T[]): T[] {
  return inOrder(uninstallOrder, items);
}

/** Kinds that Helm does not know come last, by name. Items of one kind keep their order. */
function inOrder<T extends { kind: string }>(order: string[], items: T[]): T[] {
  const rank = (kind: string): number => (order.includes(kind) ? order.indexOf(kind) : order.length);
  return items.toSorted((a, b) => rank(a.kind) - rank(b.kind) || Number(a.kind > b.kind) - Number(a.kind < b.kind));
}
