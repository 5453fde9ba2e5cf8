import type { Phase } from '../../inspect/release-view.ts';
import type { Row } from '../protocol.ts';
import { clustersOf, within } from './cluster-names.tsx';
import type { Place } from './place.tsx';

/** In the order of the list: those that most need a person come first. */
export const tones: Record<Phase, 'bad' | 'warn' | 'busy' | 'good' | 'idle' | 'held'> = {
  Failed: 'bad',
  Unserved: 'warn',
  Blocked: 'warn',
  Retrying: 'warn',
  RolledBack: 'held',
  Paused: 'held',
  Progressing: 'busy',
  Uninstalling: 'busy',
  Ready: 'good',
  Suspended: 'idle',
  Disowned: 'idle',
};

export const healthTones = { Unhealthy: 'bad', Progressing: 'busy', Unknown: 'idle', Healthy: 'good' } as const;

export const states = Object.keys(tones) as Phase[];

export type Cause = NonNullable<Row['deadLetter']> & { rows: Row[] };

export const { compare } = new Intl.Collator('en', { numeric: true });

export function sorted(rows: Iterable<Row>): Row[] {
  const rank = ({ state, health, waiting }: Row): number =>
    states.indexOf(state) * 4 + (health === 'Unhealthy' ? 0 : 2) + (waiting ? 0 : 1);
  return [...rows].sort(
    (a, b) =>
      rank(a) - rank(b) ||
      compare(a.namespace, b.namespace) ||
      compare(a.name, b.name) ||
      compare(a.cluster ?? '', b.cluster ?? ''),
  );
}

/** Those of the namespace that hold every word of the search. */
export function searched(rows: Row[], { namespace, search = '' }: Place): Row[] {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return rows.filter(
    (row) => (!namespace || row.namespace === namespace) && words.every((word) => row.words.includes(word)),
  );
}

export function inCluster<T extends { cluster?: string }>(things: T[], cluster: string | undefined): T[] {
  return cluster ? things.filter((each) => each.cluster === cluster) : things;
}

/** `web 1.2.0` */
export function deployedChart({ deployed }: Row): string | undefined {
  return deployed && `${deployed.name} ${deployed.version}`;
}

/** Unhealthy is counted and chosen as a state is, though a release of any state can be so. */
export function isIn(state: string, row: Row): boolean {
  return state === 'Unhealthy' ? row.health === state : row.state === state;
}

/** The dead letters by cause, the largest group first. */
export function causesOf(rows: Row[]): Cause[] {
  const causes = new Map<string, Cause>();
  for (const row of rows) {
    if (!row.deadLetter) continue;
    const cause = causes.get(row.deadLetter.causeId) ?? { ...row.deadLetter, rows: [] };
    cause.rows.push(row);
    if (row.deadLetter.at < cause.at) cause.at = row.deadLetter.at;
    causes.set(cause.causeId, cause);
  }
  return [...causes.values()].sort((a, b) => b.rows.length - a.rows.length || b.at.localeCompare(a.at));
}

export function shortName({ namespace, name }: Row): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** `apps/web in eu` */
export function fullName(row: Row): string {
  return subjectOf([row]);
}

/** `apps/web and 2 more in eu and us` */
export function subjectOf(rows: Row[]): string {
  return rows[0] ? within(andMore(shortName(rows[0]), rows.length), clustersOf(rows)) : 'no release';
}

/** The full names that resources of more than one kind have. */
export function sharedNames(rows: Row[]): Set<string> {
  const seen = new Set<string>();
  return new Set(rows.map(fullName).filter((name) => seen.size === seen.add(name).size));
}

/** `apps/web and 2 more` */
export function andMore(first: string, count: number): string {
  return count > 1 ? `${first} and ${(count - 1).toLocaleString('en')} more` : first;
}
