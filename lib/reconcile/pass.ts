import { randomUUID } from 'node:crypto';
import type { Dialect } from '../dialects/dialect.ts';
import { isInScope } from '../dialects/scope.ts';
import { isOwnBug } from '../failures/failure.ts';
import { pendingRetry } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { apply } from '../release/apply/apply.ts';
import { recordFailure } from '../release/decide/faults.ts';
import { runLoop, type World } from '../release/loop.ts';
import { apiVersionOf, type KubeObject } from '../release/object.ts';
import { newPass, type Pass } from '../release/observation.ts';
import { faultOf } from '../rollout/fault.ts';
import type { Settings } from '../settings/settings.ts';
import { execute, logBug } from './execute/execute.ts';
import { observeResource } from './observe.ts';
import type { Worker } from './worker.ts';
import { ordersFor } from '../records/orders.ts';
import type { Pause } from '../release/orders.ts';

/** The pass before its first command, and the resource that it is about. One that is gone is stood in for by its name. */
export function startPass(
  settings: Settings,
  dialect: Dialect,
  { metadata, record }: ReleaseRecord,
  live: KubeObject | undefined,
  ownsCrd: boolean,
  pauses: Pause[] = [],
): { resource: KubeObject; pass: Pass } {
  const { key, state, crashes, dueAt } = record;
  const { uid = live?.metadata.uid, generation } = state.resource ?? {};
  const isPresent = live !== undefined && live.metadata.uid === uid;
  const name = { name: key.name, namespace: key.namespace || undefined, uid, generation };
  const resource = isPresent
    ? live
    : { apiVersion: apiVersionOf(dialect.type), kind: dialect.type.kind, metadata: name };
  const presence = isPresent ? 'present' : live ? 'replaced' : 'gone';
  const isEdited = generation !== undefined && generation !== resource.metadata.generation;
  // The namespace may be another controller's by now. If it comes back, the rollout is resumed from Helm's storage.
  const rollout = isInScope(dialect.namespaces, key.namespace) ? state.rollout : undefined;
  const pass = newPass(
    { ...state, rollout },
    {
      resource: { ...observeResource(dialect, resource, ownsCrd), presence, retryToken: pendingRetry(metadata) },
      orders: ordersFor(metadata, key, pauses, Date.now()),
      ...{ settings, dueAt, passId: randomUUID(), jitter: Math.random() },
      crashes: isEdited ? undefined : crashes,
    },
  );
  return { resource, pass };
}

/** Runs the loop against the cluster. A fault in the state machine itself ends the pass, and is put on the release. */
export async function runPass(worker: Worker, start: Pass): Promise<Pass> {
  let latest = start;
  const world: World = { execute: (command, pass) => execute(worker, command, (latest = pass)), now: Date.now };
  try {
    return await runLoop(start, world);
  } catch (error) {
    if (!isOwnBug(error)) throw error;
    logBug(worker, error);
    const now = Date.now();
    const failure = recordFailure({ ...latest, now }, faultOf(error, worker.lock.step, worker.secrets));
    const failed = apply(latest, failure, { result: undefined }, now);
    return await runLoop(apply(failed, { do: 'end' }, { result: undefined }, now), world);
  } finally {
    await worker.withdrawProgress?.();
  }
}
