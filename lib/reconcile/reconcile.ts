import { concerns, type Dialect } from '../dialects/dialect.ts';
import { LockLost, messageOf } from '../failures/failure.ts';
import { logWith } from '../log/log.ts';
import type { WorkMessage } from '../queue/messages.ts';
import { RecordLock } from '../records/lock.ts';
import { fingerprintOf, pendingRetry, publishedIn } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import { formatKey } from '../release/key.ts';
import { typeName } from '../release/object.ts';
import { startPass, runPass } from './pass.ts';
import { anyReferenceChanged, ownsCrd } from './references.ts';
import type { Invocation, Services } from './services.ts';
import { unlock } from './unlock.ts';
import { Worker } from './worker.ts';

// Clocks differ a little between hosts.
const earlyMs = 250;

export function dialectFor({ dialects }: Pick<Services, 'dialects'>, type: string): Dialect | undefined {
  return dialects.find((dialect) => typeName(dialect.type) === type);
}

/** One pass over one release: look, lock, run the loop, report, unlock. With nothing to do, it writes nothing. */
export async function reconcile(
  services: Services,
  dialect: Dialect,
  { key, dueAt, endedHolder }: WorkMessage,
  invocation: Invocation,
): Promise<void> {
  const { kube, settings } = services;
  const log = logWith(services.log, { release: formatKey(key) });
  const records = new RecordStore(kube, settings.systemNamespace);
  const found = await records.get(key);
  if (dueAt !== undefined && dueAt !== found?.record.dueAt) return;

  // Read after the record, so that it is never older than what the last worker saw.
  const live = await kube.get({ type: dialect.type, namespace: key.namespace, name: key.name });
  const isCrdOwn = live !== undefined && (await ownsCrd(kube, dialect.type));
  const isManaged = live !== undefined && concerns(dialect, live.metadata, isCrdOwn);
  const seen = fingerprintOf(live?.metadata, isManaged);
  if (found ? dueAt === undefined && !(await needsPass(services, found, seen)) : !isManaged) return;

  // Whoever holds the lock publishes what it saw, and the watcher sends the release again if that is out of date.
  const lock = await RecordLock.acquire(records, key, found, settings.lockLease, endedHolder);
  if (!lock) return;
  try {
    const { resource, pass } = startPass(settings, dialect, lock.record, live, isCrdOwn);
    const worker = new Worker(services, dialect, resource, lock, invocation, log);
    const ended = await runPass(worker, pass);
    // A webhook may be slow on the status or on Events too.
    await worker.pace('end', () => unlock(worker, ended, seen));
  } catch (error) {
    // This worker is alive, so whoever finds its lock must not count a crash.
    await services.queues.work.send({ type: 'work', key, endedHolder: lock.holder }, settings.lockLease / 3);
    log[error instanceof LockLost ? 'warn' : 'error']('cannot end the pass', { error: messageOf(error) });
  } finally {
    lock.stopRenewing();
  }
}

export async function needsPass(
  { kube, dialects }: Services,
  { metadata, record }: ReleaseRecord,
  seen: string,
): Promise<boolean> {
  const published = publishedIn(metadata);
  if (record.lock || published?.seen !== seen || pendingRetry(metadata)) return true;
  if (record.dueAt !== undefined && Date.parse(record.dueAt) <= Date.now() + earlyMs) return true;
  return anyReferenceChanged(kube, dialects, published.references);
}
