import { messageOf } from '../failures/failure.ts';
import { type Look, nextFollowed } from '../records/followed.ts';
import { publishedIn, referenceId, type References } from '../records/published.ts';
import { nextHealthLookAt } from '../release/health.ts';
import type { Pass } from '../release/observation.ts';
import { timestamp } from '../util/duration.ts';
import { report } from './report.ts';
import type { Worker } from './worker.ts';
import { pausesAddress } from '../records/pauses.ts';

// A wait this short goes by a delayed message. The watcher steps in only if that message is late.
const maxDelayMs = 60_000;
const lateMs = 5000;
const reportAgainMs = 10_000;

/** What a pass found at its start, to be compared with what is there later. */
interface Met {
  /** The resource's fingerprint. */
  seen: string;
  orders?: string;
  pausesVersion?: string;
}

/** Reports on a pass that has ended, saves its state, and publishes what should wake the release next. `isWoken` if its objects did. */
export async function unlock(worker: Worker, pass: Pass, met: Met, isWoken: boolean): Promise<void> {
  const { services, lock, signal, log } = worker;
  const { state, observed } = pass;
  const { isOver = false, dueAt: plannedAt, poll, unsent = [] } = observed.ending ?? {};
  const isReported = (await report(worker, pass)) && unsent.length === 0;
  if (isOver) return lock.deleteRecord();

  const now = Date.now();
  const dueAt = isReported ? plannedAt : Math.min(plannedAt ?? Infinity, now + reportAgainMs);
  const isSoon = dueAt !== undefined && dueAt - now < maxDelayMs && !signal.aborted;
  const { retryToken } = observed.resource;
  const references = {
    ...worker.references,
    ...storageReferences(worker, pass),
    ...pauseReferences(worker, pass, met),
  };
  // The pass may have met a pause that came after its start, and that has gone again by now.
  const orders = state.paused?.pause === observed.orders?.pause || !state.paused ? met.orders : 'unread';
  const inputs = { seen: met.seen, orders, references, poll };
  const published = {
    // A look at health has read none of these, so what the last whole pass saw of them stands.
    ...(!observed.isHealthOnly && inputs),
    objects: nextFollowed(publishedIn(lock.record.metadata)?.objects, lookOf(worker, pass, isWoken, now), now),
    wakeAt: isSoon ? dueAt + lateMs : dueAt,
    failing: state.alerted,
    ...(retryToken && { retried: retryToken }),
  };
  await lock.unlock(state, published, dueAt);
  if (!isSoon) return;
  await services.queues.work
    .send({ type: 'work', key: lock.record.record.key, dueAt: timestamp(dueAt) }, dueAt - Date.now())
    .catch((error: unknown) => {
      log.warn('cannot send the delayed message, so the watcher will wake the release', { error: messageOf(error) });
    });
}

function lookOf(worker: Worker, pass: Pass, isWoken: boolean, now: number): Look {
  const { state, observed } = pass;
  const { sightings, hook, isPartial } = worker.context(pass).seen;
  const checksDrift = observed.drift !== undefined && !observed.spec?.isDriftPolled;
  const all = hook && state.rollout ? [hook, ...sightings] : sightings;
  return {
    sightings: checksDrift ? all : all.map((sighting) => ({ ...sighting, content: undefined })),
    ...{ isWoken, isPartial, checksDrift: checksDrift || undefined, pollMs: observed.ending?.pollMs },
    healthAt:
      observed.isHealthOnly && observed.interruption ? now : nextHealthLookAt(state.health, observed.settings, now),
    isHealthOnly: observed.isHealthOnly ?? false,
    hasWritten: observed.hasWritten ?? false,
  };
}

/** Wakes a release that is at rest when anyone else changes its newest revision, or adds one. */
function storageReferences(worker: Worker, pass: Pass): References {
  const { history } = pass.observed;
  if (!history?.isWhole || pass.state.rollout) return {};
  const { store } = worker.context(pass);
  const newest = history.entries.at(-1);
  const references: References = { [referenceId(store.addressOf((newest?.number ?? 0) + 1))]: null };
  // The watcher leaves superseded revisions out of its view.
  if (newest && newest.status !== 'superseded')
    references[referenceId(store.addressOf(newest.number))] = newest.resourceVersion;
  return references;
}

/** Only a release that has met the pause of its namespace or cluster needs a pass when that ends. */
function pauseReferences({ records }: Worker, { state }: Pass, { pausesVersion }: Met): References {
  const isWide = state.paused !== undefined && state.paused.pause.scope !== 'release';
  return isWide ? { [referenceId(pausesAddress(records))]: pausesVersion ?? null } : {};
}
