import type { Dialect } from '../dialects/dialect.ts';
import type { KubeClient } from '../kube/client.ts';
import { installedByHelmq } from '../kube/crds.ts';
import { ignoring } from '../kube/error.ts';
import { untilServed } from '../kube/served.ts';
import { crds, namespaces } from '../kube/types.ts';
import { recordCrd } from '../records/record.ts';
import { valueAt } from '../util/json.ts';
import type { KubeObject } from '../release/object.ts';

export interface InitResult {
  name: string;
  outcome: 'created' | 'updated' | 'unchanged' | 'left to another controller';
}

/** Creates helmq's namespace and the missing CRDs, updates those that it made, and returns once they are served. */
export async function initCluster(
  kube: KubeClient,
  systemNamespace: string,
  dialects: Dialect[],
): Promise<InitResult[]> {
  const created = await kube.create({ type: namespaces }, { metadata: { name: systemNamespace } }).catch(ignoring(409));
  const results: InitResult[] = [{ name: `namespace/${systemNamespace}`, outcome: created ? 'created' : 'unchanged' }];
  const ours: KubeObject[] = [];
  for (const crd of [recordCrd(), ...dialects.flatMap((dialect) => dialect.crds())]) {
    const address = { type: crds, name: crd.metadata.name };
    const name = `customresourcedefinition/${address.name}`;
    const live = await kube.getMetadata(address);
    // The records' CRD can be no one else's, however it got there.
    if (live && !installedByHelmq(live) && valueAt(crd, ['spec', 'group']) !== 'helmq.dev') {
      results.push({ name, outcome: 'left to another controller' });
      continue;
    }
    const { metadata } = await kube.patch(address, 'apply', crd, {
      fieldManager: 'helmq',
      force: true,
      metadataOnly: true,
    });
    results.push({
      name,
      outcome: !live ? 'created' : live.generation === metadata.generation ? 'unchanged' : 'updated',
    });
    ours.push(crd);
  }
  await untilServed(kube, ours);
  return results;
}
