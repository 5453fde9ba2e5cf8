import { posix } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { ChartOrigin, ChartSource } from '../../release/chart.ts';
import { digestOf } from '../../util/json.ts';
import type { Settings } from '../../settings/settings.ts';
import { Allowance, type ChartContent, fileAt, unpack } from '../chart/archive.ts';
import { readIfFile, type Tree } from '../chart/folder.ts';
import { readMetadata } from '../chart/metadata.ts';
import { permanent, within } from '../errors.ts';
import type { HttpClient } from '../http/client.ts';
import { httpUrl, shown } from '../http/url.ts';
import type { Call, Pin, Remote } from '../remote.ts';
import type { Repositories } from '../repository/repositories.ts';
import { GitClient, type GitServer } from './client.ts';
import { buildChart, type Dependency, repositoryOf } from './dependencies.ts';
import { type Commit, findCommits, pinnedCommit, prefixOf } from './refs.ts';
import { openTree } from './tree.ts';

type Origin = Extract<ChartOrigin, { type: 'git' }>;

/** Each costs a fetch, since a list of refs has no times. */
const maxTiedTags = 20;

/** Charts in Git repositories: a folder or a packaged archive at some commit. */
export class GitCharts {
  readonly #client: GitClient;
  readonly #repositories: Repositories;
  readonly #settings: Settings;
  readonly #commitTimes = new LRUCache<string, number>({ max: 10_000 });

  constructor(http: HttpClient, repositories: Repositories, settings: Settings) {
    this.#client = new GitClient(http, settings);
    this.#repositories = repositories;
    this.#settings = settings;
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
        const { name, version } = await inCommit(commit.id, call, async (tree) =>
          readMetadata(await this.#chartYaml(tree, path)),
        );
        return { ...pinOf(commit), identity: `${name} ${version}`, version, tie };
      },
      fetch: ({ digest = '' }, call) =>
        inCommit(digest, call, async (tree) => {
          const allowance = new Allowance(this.#settings);
          const download = (dependency: Dependency): Promise<ChartContent> => this.#download(dependency, source, call);
          const archive = await readIfFile(tree, path);
          const content = archive
            ? await unpack(archive, allowance)
            : { files: await buildChart(path, { tree, allowance, download }) };
          return { ...content, readFile: (file) => readIfFile(tree, file) };
        }),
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

  async #chartYaml(tree: Tree, path: string): Promise<Buffer | undefined> {
    const archive = await readIfFile(tree, path);
    if (archive) return fileAt((await unpack(archive, new Allowance(this.#settings))).files, 'Chart.yaml');
    const data = await readIfFile(tree, posix.join(path, 'Chart.yaml'));
    if (!data) throw permanent(`there is no Chart.yaml in ${path}`);
    return data;
  }

  async #download(
    { name, version, repository }: Dependency,
    { dependencyAccess, rules }: ChartSource,
    call: Call,
  ): Promise<ChartContent> {
    const { url, access } = repositoryOf(repository, dependencyAccess);
    const remote = this.#repositories.open({ type: 'repository', url, chart: name, version, access }, rules);
    return remote.fetch(remote.fixed ?? (await remote.look(call)), call);
  }
}
