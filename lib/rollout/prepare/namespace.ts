import type { HelmRelease } from '../../helm/release.ts';
import { ignoring } from '../../kube/error.ts';
import { namespaces } from '../../kube/types.ts';
import { identityOf } from '../../release/object.ts';
import type { RolloutContext } from '../context.ts';
import { objectsOf } from '../objects/manifest.ts';
import { withOwnership } from '../objects/marks.ts';

/**
 * Creates the release's namespace if it is missing, and resolves with whether it did. The chart may render it too, or
 * what Kubernetes puts into it.
 */
export async function createNamespace(context: RolloutContext, release: HelmRelease): Promise<boolean> {
  const { kube, fieldManager } = context;
  const name = release.namespace;
  const address = { type: namespaces, name };
  // A tenant that may not create namespaces can still install into one that exists.
  if (await kube.getMetadata(address).catch(ignoring(403))) return false;
  const refs = (await objectsOf(context, release, 'refuse')).map(({ ref }) => ref);
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels: { name } } };
  const isRendered = refs.some((ref) => identityOf(ref) === identityOf({ ...namespace, name }));
  const body = isRendered ? withOwnership(namespace, release) : namespace;
  if (!(await kube.create(address, body, { fieldManager }).catch(ignoring(409)))) return false;
  // Helm checks ownership first, and so never finds the `default` ServiceAccount in its way.
  for (const ref of refs) if (ref.namespace === name) context.live.set(identityOf(ref), undefined);
  return true;
}
