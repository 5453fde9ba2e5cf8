import { isInScope } from '../dialects/scope.ts';
import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { createEvent } from '../kube/events.ts';
import { storeOutgoing } from '../records/outgoing.ts';
import { formatKey } from '../release/key.ts';
import type { Pass, ResourceEvent } from '../release/observation.ts';
import { verdictOf } from '../release/verdict.ts';
import { timestamp } from '../util/duration.ts';
import { sameJson } from '../util/json.ts';
import { clusterInputs } from './references.ts';
import { withdrawHealth, writeStatus } from './status.ts';
import type { Worker } from './worker.ts';

/** Writes the statuses and the Events. One that cannot be written stops no other. Resolves to true if all were. */
export async function report(worker: Worker, pass: Pass): Promise<boolean> {
  const { dialect, resource, services, lock } = worker;
  const { state, observed } = pass;
  // The pass's signal may have fired by now, and what was done must still be told.
  const kube = services.kube.scoped({ beforeWrite: lock.assertHeld });
  const { presence, isManaged, isDeleting } = observed.resource;
  // Otherwise the status is another controller's to write, or the resource is gone.
  const hasStatus = presence === 'present' && isManaged && !observed.ending?.isOver;
  const isHandedBack =
    presence === 'present' && !isManaged && !isDeleting && isInScope(dialect.namespaces, resource.metadata.namespace);
  const tasks = {
    status: async () => (hasStatus ? writeStatus(worker, kube, state) : isHandedBack && withdrawHealth(worker, kube)),
    "sources' status": async () =>
      hasStatus &&
      !observed.isHealthOnly &&
      dialect.report?.(resource, state, clusterInputs(kube, {}, worker.watched), kube),
    Event: () => recordEvents(worker, kube, pass),
    'events for Flux': async () => services.storesEvents && storeFluxEvents(worker, kube, pass),
  };
  let complete = true;
  for (const [name, task] of Object.entries(tasks)) {
    await task().catch((error: unknown) => {
      complete = false;
      worker.log.error(`cannot write the ${name}`, { error: worker.secrets.mask(messageOf(error)) });
    });
  }
  return complete;
}

async function storeFluxEvents(worker: Worker, kube: KubeClient, { state, observed }: Pass): Promise<void> {
  const { dialect, resource, startState, startedAt, lock, records } = worker;
  const result = { before: startState, after: state, events: observed.events, startedAt, now: Date.now() };
  const release = formatKey(lock.record.record.key);
  for (const event of dialect.events?.(resource, result) ?? []) {
    await storeOutgoing(kube, records.namespace, { type: 'event', at: timestamp(), release, event });
  }
}

async function recordEvents(worker: Worker, kube: KubeClient, { state, observed }: Pass): Promise<void> {
  const [before, verdict] = [worker.startVerdict, verdictOf(state)];
  const isNews =
    verdict.status === 'Unknown' ? verdict.reason !== before.reason && state.hold : !sameJson(verdict, before);
  const change: ResourceEvent = { ...verdict, type: verdict.status === 'False' ? 'Warning' : 'Normal' };
  const { apiVersion, kind, metadata } = worker.resource;
  const { name, namespace, uid } = metadata;
  for (const event of [...observed.events, ...(isNews ? [change] : [])]) {
    worker.log[event.type === 'Warning' ? 'warn' : 'info'](event.message, { reason: event.reason });
    // A namespace that is being deleted takes no new objects.
    await createEvent(kube, { apiVersion, kind, name, namespace, uid }, event).catch(ignoring(403, 404));
  }
}
