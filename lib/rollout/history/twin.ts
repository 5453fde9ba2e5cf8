import { ReleaseError } from '../../failures/failure.ts';
import { ReleaseStore } from '../../helm/storage.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import { sinceLastUninstall } from '../../release/history.ts';
import type { ReleaseTarget } from '../../release/spec.ts';

/**
 * Finds an installed release of the same name and namespace that is stored elsewhere: in the release's own namespace, as
 * the Helm CLI would store it, or in one of `places`. Helm's marks on an object cannot tell the two apart.
 */
export async function findTwin(
  kube: KubeClient,
  target: ReleaseTarget,
  places: Pick<ReleaseTarget, 'storageNamespace' | 'driver'>[],
): Promise<ReleaseTarget | undefined> {
  const beside = (['secret', 'configmap'] as const).map((driver) => ({ storageNamespace: target.namespace, driver }));
  const seen = new Set([`${target.driver}/${target.storageNamespace}`]);
  for (const { storageNamespace, driver } of [...beside, ...places]) {
    if (seen.has(`${driver}/${storageNamespace}`)) continue;
    seen.add(`${driver}/${storageNamespace}`);
    const twin = { ...target, storageNamespace, driver };
    if (await isInstalled(new ReleaseStore(kube, twin))) return twin;
  }
  return undefined;
}

async function isInstalled(store: ReleaseStore): Promise<boolean> {
  const newest = sinceLastUninstall((await store.history().catch(ignoring(403))) ?? []).at(-1);
  if (!newest || newest.status === 'uninstalling') return false;
  try {
    return (await store.load(newest.number))?.release.namespace === store.target.namespace;
  } catch (error) {
    // A revision that cannot be decoded may be a twin's.
    if (error instanceof ReleaseError) return true;
    throw error;
  }
}
