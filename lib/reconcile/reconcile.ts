import { concerns, type Dialect } from '../dialects/dialect.ts';
import { messageOf } from '../failures/failure.ts';
import { type Log, logWith } from '../log/log.ts';
import type { WorkMessage } from '../queue/messages.ts';
import { releaseClaim } from '../records/claims.ts';
import { LockLost, RecordLock } from '../records/lock.ts';
import { fingerprintOf, pendingRetry, publishedIn } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { RecordStore } from '../records/store.ts';
import { timestamp } from '../util/duration.ts';
import { formatKey } from '../release/key.ts';
import { type KubeObject, typeName } from '../release/object.ts';
import { Pass } from './pass.ts';
import { anyReferenceChanged, ownsCrd } from './references.ts';
import { report } from './report.ts';
import { nextDueAt } from './schedule.ts';
import type { Services } from './services.ts';
import { work } from './work.ts';

// A wait this short goes by a delayed message. The watcher steps in only if that message is late.
const maxDelayMs = 60_000;
const lateMs = 5000;
// Clocks differ a little between hosts.
const earlyMs = 250;
const reportAgainMs = 10_000;

export function dialectFor({ dialects }: Pick<Services, 'dialects'>, type: string): Dialect | undefined {
  return dialects.find((dialect) => typeName(dialect.type) === type);
}

/** One pass over one release: look, lock, work, report, unlock. With nothing to do, it writes nothing. */
export async function reconcile(
  services: Services,
  dialect: Dialect,
  { key, dueAt }: WorkMessage,
  signal: AbortSignal,
): Promise<void> {
  const { kube, settings } = services;
  const log = logWith(services.log, { release: formatKey(key) });
  const records = new RecordStore(kube, settings.systemNamespace);
  const found = await records.get(key);
  if (dueAt !== undefined && dueAt !== found?.record.dueAt) return;

  // Read after the record, so that it is never older than what the last worker saw.
  const resource = await kube.get({ type: dialect.type, namespace: key.namespace, name: key.name });
  const claimed = resource !== undefined && concerns(dialect, resource.metadata, await ownsCrd(kube, dialect.type));
  const seen = fingerprintOf(resource?.metadata, claimed);
  if (found ? dueAt === undefined && !(await needsPass(services, found, seen)) : !claimed) return;

  // Whoever holds the lock publishes what it saw, and the watcher sends the release again if that is out of date.
  const lock = await RecordLock.acquire(records, key, found, settings.lockLease);
  if (!lock) return;
  try {
    const owner = found?.record.state.resource?.uid;
    if (resource && (owner ?? resource.metadata.uid) === resource.metadata.uid) {
      await runPass(new Pass(services, dialect, resource, lock, signal, log), claimed, seen);
    } else {
      await forget(records, lock, resource, log);
    }
  } catch (error) {
    if (!(error instanceof LockLost)) throw error;
    log.warn(messageOf(error));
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

async function runPass(pass: Pass, claimed: boolean, seen: string): Promise<void> {
  const { services, lock, state } = pass;
  const { key, verdict: before } = lock.record.record;
  const retried = pendingRetry(lock.record.metadata);
  const isOver = await work(pass, { claimed, retried });

  // The pass's signal may have fired by now, and what was done must still be told and saved.
  const kube = services.kube.scoped({ beforeWrite: lock.assertHeld });
  const reported = await report(pass, kube, { before, status: claimed && !isOver });
  if (isOver) return lock.deleteRecord();

  const now = Date.now();
  if (!reported) pass.lookAgainAt = Math.min(pass.lookAgainAt ?? Infinity, now + reportAgainMs);
  const dueAt = nextDueAt(pass, services.settings, now, Math.random());
  const isSoon = dueAt !== undefined && dueAt - now < maxDelayMs && !pass.signal.aborted;
  const references = { ...pass.references, ...pass.storageReferences };
  const published = {
    seen,
    references,
    wakeAt: isSoon ? dueAt + lateMs : dueAt,
    failing: state.alerted,
    ...(retried && { retried }),
  };
  await lock.unlock(state, published, dueAt);
  if (!isSoon) return;
  await services.queues.work
    .send({ type: 'work', key, dueAt: timestamp(dueAt) }, dueAt - Date.now())
    .catch((error: unknown) => {
      pass.log.warn('cannot send the delayed message, so the watcher will wake the release', {
        error: messageOf(error),
      });
    });
}

/** The resource went without its finalizer, which is how people ask for a release to be left installed. */
async function forget(
  records: RecordStore,
  lock: RecordLock,
  successor: KubeObject | undefined,
  log: Log,
): Promise<void> {
  const { target } = lock.record.record.state;
  if (target) {
    await releaseClaim(records, lock.record, target);
    log.info(
      `the resource was ${successor ? 'replaced' : 'removed'} without an uninstall, and its release is left as it is`,
    );
  }
  await lock.deleteRecord();
}
