import { causeId, type DeadRelease, isDead } from '../inspect/cause-groups.ts';
import { matchesName, parseReleaseName } from '../inspect/release-name.ts';
import { type ReleaseView, releaseView, titleOf } from '../inspect/release-view.ts';
import type { ReleaseRecord } from '../records/record.ts';
import { type Cluster, heartbeatOf, listRecords, pausesOf } from './cluster.ts';
import { lookUp, type Missing, NotFound } from './fleet/missing.ts';
import type { InCluster } from './fleet/rows.ts';

export interface LetterChoice {
  names: string[];
  cause?: string;
  /** Unset for every namespace. */
  scope?: string;
}

interface Release {
  found: ReleaseRecord;
  view: InCluster<ReleaseView>;
}

interface Letter extends Release {
  view: InCluster<DeadRelease>;
}

export interface Letters {
  cluster: Cluster;
  letters: Letter[];
  /** The names, or the cause, that one of several clusters lacks. */
  missing: Missing[];
}

/** The dead letters that have the names or the cause. With neither, all in the scope. */
export async function selectLetters(cluster: Cluster, { names, cause, scope }: LetterChoice): Promise<Letters> {
  const records = await listRecords(cluster, scope);
  const [heartbeat, pauses] = await Promise.all([heartbeatOf(cluster), pausesOf(cluster)]);
  const releases = records.map((found): Release => ({
    found,
    view: { cluster: cluster.name, ...releaseView(found, heartbeat, pauses) },
  }));
  const dead = releases.filter(isLetter);
  if (!cause && names.length === 0) return { cluster, letters: dead, missing: [] };
  const { found, missing } = cause
    ? await lookUp(cluster.name, [cause], (id) => lettersCausedBy(id, dead))
    : await lookUp(cluster.name, names, (name) => [letterNamed(name, releases, cluster, scope)]);
  return { cluster, letters: found.flat(), missing };
}

function isLetter(release: Release): release is Letter {
  return isDead(release.view);
}

function lettersCausedBy(id: string, dead: Letter[]): Letter[] {
  const letters = dead.filter(({ view }) => causeId(view) === id);
  if (letters.length === 0) throw new NotFound(`no dead letter has the cause "${id}": see helmq dlq list --by-cause`);
  return letters;
}

function letterNamed(text: string, releases: Release[], cluster: Cluster, scope?: string): Letter {
  const wanted = parseReleaseName(text);
  const named = releases.filter(({ found: { record } }) =>
    matchesName(wanted, record.key, record.state.resource?.kind),
  );
  const dead = named.filter(isLetter);
  const nearby = dead.filter(({ view }) => view.namespace === cluster.namespace);
  const [letter, ...others] = nearby.length > 0 ? nearby : dead;
  if (letter && others.length === 0) return letter;
  if (letter) {
    const titles = [letter, ...others].slice(0, 5).map(({ view }) => titleOf(view));
    throw new Error(`"${text}" could be ${titles.join(' or ')}: give -n, or KIND/NAME`);
  }
  const [{ view } = {}] = named;
  if (view) throw new NotFound(`${titleOf(view)} is not a dead letter: it is ${view.state}`);
  throw new NotFound(`helmq has no release "${text}"${scope ? ` in namespace ${scope}` : ''}`);
}
