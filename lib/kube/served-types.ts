import type { ResourceType } from '../release/object.ts';
import type { KubeClient } from './client.ts';

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] }[];
}

/** Every kind that a namespace can hold, and so that deleting it deletes. It fails if any API group does not answer. */
export async function namespacedTypes(kube: KubeClient): Promise<ResourceType[]> {
  const read = <T>(path: string): Promise<T> => kube.request<T>({ method: 'GET', path });
  const { groups } = await read<{ groups: { name: string; versions: { version: string }[] }[] }>('/apis');
  const lists = [{ name: '', versions: [{ version: 'v1' }] }, ...groups].flatMap(({ name: group, versions }) =>
    versions.map(async ({ version }) => {
      const { resources = [] } = await read<ResourceList>(group ? `/apis/${group}/${version}` : `/api/${version}`);
      return resources
        .filter(({ namespaced, verbs = [] }) => namespaced && verbs.includes('list') && verbs.includes('delete'))
        .map(({ name: plural, kind }) => ({ group, version, plural, kind, namespaced: true }));
    }),
  );
  const all = (await Promise.all(lists)).flat();
  return [...new Map(all.toReversed().map((type) => [`${type.group}/${type.plural}`, type])).values()];
}
