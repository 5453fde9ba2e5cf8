// Puts into words what an order comes to.
import type { OrderResult, Vitals } from '../protocol.ts';
import { about } from './cluster-names.tsx';
import { type Live, vitalsOf } from './live.tsx';
import { andMore } from './selection.tsx';

export interface Outcome {
  cluster?: string;
  names: string[];
  outcome: string;
  effect: OrderResult['steps'][number]['effect'];
}

const effects = ['refused', 'change', 'none'];

/** Releases of one cluster with the same outcome share a line. Refusals come first. */
export function outcomesOf({ steps }: OrderResult): Outcome[] {
  return [...Map.groupBy(steps, ({ cluster, outcome }) => JSON.stringify([cluster, outcome])).values()]
    .map((same) => ({ ...same[0]!, names: same.map(({ name }) => name).sort() }))
    .sort((a, b) => effects.indexOf(a.effect) - effects.indexOf(b.effect) || b.names.length - a.names.length);
}

/** Why an order that was given may not be acted on. */
export function delayOf(live: Live, clusters: string[]): string | undefined {
  const lines = vitalsOf(live, clusters).flatMap((vitals) => {
    const delay = delayIn(vitals);
    return delay ? about(live.clusters && vitals.cluster, delay) : [];
  });
  return lines.join('\n') || undefined;
}

function delayIn(vitals: Vitals): string | undefined {
  if (vitals.watcher === 'stopped') return 'helmq is not running, so it will act on this only once it is started.';
  return vitals.watcher === 'alive' ? undefined : 'helmq may not be at work, and will act on this once it is.';
}

export function summaryOf(result: OrderResult, isRollback: boolean): string[] {
  const all = outcomesOf(result);
  // A pause of a namespace or the cluster says it all.
  const told = all.filter(({ effect }) => effect === 'refused' || result.wide.length === 0);
  const lines = told.slice(0, 3).map(({ cluster, names, outcome, effect }) => {
    return `${about(cluster, andMore(names[0] ?? '', names.length))}: ${isRollback && effect === 'change' ? 'will be ' : ''}${outcome}`;
  });
  const rest = told.slice(3).reduce((sum, { names }) => sum + names.length, 0);
  return [...result.wide, ...lines, rest > 0 ? `and ${rest} more` : '', result.warning ?? ''].filter(Boolean);
}
