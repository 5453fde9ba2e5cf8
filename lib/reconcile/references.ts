import type { Dialect, Inputs } from '../dialects/dialect.ts';
import type { Address, KubeClient } from '../kube/client.ts';
import type { Connection } from '../kube/connection.ts';
import { reusedFor } from '../util/reuse.ts';
import { installedByHelmq } from '../kube/crds.ts';
import { ignoring } from '../kube/error.ts';
import {
  admissionPolicyTypes,
  configMaps,
  crds,
  leases,
  namespaces,
  quotas,
  rbacTypes,
  secrets,
  webhookTypes,
} from '../kube/types.ts';
import { anyName, hasChanged, referenceId, type References } from '../records/published.ts';
import { type KubeObject, type ResourceType, typeName } from '../release/object.ts';

/** Kinds that are watched only once a release refers to them. Most can wake only one that has failed. */
export function occasionalTypes(dialects: Dialect[]): ResourceType[] {
  const own = dialects.flatMap((dialect) => dialect.occasionalTypes ?? []);
  return [quotas, ...rbacTypes, ...webhookTypes, ...admissionPolicyTypes, ...own];
}

/** The kinds whose objects can wake any release. */
export function referableTypes(dialects: Dialect[]): ResourceType[] {
  const types = [
    crds,
    secrets,
    configMaps,
    namespaces,
    leases,
    ...dialects.flatMap(({ type, referencedTypes }) => [type, ...referencedTypes]),
  ];
  return [...new Map(types.map((type) => [typeName(type), type])).values()];
}

const crdOwners = new WeakMap<Connection, Map<string, () => Promise<boolean>>>();

export function ownsCrd(kube: KubeClient, type: ResourceType): Promise<boolean> {
  const known = crdOwners.get(kube.connection) ?? new Map<string, () => Promise<boolean>>();
  const name = typeName(type);
  // The answer is shared by passes, so no one pass's signal may cut it short.
  const shared = kube.scoped({ signal: undefined });
  const ask =
    known.get(name) ?? reusedFor(5000, async () => installedByHelmq(await shared.getMetadata({ type: crds, name })));
  crdOwners.set(kube.connection, known.set(name, ask));
  return ask();
}

export type Watched = Map<string, KubeObject | undefined>;

/** Reads a resource's inputs from the cluster, and notes in `references` the version of each that it should wake for. */
export function clusterInputs(kube: KubeClient, references: References = {}, watched: Watched = new Map()): Inputs {
  return {
    async watch(type, namespace, name) {
      const address = { type, namespace, name };
      const object = await kube.get(address);
      references[referenceId(address)] = object?.metadata.resourceVersion ?? null;
      watched.set(referenceId(address), object);
      return object;
    },
    async peek(type, namespace, name) {
      const id = referenceId({ type, namespace, name });
      return watched.has(id) ? watched.get(id) : kube.get({ type, namespace, name });
    },
    list: async (type, namespace, metadataOnly) =>
      (await kube.list({ type, namespace }, { metadataOnly }).catch(ignoring(404))) ?? [],
    ownsCrd: (type) => ownsCrd(kube, type),
    apiServer: { url: kube.connection.server, ca: kube.connection.ca },
  };
}

/** An object's version, or for `anyName` the newest of its kind in the namespace. */
async function currentVersion(kube: KubeClient, address: Address): Promise<string | undefined> {
  if (address.name !== anyName) return (await kube.getMetadata(address))?.resourceVersion;
  const all = await kube.list({ type: address.type, namespace: address.namespace }, { metadataOnly: true });
  return String(all.reduce((newest, { metadata }) => Math.max(newest, Number(metadata.resourceVersion)), 0));
}

export async function anyReferenceChanged(
  kube: KubeClient,
  dialects: Dialect[],
  references: References = {},
): Promise<boolean> {
  const types = [...referableTypes(dialects), ...occasionalTypes(dialects)];
  for (const [id, seen] of Object.entries(references)) {
    const [kind, namespace, name] = id.split('/');
    const type = types.find((candidate) => typeName(candidate) === kind);
    if (type && hasChanged(seen, await currentVersion(kube, { type, namespace, name }))) return true;
  }
  return false;
}
