// Puts into words what an order comes to.
import type { OrderResult, Vitals } from '../protocol.ts';
import { andMore } from './selection.tsx';

export interface Outcome {
  names: string[];
  outcome: string;
  effect: OrderResult['steps'][number]['effect'];
}

const effects = ['refused', 'change', 'none'];

/** Releases with the same outcome share a line. Refusals come first. */
export function outcomesOf({ steps }: OrderResult): Outcome[] {
  return [...Map.groupBy(steps, ({ outcome }) => outcome)]
    .map(([outcome, same]) => ({ outcome, effect: same[0]!.effect, names: same.map(({ name }) => name).sort() }))
    .sort((a, b) => effects.indexOf(a.effect) - effects.indexOf(b.effect) || b.names.length - a.names.length);
}

/** Why an order that was given may not be acted on. */
export function delayOf(vitals: Vitals | undefined): string | undefined {
  if (vitals?.watcher === 'stopped') return 'helmq is not running, so it will act on this only once it is started.';
  return vitals?.watcher === 'alive' ? undefined : 'helmq may not be at work, and will act on this once it is.';
}

export function summaryOf(result: OrderResult, isRollback: boolean): string[] {
  const all = outcomesOf(result);
  // A pause of a namespace or the cluster says it all.
  const told = all.filter(({ effect }) => effect === 'refused' || result.wide.length === 0);
  const lines = told.slice(0, 3).map(({ names, outcome, effect }) => {
    return `${andMore(names[0] ?? '', names.length)}: ${isRollback && effect === 'change' ? 'will be ' : ''}${outcome}`;
  });
  const rest = told.slice(3).reduce((sum, { names }) => sum + names.length, 0);
  return [...result.wide, ...lines, rest > 0 ? `and ${rest} more` : '', result.warning ?? ''].filter(Boolean);
}
