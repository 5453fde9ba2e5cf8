import type { Dialect } from '../dialects/dialect.ts';
import type { KubeClient } from '../kube/client.ts';
import { crdRevision, installedByHelmq, revisionOf } from '../kube/crds.ts';
import { ignoring } from '../kube/error.ts';
import { untilServed } from '../kube/served.ts';
import { crds, namespaces } from '../kube/types.ts';
import { recordCrd } from '../records/record.ts';
import { valueAt } from '../util/json.ts';
import type { KubeObject, ObjectMeta } from '../release/object.ts';
import type { Services } from '../reconcile/services.ts';

export interface InitResult {
  name: string;
  outcome: 'created' | 'updated' | 'unchanged' | 'left to another controller' | 'left to a newer helmq';
}

/** Creates helmq's namespace and the missing CRDs, updates those that it made, and returns once they are served. */
export async function initCluster(
  kube: KubeClient,
  systemNamespace: string,
  dialects: Dialect[],
): Promise<InitResult[]> {
  // In a Pod the namespace is there, and helmq may have no right to create one.
  const found = await kube.getMetadata({ type: namespaces, name: systemNamespace }).catch(ignoring(403));
  const created =
    !found && (await kube.create({ type: namespaces }, { metadata: { name: systemNamespace } }).catch(ignoring(409)));
  const results: InitResult[] = [{ name: `namespace/${systemNamespace}`, outcome: created ? 'created' : 'unchanged' }];
  const ours: KubeObject[] = [];
  for (const crd of crdsOf(dialects)) {
    const address = { type: crds, name: crd.metadata.name };
    const name = `customresourcedefinition/${address.name}`;
    const live = await kube.getMetadata(address);
    const left = live && whyLeft(crd, live);
    if (left) {
      results.push({ name, outcome: left });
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

function crdsOf(dialects: Dialect[]): KubeObject[] {
  return [recordCrd(), ...dialects.flatMap((dialect) => dialect.crds())];
}

function whyLeft(crd: KubeObject, live: ObjectMeta): InitResult['outcome'] | undefined {
  // The records' CRD can be no one else's, however it got there.
  if (!installedByHelmq(live) && valueAt(crd, ['spec', 'group']) !== 'helmq.dev') return 'left to another controller';
  return revisionOf(live) > crdRevision ? 'left to a newer helmq' : undefined;
}

/** `helmq init`, for a helmq that does it by itself. */
export async function initialise({ kube, settings, dialects, log }: Services, signal: AbortSignal): Promise<void> {
  const results = await initCluster(kube.scoped({ signal }), settings.systemNamespace, dialects);
  for (const { name, outcome } of results) if (outcome !== 'unchanged') log.info(`${name} ${outcome}`);
}

/** Whether `helmq init` would change anything. It only reads. */
export async function needsInit({ kube: shared, settings, dialects }: Services, signal: AbortSignal): Promise<boolean> {
  const kube = shared.scoped({ signal });
  if (!(await kube.getMetadata({ type: namespaces, name: settings.systemNamespace }))) return true;
  const isBehind = async (crd: KubeObject): Promise<boolean> => {
    const live = await kube.getMetadata({ type: crds, name: crd.metadata.name });
    return !live || (!whyLeft(crd, live) && revisionOf(live) < crdRevision);
  };
  return (await Promise.all(crdsOf(dialects).map(isBehind))).includes(true);
}
