import { setTimeout as sleep } from 'node:timers/promises';
import { ReleaseError } from '../failures/failure.ts';
import type { KubeClient } from './client.ts';
import { valueAt } from '../util/json.ts';
import type { KubeObject } from '../release/object.ts';

const servedWithinMs = 10_000;

interface AggregatedDiscovery {
  items: { metadata: { name: string }; versions?: { resources?: { responseKind?: { kind: string } }[] }[] }[];
}

/** Reads the same discovery document as Helm and kubectl, which may lag behind a CRD's own status. */
export async function untilServed(kube: KubeClient, objects: KubeObject[]): Promise<void> {
  const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json';
  const servesAVersion = (crd: KubeObject): boolean => {
    const versions = valueAt(crd, ['spec', 'versions']);
    return Array.isArray(versions) && versions.some((version) => valueAt(version, ['served']));
  };
  const crds = objects.filter((object) => object.kind === 'CustomResourceDefinition' && servesAVersion(object));
  for (const deadline = Date.now() + servedWithinMs; crds.length > 0; await sleep(50)) {
    const { items } = await kube.request<Partial<AggregatedDiscovery>>({ method: 'GET', path: '/apis', accept });
    const missing = [];
    for (const crd of crds) {
      const [group, kind] = [valueAt(crd, ['spec', 'group']), valueAt(crd, ['spec', 'names', 'kind'])] as [
        string,
        string,
      ];
      const resources = items
        ?.find(({ metadata }) => metadata.name === group)
        ?.versions?.flatMap((version) => version.resources ?? []);
      // Servers before 1.30 have no aggregated document.
      const served = items
        ? resources?.some(({ responseKind }) => responseKind?.kind === kind)
        : await kube.typeInGroup(group, kind);
      if (!served) missing.push(crd.metadata.name);
    }
    if (missing.length === 0) return;
    if (Date.now() > deadline)
      throw new ReleaseError('Transient', `the server does not serve ${missing.join(', ')} yet`);
  }
}
