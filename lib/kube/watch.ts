import { createInterface } from 'node:readline';
import type { KubeObject, ObjectMeta } from '../release/object.ts';
import { fromJson } from '../util/json.ts';
import { acceptMetadata, type Address, type KubeClient, pathOf } from './client.ts';
import { type ApiStatus, KubeError } from './error.ts';

export interface MetadataEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  metadata: ObjectMeta;
}

const defaultSeconds = 120;
/** A watch that breaks sooner than this was refused, and not merely cut for being idle. */
const shortWatchMs = 1000;

interface WatchOptions {
  resourceVersion: string;
  labelSelector?: string;
  /** When the server is to end the watch. */
  timeoutSeconds?: number;
  /** Called once the server has accepted the watch. */
  onOpen?: () => void;
}

export async function* watchMetadata(
  kube: KubeClient,
  address: Address,
  options: WatchOptions,
): AsyncIterable<MetadataEvent> {
  for await (const { type, object } of watchObjects<KubeObject>(kube, address, options, acceptMetadata)) {
    yield { type, metadata: object.metadata };
  }
}

/** Follows a collection from a version until the server ends the watch. A version too old throws a 410. */
export async function* watchObjects<T>(
  kube: KubeClient,
  address: Address,
  { timeoutSeconds = defaultSeconds, onOpen, ...options }: WatchOptions,
  accept?: string,
): AsyncIterable<{ type: MetadataEvent['type']; object: T }> {
  const response = await kube.open({
    method: 'GET',
    path: pathOf(address),
    query: { ...options, watch: true, allowWatchBookmarks: true, timeoutSeconds },
    accept,
    // No bookmark is promised, so a sound watch may be silent until the server ends it. Only a dead one stays so.
    silenceMs: timeoutSeconds * 1100 + 2000,
  });
  onOpen?.();
  const startedAt = Date.now();
  try {
    for await (const line of createInterface({ input: response })) {
      const event = fromJson(line) as { type: 'ERROR'; object: ApiStatus } | { type: MetadataEvent['type']; object: T };
      if (event.type === 'ERROR') throw new KubeError(event.object.code ?? 500, event.object);
      yield event;
    }
  } catch (error) {
    kube.scope.signal?.throwIfAborted();
    // Load balancers cut idle connections. If the server is gone, the next watch will say so.
    const wasCut = (error as NodeJS.ErrnoException).code === 'ECONNRESET' && Date.now() - startedAt > shortWatchMs;
    if (!wasCut) throw error;
  } finally {
    response.destroy();
  }
}
