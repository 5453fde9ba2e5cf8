// A cluster as plain data. Besides what helmq can read, it keeps the truth that the rules are checked against.
import { sinceLastUninstall } from '../../lib/release/history.ts';
import { idOf, rendered, type Values, type Wanted } from './charts.ts';

/* eslint-disable @typescript-eslint/no-explicit-any -- a model reaches freely into objects */
export type Obj = any;

export interface Resource {
  key: string;
  uid: string;
  /** The truth: it stays the same through a restore, and is new when a person makes the resource again. */
  lineage: string;
  generation: number;
  wanted: Wanted;
  finalizer: 'none' | 'own' | 'peer';
  isManaged: boolean;
  isSuspended?: boolean;
  isDisowned?: boolean;
  isDeleting?: boolean;
  force?: string;
  /** What its status says is installed, as Flux's history does. */
  shows?: { name: string; firstDeployed: string };
}

/** The truth about a release from its install to its uninstall, whatever happens to its Secrets. */
export interface Life {
  /** The lineages that installed or adopted it. */
  owners: Set<string>;
  /** It has run, so it may hold data. */
  hasRun?: boolean;
  isBeingUninstalled?: boolean;
  /** Earlier states of its Secrets, for a restore. */
  backups: Obj[][];
}

export class Model {
  now = Date.parse('2030-01-01T00:00:00Z');
  readonly resources = new Map<string, Resource>();
  readonly records = new Map<string, Obj>();
  /** Every record and claim that there has been, for a restore. */
  readonly backups: { records: Obj[]; claims: [string, string][] } = { records: [], claims: [] };
  /** The holder, by release. */
  readonly claims = new Map<string, string>();
  /** Helm's revisions, by driver and release. */
  readonly storage = new Map<string, Obj[]>();
  /** The release that each object is marked as belonging to. */
  readonly objects = new Map<string, string>();
  readonly jobs = new Map<string, { endsAt: number; fails?: boolean }>();
  readonly lives = new Map<string, Life>();
  readonly hookRuns = new Set<string>();
  /** When each kind of trouble in the cluster ends. */
  readonly troubles = new Map<string, number>();
  readonly trace: unknown[] = [];
  /** What has occurred, over all seeds. */
  readonly seen: Set<string>;
  isCalm = false;
  #seed: number;
  #ids = 0;

  constructor(seed: number, seen: Set<string>) {
    this.#seed = seed;
    this.seen = seen;
  }

  /** A linear congruential generator with a mixed output, from 0 up to 1. */
  random() {
    this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) | 0;
    const mixed = Math.imul(this.#seed ^ (this.#seed >>> 16), 0x45d9f3b);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(probability: number) {
    return this.random() < probability;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.random() * choices.length)];
  }

  newId() {
    return String(++this.#ids);
  }

  has(trouble: string) {
    return (this.troubles.get(trouble) ?? 0) > this.now;
  }

  history({ name, driver = 'secret' }: Obj): Obj[] {
    return this.storage.get(`${driver}/${name}`) ?? [];
  }

  isInstalled(target: Obj) {
    return (sinceLastUninstall(this.history(target)).at(-1)?.status ?? 'uninstalling') !== 'uninstalling';
  }

  setHistory({ name, driver = 'secret' }: Obj, history: Obj[]) {
    this.storage.set(`${driver}/${name}`, history);
    if (driver === 'secret' && sinceLastUninstall(history).length > 0) this.lives.get(name)?.backups.push(history);
  }

  /** Writes a revision, as a new object so that what helmq has read stays as it was. */
  write(target: Obj, revision: Obj) {
    const written = { ...revision, resourceVersion: this.newId(), writtenAt: this.now };
    const others = this.history(target).filter(({ number }) => number !== revision.number);
    this.setHistory(
      target,
      [...others, written].sort((a, b) => a.number - b.number),
    );
    return written;
  }

  /** `serial` is the truth of which revision it is, since a number can be used again and a restore changes the UID. */
  newRevision(target: Obj, chartName: string, values: Values) {
    const history = this.history(target);
    const live = sinceLastUninstall(history).findLast(({ status }) => status === 'deployed' || status === 'superseded');
    const lastDeployed = new Date((this.now += 1)).toISOString();
    return {
      ...{ number: (history.at(-1)?.number ?? 0) + 1, uid: this.newId(), serial: this.newId(), ownerUids: [] },
      ...{ chartName, values, contents: rendered(target.name, values) },
      ...{ lastDeployed, firstDeployed: live?.firstDeployed ?? lastDeployed },
    };
  }

  removeObjects(release: string, refs?: Obj[]) {
    const ids = refs?.map(idOf) ?? [...this.objects.keys()];
    return ids.filter((id) => this.objects.get(id) === release && this.objects.delete(id));
  }

  removeIfFree(resource: Resource) {
    if (resource.isDeleting && resource.finalizer === 'none') this.resources.delete(resource.key);
  }

  /** A claim goes with its record, which owns it. */
  deleteRecord(key: string) {
    this.records.delete(key);
    for (const [release, holder] of this.claims) if (holder === key) this.claims.delete(release);
  }
}
