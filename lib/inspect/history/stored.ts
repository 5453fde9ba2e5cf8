import { ReleaseStore } from '../../helm/storage.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { ReleaseRecord } from '../../records/record.ts';

/** Helm's storage of a release, read with the user's own rights. It throws if the resource has claimed no release. */
export function storeOf(kube: KubeClient, { record: { state, verdict } }: ReleaseRecord): ReleaseStore {
  if (!state.target) throw new Error(`it has no Helm release: ${verdict.message}`);
  return new ReleaseStore(kube, state.target);
}
