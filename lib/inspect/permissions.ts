import type { Dialect } from '../dialects/dialect.ts';
import type { Address, KubeClient } from '../kube/client.ts';
import { configMaps, leases } from '../kube/types.ts';
import { referableTypes } from '../reconcile/references.ts';
import { releaseRecords } from '../records/record.ts';
import type { RecordStore } from '../records/store.ts';
import { type ResourceType, typeName } from '../release/object.ts';
import type { Finding } from './vital-signs.ts';

interface Right extends Pick<Address, 'type' | 'namespace'> {
  verb: string;
}

const accessReviews: ResourceType = {
  group: 'authorization.k8s.io',
  version: 'v1',
  plural: 'selfsubjectaccessreviews',
  kind: 'SelfSubjectAccessReview',
  namespaced: false,
};

/** Those of the kubeconfig's user. The running helmq's own show as the watcher's faults, and on its releases. */
export async function permissionFindings({ kube, namespace }: RecordStore, dialects: Dialect[]): Promise<Finding[]> {
  const own = (type: ResourceType, ...verbs: string[]): Right[] => verbs.map((verb) => ({ verb, type, namespace }));
  const needs: Record<string, Right[]> = {
    'list, retry and dlq': [...own(releaseRecords, 'get', 'list', 'patch'), ...own(leases, 'get')],
    run: [
      ...own(releaseRecords, 'watch', 'create', 'update', 'delete'),
      ...own(leases, 'watch', 'create', 'patch', 'delete'),
      ...own(configMaps, 'get', 'create', 'update', 'delete'),
      ...referableTypes(dialects).flatMap((type) => (type === leases ? [] : { verb: 'watch', type })),
      ...dialects.map(({ type }) => ({ verb: 'patch', type })),
    ],
  };
  const findings: Finding[] = [];
  for (const [commands, rights] of Object.entries(needs)) {
    const allowed = await Promise.all(rights.map((right) => isAllowed(kube, right)));
    const lacking = Map.groupBy(
      rights.filter((_, index) => !allowed[index]),
      ({ type }) => typeName(type),
    );
    const listed = [...lacking].map(([type, those]) => `${those.map(({ verb }) => verb).join(', ')} ${type}`);
    if (listed.length > 0)
      findings.push({ status: 'warning', message: `for ${commands}, you lack: ${listed.join('; ')}` });
  }
  return findings.length > 0 ? findings : [{ status: 'ok', message: 'you may use the commands, and run helmq' }];
}

async function isAllowed(kube: KubeClient, { verb, type, namespace }: Right): Promise<boolean> {
  const spec = { resourceAttributes: { verb, group: type.group, resource: type.plural, namespace } };
  return (await kube.create<{ status: { allowed: boolean } }>({ type: accessReviews }, { spec })).status.allowed;
}
