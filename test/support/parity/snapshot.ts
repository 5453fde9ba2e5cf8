import { gunzipSync } from 'node:zlib';
import { ignoring } from '../../../lib/kube/error.ts';
import { changedPaths, formatPointer } from '../../../lib/util/json-diff.ts';
import { fromJson, toJson, valueAt } from '../../../lib/util/json.ts';
import { apiVersionOf } from '../../../lib/release/object.ts';
import type { Obj, TestCluster } from '../cluster.ts';

/** Objects by `Kind namespace/name`. */
export type Snapshot = Record<string, Obj>;

const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

/** Every kind that can be listed, in the version that the server prefers. */
async function servedTypes({ kube }: TestCluster) {
  const lists = await Promise.all(['/api', '/apis'].map((path) => kube.request<Obj>({ method: 'GET', path, accept })));
  const types = lists
    .flatMap(({ items }) => items)
    .flatMap(({ metadata, versions }) =>
      versions.flatMap(({ version, resources = [] }: Obj) =>
        resources
          .filter(({ verbs }: Obj) => verbs.includes('list'))
          .map(({ resource, responseKind, scope }: Obj) => ({
            group: metadata.name ?? '',
            version,
            plural: resource,
            kind: responseKind.kind,
            namespaced: scope === 'Namespaced',
          })),
      ),
    );
  return [...Map.groupBy(types, ({ group, kind }) => `${group}/${kind}`).values()].map(([preferred]) => preferred);
}

const firstServed = new WeakMap<TestCluster, Promise<Obj[]>>();

/** The cluster's objects of the wanted kinds, or only those of one namespace. */
export async function listObjects(cluster: TestCluster, isWanted: (type: Obj) => boolean, namespace?: string) {
  // What stays inside one namespace brings no CRD, so it can do with the kinds that were served at first.
  if (!firstServed.has(cluster)) firstServed.set(cluster, servedTypes(cluster));
  const types = (await (namespace ? firstServed.get(cluster)! : servedTypes(cluster))).filter(
    (type) => isWanted(type) && (!namespace || type.namespaced),
  );
  const lists = types.map(async (type) => {
    const items = (await cluster.kube.list({ type, namespace }).catch(ignoring(404))) ?? [];
    return items.map((item) => ({ ...item, apiVersion: apiVersionOf(type), kind: type.kind }));
  });
  return (await Promise.all(lists)).flat() as Obj[];
}

export const isReleaseSecret = ({ type }: Obj) => type === 'helm.sh/release.v1';

export const managersOf = ({ metadata }: Obj): string[] =>
  (metadata.managedFields ?? []).map(({ manager }: Obj) => manager);

export function keyOf({ kind, metadata: { namespace, name, generateName } }: Obj) {
  const isGenerated = generateName && name.length === generateName.length + 5 && name.startsWith(generateName);
  return `${kind} ${namespace ? `${namespace}/` : ''}${isGenerated ? `${generateName}*` : name}`;
}

/** Objects with one `generateName` are numbered, oldest first. */
export function byKey(objects: Obj[]): Snapshot {
  const inOrder = objects.toSorted((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
  return Object.fromEntries(
    [...Map.groupBy(inOrder, keyOf)].flatMap(([key, group]) =>
      group.map((object, index) => [index > 0 ? `${key} ${index + 1}` : key, object]),
    ),
  );
}

/** The fields that Helm's manager owns, which decide what the next upgrade removes. */
export const helmFields = ({ metadata }: Obj) =>
  metadata.managedFields?.filter(({ manager }: Obj) => manager === 'helm').map(({ time, ...entry }: Obj) => entry);

/** An object without the server's bookkeeping, which no two runs share. */
export function withoutBookkeeping(object: Obj) {
  const { uid, resourceVersion, creationTimestamp, managedFields, name, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** The release's Secrets, decoded, with each time replaced by a word. */
export async function storedRevisions(cluster: TestCluster, namespace: string, name: string): Promise<Snapshot> {
  const secrets = await cluster.list('Secret', namespace, `owner=helm,name=${name}`);
  const entries = secrets.map(({ metadata, type, data }) => {
    const json = gunzipSync(Buffer.from(Buffer.from(data.release, 'base64').toString(), 'base64')).toString();
    const timeless = json.replace(/("(?:\w+_deployed|\w+ed_at|modtime|schemamodtime)"):"[^"]+"/g, '$1:"a time"');
    const labels = { ...metadata.labels };
    for (const label of ['createdAt', 'modifiedAt']) delete labels[label];
    return [`revision ${labels.version}`, { name: metadata.name, type, labels, release: fromJson(timeless) }];
  });
  return Object.fromEntries(entries);
}

/** One line for each path at which helmq's result differs from Helm's. */
export function differences(helm: Snapshot, helmq: Snapshot, paths = changedPaths(helm, helmq)) {
  const show = (root: Snapshot, path: string[]) => toJson(valueAt(root, path))?.slice(0, 300) ?? 'nothing';
  return paths.map(
    (path) => `${path[0]} ${formatPointer(path.slice(1))}: Helm has ${show(helm, path)}, helmq ${show(helmq, path)}`,
  );
}
