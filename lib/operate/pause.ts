import { createEvent } from '../kube/events.ts';
import { type Exemption, ownPause, pausesOn, widePausesOver } from '../records/orders.ts';
import {
  formatPause,
  hasEnded,
  pauseId,
  pausesAddress,
  removePauses,
  type Scope,
  writePause,
} from '../records/pauses.ts';
import { annotations } from '../records/published.ts';
import type { ReleaseRecord } from '../records/record.ts';
import type { RecordStore } from '../records/store.ts';
import { describeOrder, describeScope, type Order, type Pause } from '../release/orders.ts';
import { timestamp } from '../util/duration.ts';
import { carryOut, type Done, type Step } from './order.ts';

export interface PauseRequest {
  order: Order;
  releases: ReleaseRecord[];
  /** Set for all the releases of a namespace or of the cluster, later ones too. */
  scope?: Scope;
  /** How long the pause lasts, or how long it is lifted for. */
  forMs?: number;
  /** For a resume: end only pauses, and no hold after a rollback. */
  keepHolds?: boolean;
}

export interface PausePlan {
  order: Order;
  steps: Step[];
  /** The changes to pauses of namespaces and of the cluster. */
  wide: { pause: Pause; isRemoved: boolean; outcome: string; reason: string }[];
}

function endOf({ order, forMs }: PauseRequest): { until?: string; text: string } {
  const until = forMs === undefined ? undefined : timestamp(Date.parse(order.at) + forMs);
  return { until, text: until ? ` until ${until}` : '' };
}

export function planPause(request: PauseRequest): PausePlan {
  const { order, releases, scope } = request;
  const { until, text } = endOf(request);
  const pause: Pause = { ...order, until, ...(scope ?? { scope: 'release' }) };
  const outcome = `paused${text}`;
  const event = { reason: 'Paused', text: `Paused${scope ? ` with ${describeScope(pause)}` : ''}${text}` };
  return {
    order,
    wide: scope ? [{ pause, isRemoved: false, outcome, reason: 'Paused' }] : [],
    steps: releases.map((found) => ({
      found,
      outcome,
      event,
      annotations: scope ? undefined : { pause: formatPause(pause) },
    })),
  };
}

/** A release is let out of any wider pause that stays. `pauses` are those of namespaces and of the cluster. */
export function planResume(request: PauseRequest, pauses: Pause[]): PausePlan {
  const { order, releases, scope } = request;
  const now = Date.parse(order.at);
  const { until, text } = endOf(request);
  const current = pauses.filter((pause) => !hasEnded(pause, now));
  const ending = current.filter(
    (pause) => scope?.scope === 'cluster' || (scope && pause.namespace === scope.namespace),
  );
  const staying = current.filter((pause) => !ending.includes(pause));

  const stepFor = (found: ReleaseRecord): Step => {
    const { metadata, record } = found;
    const own = ownPause(metadata);
    const hasOrder = !request.keepHolds && metadata.annotations?.[annotations.rollback] !== undefined;
    const isHeld = hasOrder && record.state.rollback?.phase !== 'over';
    const over = widePausesOver(record.key, staying);
    const exemption: Exemption = { pauses: over.map(pauseId), until };
    const isStill = pausesOn(metadata, record.key, pauses, now).length > 0;
    // A pause that is only lifted for a while comes back unless it is ended.
    const mayReturn =
      (own && !hasEnded(own, now)) ||
      (over.length > 0 && metadata.annotations?.[annotations.exempt] !== JSON.stringify(exemption));
    if (!isStill && !isHeld && !mayReturn) return { found, outcome: 'is not paused' };
    const changes = {
      ...(own && { pause: until ? formatPause({ ...own, liftedUntil: until }) : null }),
      ...(over.length > 0 && { exempt: JSON.stringify(exemption) }),
      ...(hasOrder && { rollback: null }),
    };
    const remarks = [
      isHeld && ', and no longer held after its rollback',
      over[0] && `, while ${describeScope(over[0])} stays paused`,
    ];
    return {
      found,
      outcome: ['resumed', text, ...remarks].filter(Boolean).join(''),
      event: { reason: 'Resumed', text: `Resumed${text}` },
      annotations: Object.keys(changes).length > 0 ? changes : undefined,
    };
  };
  const wide = ending.map((pause) => ({
    pause: { ...pause, liftedUntil: until },
    isRemoved: !until,
    outcome: `resumed${text}`,
    reason: 'Resumed',
  }));
  return { order, wide, steps: releases.map(stepFor) };
}

export async function carryOutPauses(records: RecordStore, { order, steps, wide }: PausePlan): Promise<Done[]> {
  const removed = wide.flatMap(({ pause, isRemoved }) => (isRemoved ? pause : []));
  if (removed.length > 0) await removePauses(records, removed);
  await Promise.all(wide.flatMap(({ pause, isRemoved }) => (isRemoved ? [] : writePause(records, pause))));
  const { type, namespace, name = '' } = pausesAddress(records);
  for (const { pause, outcome, reason } of wide) {
    const event = {
      type: 'Normal',
      reason,
      message: `${describeScope(pause)} was ${outcome} ${describeOrder(order)}`,
    } as const;
    // The releases' own Events say the same, and report a lack of rights.
    await createEvent(records.kube, { apiVersion: 'v1', kind: type.kind, namespace, name }, event).catch(() => {});
  }
  return carryOut(records, steps, order);
}
