// The page's way to lib/operate, which is all that it can change.
import pMap from 'p-map';
import { carryOut, type Done, newOrder, writesAtOnce } from '../operate/order.ts';
import { carryOutPauses, planPause, planResume } from '../operate/pause.ts';
import { planRetry } from '../operate/retry.ts';
import { planRollback, type RollbackStep } from '../operate/rollback.ts';
import { readPauses, type Scope } from '../records/pauses.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { formatKey, shortName } from '../release/key.ts';
import { describeScope, type Order } from '../release/orders.ts';
import { parseDuration } from '../util/duration.ts';
import type { Board } from './board.ts';
import { noSuchRelease, Refusal } from './guard.ts';
import type { OrderRequest, OrderResult, RedriveResult } from './protocol.ts';
import type { Source } from './source.ts';
import { describeTrouble, impatient } from './vitals.ts';

interface Plan {
  steps: RollbackStep[];
  wide: string[];
  carryOut(): Promise<Done[]>;
}

// A request can lie unread while this process is stopped, and its sender has long given up on it.
const maxAgeMs = 15_000;

/** Says what an order would do, and writes nothing. */
export async function previewOrder(board: Board, request: OrderRequest): Promise<OrderResult> {
  const { steps, wide } = await planOrder(board, request);
  return resultOf(board, request, steps, wide);
}

export function checkAge({ seenAt }: OrderRequest): void {
  if (seenAt !== undefined && Date.now() - seenAt > maxAgeMs) {
    throw new Refusal(409, 'Nothing was changed: the page was out of date when this was asked for. Try again.');
  }
}

/** One release that cannot be changed stops no other. */
export async function giveOrder(board: Board, request: OrderRequest): Promise<OrderResult> {
  const plan = await planOrder(board, request);
  const done = await plan.carryOut();
  if (plan.wide.length > 0) await board.refresh();
  return resultOf(board, request, done, plan.wide);
}

export async function redrive(source: Source, ids: string[]): Promise<RedriveResult> {
  const { steps } = await source.give({ action: 'retry', ids });
  const refused = steps.find(({ effect }) => effect === 'refused');
  const name = refused && source.nameOf(refused.id);
  const fault = name ? `${name} ${refused.outcome}` : refused?.outcome;
  return { redriven: steps.filter(({ effect }) => effect === 'change').length, fault };
}

async function planOrder(board: Board, request: OrderRequest): Promise<Plan> {
  const { store } = board;
  const { action, all, revisions, duration } = request;
  const order = await orderNow(board, request.reason);
  const releases = releasesOf(board, request);
  const { heartbeat, pauses } = board.surroundings;
  if (action === 'pause' || action === 'resume') {
    const scope: Scope | undefined = all && { scope: all.namespace ? 'namespace' : 'cluster', ...all };
    const asked = { order, releases, scope, forMs: duration ? parseDuration(duration) : undefined };
    const plan = action === 'pause' ? planPause(asked) : planResume(asked, await readPauses(store));
    const wide = plan.wide.map(({ pause, outcome }) => `${describeScope(pause)}: ${outcome}`);
    return { steps: plan.steps, wide, carryOut: () => carryOutPauses(store, plan) };
  }
  const stepFor = (found: ReleaseRecord): RollbackStep | Promise<RollbackStep> =>
    action === 'retry'
      ? planRetry(found, order, heartbeat, pauses)
      : planRollback(store.kube, found, order, revisions?.[formatKey(found.record.key)], heartbeat);
  const steps = await pMap(releases, stepFor, { concurrency: writesAtOnce });
  return { steps, wide: [], carryOut: () => carryOut(store, steps, order) };
}

/** A write to a cluster that does not answer may take effect at any later time, so none is sent to one. */
async function orderNow(board: Board, reason: string | undefined): Promise<Order> {
  const refusal = (trouble: string): Refusal => new Refusal(503, `Nothing was changed. ${trouble}`);
  const { fault } = board.vitals;
  if (fault) throw refusal(fault);
  return newOrder(impatient(board.store, 10_000).kube, reason).catch((error: unknown) => {
    throw refusal(describeTrouble(error));
  });
}

function releasesOf(board: Board, { ids, all }: OrderRequest): ReleaseRecord[] {
  if (!all) return [...new Set(ids)].flatMap((id) => board.get(id)?.found ?? []);
  return board.all().flatMap(({ found, row }) => (!all.namespace || row.namespace === all.namespace ? found : []));
}

function resultOf(board: Board, { ids }: OrderRequest, done: (Done & RollbackStep)[], wide: string[]): OrderResult {
  const unknown = [...new Set(ids)].filter((id) => !board.get(id));
  const steps = done.map(({ found: { record }, outcome, isRefused, event, to }): OrderResult['steps'][number] => ({
    id: formatKey(record.key),
    name: shortName(record.key),
    outcome,
    effect: isRefused ? 'refused' : event ? 'change' : 'none',
    to,
  }));
  const eventFault = done.find((step) => step.eventFault)?.eventFault;
  return {
    steps: [...unknown.map((id) => ({ id, name: id, outcome: noSuchRelease, effect: 'refused' as const })), ...steps],
    wide,
    warning: eventFault && `The order stands, but its Event could not be left: ${eventFault}`,
  };
}
