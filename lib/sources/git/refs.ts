import type { GitRef } from '../../release/chart.ts';
import { permanent } from '../errors.ts';
import { bestVersions, isFullVersion } from '../versions.ts';

export interface RemoteRef {
  ref: string;
  oid: string;
  /** The commit of an annotated tag. */
  peeled?: string;
}

export interface Commit {
  id: string;
  /** As Flux shows it: `main@sha1:…`. */
  revision: string;
}

const tags = 'refs/tags/';
const branches = 'refs/heads/';

export function pinnedCommit({ commit, branch }: GitRef): Commit | undefined {
  if (!commit) return undefined;
  if (!/^[0-9a-f]{40}$/i.test(commit)) throw permanent(`the commit ${JSON.stringify(commit)} is not 40 hex digits`);
  const id = commit.toLowerCase();
  return { id, revision: `${branch ? `${branch}@` : ''}sha1:${id}` };
}

/** Which refs the server has to list. */
export function prefixOf({ name, semver, tag }: GitRef): string {
  if (name) return name.replace(/\^\{\}$/, '');
  return semver || tag ? tags : branches;
}

/** The commit that a ref means. Several come back if the best tags of a range differ only in build metadata. */
export function findCommits(listed: RemoteRef[], wanted: GitRef, repository: string): [Commit, ...Commit[]] {
  const prefix = prefixOf(wanted);
  const refs = listed
    .filter(({ ref }) => ref.startsWith(prefix) && !ref.endsWith('^{}'))
    .map(({ ref, oid, peeled }) => ({ version: ref.slice(prefix.length), id: peeled ?? oid }));
  const commit = (label: string, id: string): Commit => ({ id, revision: `${label}@sha1:${id}` });

  if (!wanted.name && wanted.semver) {
    const versions = refs.filter((ref) => isFullVersion(ref.version));
    const [first, ...tied] = bestVersions(versions, wanted.semver, repository);
    return [commit(first.version, first.id), ...tied.map(({ version, id }) => commit(version, id))];
  }
  const label = wanted.name || wanted.tag || wanted.branch || 'master';
  const found = refs.find(({ version }) => version === (wanted.name ? '' : label));
  if (found) return [commit(label, found.id)];
  const kind = wanted.name ? 'ref' : wanted.tag ? 'tag' : 'branch';
  const some = wanted.name ? [] : refs.slice(-5).map(({ version }) => version);
  throw permanent(
    `${repository} has no ${kind} ${JSON.stringify(label)}${some.length > 0 ? `; it has ${some.join(', ')}` : ''}`,
  );
}
