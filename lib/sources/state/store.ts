import { LRUCache } from 'lru-cache';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/error.ts';
import { configMaps } from '../../kube/types.ts';
import type { ObjectMeta } from '../../release/object.ts';
import type { Settings } from '../../settings/settings.ts';
import { emptyState, keptFor, type SourceState } from './state.ts';

export interface Stored {
  state: SourceState;
  /** Absent while nothing is stored. */
  version?: string;
}

export interface SourceName {
  /** A digest of the URL and the credentials. */
  key: string;
  /** For people; without credentials. */
  url: string;
}

export interface StateStore {
  read: (source: SourceName) => Promise<Stored>;
  /** Resolves to `undefined` when someone else has written since `version`. */
  swap: (source: SourceName, next: Stored) => Promise<Stored | undefined>;
}

interface StateMap {
  metadata: ObjectMeta;
  data?: { formatVersion?: string; url?: string; state?: string };
}

const formatVersion = '1';
const kindLabel = 'helmq.dev/kind';
const usedAtAnnotation = 'helmq.dev/used-at';

/** What cannot be read is only knowledge that is lost: the source is asked again. */
function stateOf(map: StateMap | undefined): SourceState {
  if (map?.data?.formatVersion !== formatVersion) return emptyState;
  try {
    return { ...emptyState, ...(JSON.parse(map.data.state ?? '') as SourceState) };
  } catch {
    return emptyState;
  }
}

/** For a ConfigMap that is deleted once it has not been written for a week. */
export function prunableMetadata(name: string, annotations: Record<string, string> = {}): ObjectMeta {
  return {
    name,
    labels: { [kindLabel]: 'source' },
    annotations: { ...annotations, [usedAtAnnotation]: new Date().toISOString() },
  };
}

export function clusterStore(kube: KubeClient, { systemNamespace: namespace }: Settings): StateStore {
  const nameOf = ({ key }: SourceName): string => `source-${key}`;
  return {
    async read(source) {
      const map = await kube.get<StateMap>({ type: configMaps, namespace, name: nameOf(source) });
      return { state: stateOf(map), version: map?.metadata.resourceVersion };
    },
    async swap(source, { state, version }) {
      const address = { type: configMaps, namespace, name: nameOf(source) };
      const metadata = { ...prunableMetadata(address.name), resourceVersion: version };
      const data = { formatVersion, url: source.url, state: JSON.stringify(state) };
      const body = { apiVersion: 'v1', kind: 'ConfigMap', metadata, data };
      const written = await (version
        ? kube.replace(address, body, { metadataOnly: true }).catch(ignoring(404, 409))
        : kube.create(address, body, { metadataOnly: true }).catch(ignoring(409)));
      return written && { state, version: written.metadata.resourceVersion };
    },
  };
}

/** For commands that run without a cluster. */
export function memoryStore(): StateStore {
  const states = new LRUCache<string, Stored>({ max: 1000 });
  return {
    read: ({ key }) => Promise.resolve(states.get(key) ?? { state: emptyState }),
    swap({ key }, { state, version }) {
      if (states.get(key)?.version !== version) return Promise.resolve(undefined);
      const stored = { state, version: String(Number(version ?? 0) + 1) };
      states.set(key, stored);
      return Promise.resolve(stored);
    },
  };
}

/** Deletes what is known of sources that were neither polled nor probed for a week, and says how many those were. */
export async function pruneSourceStates(kube: KubeClient, settings: Settings, now: number | Date): Promise<number> {
  const collection = { type: configMaps, namespace: settings.systemNamespace };
  const maps = await kube.list(collection, { labelSelector: `${kindLabel}=source`, metadataOnly: true });
  let deleted = 0;
  for (const { name, resourceVersion, annotations } of maps.map(({ metadata }) => metadata)) {
    if (Number(now) - Date.parse(annotations?.[usedAtAnnotation] ?? '') < keptFor) continue;
    if (await kube.delete({ ...collection, name }, { preconditions: { resourceVersion } }).catch(ignoring(409)))
      deleted++;
  }
  return deleted;
}
