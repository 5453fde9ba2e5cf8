import { LRUCache } from 'lru-cache';
import type { ChartOrigin, ChartSource } from '../../release/chart.ts';
import { digestOf } from '../../util/json.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Tree } from '../chart/folder.ts';
import type { TreeCharts } from '../chart/in-tree.ts';
import { within } from '../errors.ts';
import type { HttpClient } from '../http/client.ts';
import { httpUrl, shown } from '../http/url.ts';
import type { Call, Pin, Remote } from '../remote.ts';
import { GitClient, type GitServer } from './client.ts';
import { type Commit, findCommits, pinnedCommit, prefixOf } from './refs.ts';
import { openTree } from './tree.ts';

type Origin = Extract<ChartOrigin, { type: 'git' }>;

/** Each costs a fetch, since a list of refs has no times. */
const maxTiedTags = 20;

/** Charts in Git repositories: a folder or a packaged archive at some commit. */
export class GitCharts {
  readonly #client: GitClient;
  readonly #trees: TreeCharts;
  readonly #commitTimes = new LRUCache<string, number>({ max: 10_000 });

  constructor(http: HttpClient, trees: TreeCharts, settings: Settings) {
    this.#client = new GitClient(http, settings);
    this.#trees = trees;
  }

  open({ url, ref, path, submodules, access }: Origin, source: ChartSource): Remote {
    const { versionSuffix, rules } = source;
    const server = { url: httpUrl(url), access };
    const pinned = pinnedCommit(ref);
    const byRevision = versionSuffix?.revision;
    const pinOf = ({ id, revision }: Commit): Pin => ({
      identity: id,
      digest: id,
      revision,
      snapshot: digestOf([ref, revision]),
    });
    const inCommit = async <T>(commit: string, call: Call, work: (tree: Tree) => Promise<T>): Promise<T> => {
      const tree = await openTree(this.#client, { server, commit, submodules }, call);
      return work(tree).catch(within(`${shown(url)} at ${commit.slice(0, 12)}`));
    };
    const choose = async (call: Call, previous?: Pin): Promise<{ commit: Commit; tie?: string }> => {
      if (pinned) return { commit: pinned };
      const commits = findCommits(await this.#client.listRefs(server, prefixOf(ref), call), ref, shown(url));
      if (commits.length === 1 || !rules?.latestBuildWins) return { commit: commits[0] };
      const tie = digestOf(commits, 16);
      const known = previous?.tie === tie && commits.find(({ revision }) => revision === previous.revision);
      return { commit: known || (await this.#committedLast(server, commits, call)), tie };
    };
    return {
      url,
      access,
      question: byRevision ? [ref] : [ref, path, submodules],
      fixed: pinned && byRevision ? pinOf(pinned) : undefined,
      look: async (call, previous) => {
        const { commit, tie } = await choose(call, previous);
        if (byRevision) return { ...pinOf(commit), tie };
        if (previous?.revision === commit.revision) return { ...previous, tie };
        const { name, version } = await inCommit(commit.id, call, (tree) => this.#trees.metadata(tree, path));
        return { ...pinOf(commit), identity: `${name} ${version}`, version, tie };
      },
      fetch: ({ digest = '' }, call) => inCommit(digest, call, (tree) => this.#trees.content(tree, path, source, call)),
    };
  }

  /** Flux's choice among tags that differ only in build metadata. Of too many, the highest build numbers are compared. */
  async #committedLast(server: GitServer, commits: [Commit, ...Commit[]], call: Call): Promise<Commit> {
    const byBuild = commits.toSorted((a, b) => a.revision.localeCompare(b.revision, 'en', { numeric: true }));
    let latest = { commit: commits[0], at: -Infinity };
    for (const commit of byBuild.slice(-maxTiedTags)) {
      const { id } = commit;
      const at = this.#commitTimes.get(id) ?? (await (await this.#client.open(server, id, call)).committedAt());
      this.#commitTimes.set(id, at);
      if (at >= latest.at) latest = { commit, at };
    }
    return latest.commit;
  }
}
