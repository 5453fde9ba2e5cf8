import pMap from 'p-map';
import { heldFinalizers } from '../dialects/dialect.ts';
import { messageOf } from '../failures/failure.ts';
import { startEmbeddedQueue } from '../hosts/process/embedded-queue.ts';
import { createServices } from '../hosts/services.ts';
import { ignoring } from '../kube/error.ts';
import type { Log } from '../log/log.ts';
import { markDisowned } from '../operate/disown.ts';
import { connectQueues } from '../queue/queues.ts';
import { reconcile } from '../reconcile/reconcile.ts';
import type { Services } from '../reconcile/services.ts';
import { RecordStore } from '../records/store.ts';
import type { Settings } from '../settings/settings.ts';
import { sleepUnlessAborted } from '../util/sleep.ts';
import type { Held } from './plan.ts';
import { initCluster } from '../hosts/init.ts';

const atOnce = 8;
const againMs = 1000;

/**
 * Does what `helmq disown` asks of a running helmq, with the same passes: a rollout is finished, the objects are handed
 * to the Helm CLI, and the finalizer goes. Resolves with the reason for each resource that is not free at the deadline.
 */
export async function freeAll(
  { kube }: RecordStore,
  { held, settings, log }: { held: Held[]; settings: Settings; log: Log },
  deadline: AbortSignal,
): Promise<Map<Held, string>> {
  // A pass needs somewhere for its record, even if helmq's namespace has been deleted.
  if (held.length > 0) await initCluster(kube, settings.systemNamespace, []);
  // A pass sends its wake-ups somewhere. Nothing reads them, since each release is simply tried again.
  const queue = await startEmbeddedQueue();
  const queues = connectQueues(queue.location);
  const services = await createServices({ settings, log, queues, connection: kube.connection, refuseLoopback: false });
  const waiting = new Map(held.map((each) => [each, 'it has not had its turn']));
  const attempt = async (each: Held): Promise<void> => {
    const reason = deadline.aborted ? waiting.get(each) : await free(services, each, deadline).catch(messageOf);
    if (reason === undefined) waiting.delete(each);
    else waiting.set(each, reason);
  };
  try {
    while (waiting.size > 0 && !deadline.aborted) {
      await pMap([...waiting.keys()], attempt, { concurrency: atOnce });
      if (waiting.size > 0) await sleepUnlessAborted(againMs, deadline);
    }
    return waiting;
  } finally {
    services.kube.close();
    queues.close();
    await queue.stop();
  }
}

/** One pass. Resolves with what the release still waits for, if anything. */
async function free(
  services: Services,
  { key, dialect, resource }: Held,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { kube, settings } = services;
  const records = new RecordStore(kube, settings.systemNamespace);
  if (resource) await markDisowned(kube, resource).catch(ignoring(404));
  // With the record's own `dueAt`, the pass does not wait for that time.
  const dueAt = (await records.get(key))?.record.dueAt;
  await reconcile(services, dialect, { key, dueAt }, { signal });

  const { lock, state, verdict } = (await records.get(key))?.record ?? {};
  if (lock) return 'another worker has it';
  if (state && (state.hold !== 'disowned' || state.rollout)) return verdict?.message;
  const metadata = resource && (await kube.getMetadata(resource));
  return metadata && heldFinalizers(dialect, metadata).length > 0 ? 'it still has its finalizer' : undefined;
}
