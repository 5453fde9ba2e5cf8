// What a cloud provider would add to a cluster: volumes and load balancers.
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import type { ObjectMeta, ResourceType } from '../release/object.ts';
import { follow } from './follow.ts';

interface Claim {
  metadata: ObjectMeta;
  spec: {
    accessModes: string[];
    resources: { requests: { storage: string } };
    storageClassName?: string;
    volumeMode?: string;
    volumeName?: string;
  };
}

interface Volume {
  metadata: ObjectMeta;
  spec: { csi?: { driver: string } };
  status?: { phase?: string };
}

interface Service {
  metadata: ObjectMeta;
  spec: { type: string };
  status?: { loadBalancer?: { ingress?: unknown[] } };
}

export function coreType(kind: string, namespaced: boolean): ResourceType {
  return { group: '', version: 'v1', plural: `${kind.toLowerCase()}s`, kind, namespaced };
}

const claims = coreType('PersistentVolumeClaim', true);
const volumes = coreType('PersistentVolume', false);
const services = coreType('Service', true);
const driver = 'simulated.helmq.dev';

/** A volume reserved for the claim. The real controller binds the two. */
function volumeFor({ metadata: { namespace, name, uid }, spec }: Claim): object {
  const { accessModes, storageClassName, volumeMode } = spec;
  return {
    metadata: { name: `pvc-${uid}` },
    spec: {
      accessModes,
      storageClassName,
      volumeMode,
      capacity: { storage: spec.resources.requests.storage },
      claimRef: { apiVersion: 'v1', kind: claims.kind, namespace, name, uid },
      csi: { driver, volumeHandle: uid },
    },
  };
}

export function provideVolumes(client: KubeClient, signal: AbortSignal): void {
  void follow<Claim>(client, claims, signal, async (claim) => {
    if (claim.spec.volumeName || claim.metadata.deletionTimestamp) return;
    await client.create({ type: volumes }, volumeFor(claim)).catch(ignoring(409));
  });
  void follow<Volume>(client, volumes, signal, async ({ metadata, spec, status }) => {
    if (spec.csi?.driver !== driver || status?.phase !== 'Released' || metadata.deletionTimestamp) return;
    await client.delete({ type: volumes, name: metadata.name });
  });
}

export function provideLoadBalancers(client: KubeClient, signal: AbortSignal): void {
  void follow<Service>(client, services, signal, async ({ metadata: { namespace, name }, spec, status }) => {
    if (spec.type !== 'LoadBalancer' || status?.loadBalancer?.ingress?.length) return;
    // No name under .invalid resolves.
    const loadBalancer = { ingress: [{ hostname: `${name}.${namespace}.simulated.invalid` }] };
    const address = { type: services, namespace, name, subresource: 'status' };
    await client.patch(address, 'merge', { status: { loadBalancer } }).catch(ignoring(404));
  });
}
