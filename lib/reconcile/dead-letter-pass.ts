import { concerns } from '../dialects/dialect.ts';
import type { DeadLetter, WorkMessage } from '../queue/messages.ts';
import { RecordLock } from '../records/lock.ts';
import { fingerprintOf } from '../records/published.ts';
import { ifLater, isDeadLetter, RecordStore } from '../records/store.ts';
import { formatKey, type ReleaseKey } from '../release/key.ts';
import { apply } from '../release/apply/apply.ts';
import { recordFailure } from '../release/decide/faults.ts';
import { startPass } from './pass.ts';
import { dialectFor, needsPass } from './reconcile.ts';
import { ownsCrd } from './references.ts';
import type { Services } from './services.ts';

// A worker sends its dead letter just before it saves the record.
const unsavedMs = 2000;

/** For one pass over the dead-letter queue: says which of a cluster's messages stay. A dead release keeps one letter. */
export function letterJudge(services: Services): (message: WorkMessage | DeadLetter) => Promise<boolean> {
  const records = new RecordStore(services.kube, services.settings.systemNamespace);
  const seen = new Set<string>();
  const stillStands = async ({ key, time }: DeadLetter): Promise<boolean> => {
    const found = await records.get(key);
    const isCurrent = found !== undefined && isDeadLetter(found) && found.record.state.failure?.deadLetteredAt === time;
    if (!isCurrent) return found?.record.lock !== undefined || Date.now() - Date.parse(time) < unsavedMs;
    return seen.size < seen.add(formatKey(key)).size;
  };
  const stays = async (message: WorkMessage | DeadLetter): Promise<boolean> =>
    'time' in message ? stillStands(message) : !(await explainArrival(services, records, message.key));
  return (message) => stays(message).catch(ifLater(() => true));
}

/** The queue's own redrive policy moved a message here. Resolves to true once its record has taken that over. */
async function explainArrival(services: Services, records: RecordStore, key: ReleaseKey): Promise<boolean> {
  const { kube, settings } = services;
  const dialect = dialectFor(services, key.type);
  if (!dialect) return false;
  const found = await records.get(key);
  const resource = await kube.get({ type: dialect.type, namespace: key.namespace, name: key.name });
  const isCrdOwn = await ownsCrd(kube, dialect.type);
  if (!resource || !concerns(dialect, resource.metadata, isCrdOwn)) return true;
  if (found && !(await needsPass(services, found, fingerprintOf(resource.metadata, true)))) return true;

  const lock = await RecordLock.acquire(records, key, found, settings.lockLease);
  if (!lock) return true;
  const now = Date.now();
  const cause =
    "the queue gave up on this release's message before any worker finished it: see the function's errors and throttles";
  // The queue has made the attempts already.
  const { pass } = startPass({ ...settings, transientAttempts: 1 }, dialect, lock.record, resource, isCrdOwn);
  const failure = recordFailure({ ...pass, now }, { kind: 'Transient', step: 'spec', cause });
  await lock.unlock(apply(pass, failure, { result: undefined }, now).state, { wakeAt: now }, now);
  services.log.warn(cause, { release: formatKey(key) });
  return true;
}
