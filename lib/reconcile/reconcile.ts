import { concerns, type Dialect } from '../dialects/dialect.ts';
import { LockLost, messageOf } from '../failures/failure.ts';
import { logWith } from '../log/log.ts';
import type { WorkMessage } from '../queue/messages.ts';
import { RecordLock } from '../records/lock.ts';
import { readPoll } from '../records/polls.ts';
import { digestOfOrders, fingerprintOf, pendingRequest, publishedIn } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { ifLater, RecordStore } from '../records/store.ts';
import { formatKey } from '../release/key.ts';
import { typeName } from '../release/object.ts';
import { startPass, runPass } from './pass.ts';
import { earlyMs, pollSource } from './poll.ts';
import { anyReferenceChanged, ownsCrd } from './references.ts';
import type { Invocation, Services } from './services.ts';
import { unlock } from './unlock.ts';
import { Worker } from './worker.ts';
import { readPausesForPass } from '../records/pauses.ts';

export function dialectFor({ dialects }: Pick<Services, 'dialects'>, type: string): Dialect | undefined {
  return dialects.find((dialect) => typeName(dialect.type) === type);
}

/** One pass over one release: look, lock, run the loop, report, unlock. With nothing to do, it writes nothing. */
export async function reconcile(
  services: Services,
  dialect: Dialect,
  { key, dueAt, endedHolder, objects, poll }: WorkMessage,
  invocation: Invocation,
): Promise<void> {
  const { kube, settings } = services;
  if (poll !== undefined && (await pollSource(services, dialect, { key, source: poll }, invocation))) return;
  const log = logWith(services.log, { release: formatKey(key) });
  const records = new RecordStore(kube, settings.systemNamespace);
  const found = await records.get(key).catch(ifLater((error) => error));
  if (found instanceof Error) return log.warn('left alone, since a newer helmq has it', { reason: found.message });
  if (dueAt !== undefined && dueAt !== found?.record.dueAt) return;
  // The watcher compares the objects with the newer record, and sends the release again if need be.
  if (objects && objects.record !== found?.metadata.resourceVersion) return;

  // Read after the record, so that it is never older than what the last worker saw.
  const live = await kube.get({ type: dialect.type, namespace: key.namespace, name: key.name });
  const isCrdOwn = live !== undefined && (await ownsCrd(kube, dialect.type));
  const isManaged = live !== undefined && concerns(dialect, live.metadata, isCrdOwn);
  const seen = fingerprintOf(live?.metadata, isManaged);
  const isCalledFor = (dueAt ?? objects ?? poll) !== undefined;
  if (found ? !isCalledFor && !(await needsPass(services, found, seen)) : !isManaged) return;
  const isHealthOnly =
    found !== undefined && (objects?.need === 'health' || wasLeftAlone(found)) && isAtRest(found, seen);

  const { pauses, version } = await readPausesForPass(records);
  // Whoever holds the lock publishes what it saw, and the watcher sends the release again if that is out of date.
  const lock = await RecordLock.acquire(records, key, found, settings.lockLease, endedHolder);
  if (!lock) return;
  try {
    const { resource, pass } = startPass(settings, dialect, lock.record, live, isCrdOwn, pauses);
    const met = { seen, orders: digestOfOrders(lock.record.metadata), pausesVersion: version };
    const worker = new Worker(services, dialect, resource, lock, invocation, log);
    const ended = await runPass(worker, { ...pass, observed: { ...pass.observed, isHealthOnly } });
    // A webhook may be slow on the status or on Events too.
    await worker.pace('end', () => unlock(worker, ended, met, objects?.isChanged ?? false));
  } catch (error) {
    // This worker is alive, so whoever finds its lock must not count a crash.
    await services.queues.work.send({ type: 'work', key, endedHolder: lock.holder }, settings.lockLease / 3);
    log[error instanceof LockLost ? 'warn' : 'error']('cannot end the pass', { error: messageOf(error) });
  } finally {
    lock.stopRenewing();
  }
}

export async function needsPass(
  { kube, dialects, settings }: Services,
  found: ReleaseRecord,
  seen: string,
): Promise<boolean> {
  const published = publishedIn(found.metadata);
  // An older helmq followed no objects.
  if (!published?.objects || isOutOfDate(found, seen)) return true;
  const { poll, references } = published;
  if (poll && poll.dueAt <= Date.now() + earlyMs) {
    const latest = await readPoll(kube, settings.systemNamespace, poll.source);
    if (latest && latest.answer !== poll.answer) return true;
  }
  return anyReferenceChanged(kube, dialects, references);
}

function isOutOfDate({ metadata, record }: ReleaseRecord, seen: string): boolean {
  if (record.lock || publishedIn(metadata)?.seen !== seen || pendingRequest(metadata)) return true;
  return record.dueAt !== undefined && Date.parse(record.dueAt) <= Date.now() + earlyMs;
}

/** Whether the release is waiting for none of its objects. */
function isAtRest(found: ReleaseRecord, seen: string): boolean {
  const { rollout, failure } = found.record.state;
  return !rollout && failure?.step !== 'drift' && !isOutOfDate(found, seen);
}

/** An older helmq gave it no periodic pass, so its first pass under this one must repair no drift. */
function wasLeftAlone({ metadata, record }: ReleaseRecord): boolean {
  return !publishedIn(metadata)?.objects && record.dueAt === undefined && record.state.drift?.repaired === true;
}
