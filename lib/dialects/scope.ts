import { namespaceList, type Settings } from '../settings/settings.ts';

/** The namespaces in which operator-sdk resources are served. Undefined stands for all. */
export function watchedNamespaces(settings: Settings | undefined): string[] | undefined {
  const names = namespaceList(settings?.watchNamespace ?? '');
  return names.length > 0 ? names : undefined;
}

/** A cluster-scoped resource has no namespace, and is served whatever the list says. */
export function isInScope(namespaces: string[] | undefined, namespace: string | undefined): boolean {
  return !namespaces || !namespace || namespaces.includes(namespace);
}
