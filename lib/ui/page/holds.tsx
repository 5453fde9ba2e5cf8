// Pauses, and releases that hold after a rollback, grouped by the order that made them.
import type { RollbackView } from '../../inspect/order-views.ts';
import type { Pause } from '../../release/orders.ts';
import type { Row } from '../protocol.ts';
import { about } from './cluster-names.tsx';
import { counted } from './parts.tsx';
import { subjectOf } from './selection.tsx';

export interface Hold {
  id: string;
  cluster?: string;
  pause?: Pause;
  rollback?: RollbackView;
  rows: Row[];
}

/** A pause of a namespace or of a cluster. */
export interface WidePause {
  cluster?: string;
  pause: Pause;
}

function pauseHold({ cluster, pause }: WidePause): Omit<Hold, 'rows'> {
  return { id: about(cluster, `${pause.namespace ?? ''}/${pause.scope}/${pause.at}`), cluster, pause };
}

export function holdsOn({ cluster, pauses, rollback }: Row): Omit<Hold, 'rows'>[] {
  const held = rollback ? [{ id: about(cluster, `rollback/${rollback.at}`), cluster, rollback }] : [];
  return [...pauses.map((pause) => pauseHold({ cluster, pause })), ...held];
}

/** The widest first. A pause of the cluster or of the namespace shown is among them even if it covers no release. */
export function holdsOf(rows: Row[], wide: WidePause[], namespace: string | undefined): Hold[] {
  const inView = wide.filter(({ pause }) => !namespace || !pause.namespace || pause.namespace === namespace);
  const holds = new Map<string, Hold>(inView.map(pauseHold).map((hold) => [hold.id, { ...hold, rows: [] }]));
  for (const row of rows) {
    for (const hold of holdsOn(row)) {
      if (!holds.has(hold.id)) holds.set(hold.id, { ...hold, rows: [] });
      holds.get(hold.id)?.rows.push(row);
    }
  }
  const rank = ({ pause }: Hold): number => (pause ? ['cluster', 'namespace', 'release'].indexOf(pause.scope) : 3);
  return [...holds.values()].sort((a, b) => rank(a) - rank(b) || a.id.localeCompare(b.id));
}

export function isLifted({ liftedUntil }: Pause): boolean {
  return Date.parse(liftedUntil ?? '') > Date.now();
}

export function scopeName(namespace: string | undefined): string {
  return namespace ? `the namespace ${namespace}` : 'the whole cluster';
}

/** Releases that wait for the same share a line. */
export function describeWaiting(waiting: Row[]): string {
  const groups = [...Map.groupBy(waiting, (row) => row.waiting)].sort(([, a], [, b]) => b.length - a.length);
  const lines = groups
    .slice(0, 3)
    .map(([what, rows]) => `${subjectOf(rows)} ${rows.length > 1 ? 'await' : 'awaits'} ${what}`);
  const rest = groups.slice(3).reduce((sum, [, rows]) => sum + rows.length, 0);
  if (rest > 0) lines.push(`Something else waits for ${counted(rest, 'more release')}`);
  return lines.join('\n') || 'Nothing waits behind it.';
}
