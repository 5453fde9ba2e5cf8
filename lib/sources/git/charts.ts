import { posix } from 'node:path';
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
import { GitClient } from './client.ts';
import { buildChart, type Dependency, repositoryOf } from './dependencies.ts';
import { type Commit, pickCommit, pinnedCommit, prefixOf } from './refs.ts';
import { openTree } from './tree.ts';

type Origin = Extract<ChartOrigin, { type: 'git' }>;

/** Charts in Git repositories: a folder or a packaged archive at some commit. */
export class GitCharts {
  readonly #client: GitClient;
  readonly #repositories: Repositories;
  readonly #settings: Settings;

  constructor(http: HttpClient, repositories: Repositories, settings: Settings) {
    this.#client = new GitClient(http, settings);
    this.#repositories = repositories;
    this.#settings = settings;
  }

  open({ url, ref, path, submodules, access }: Origin, { versionSuffix, dependencyAccess }: ChartSource): Remote {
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
    return {
      url,
      access,
      question: byRevision ? [ref] : [ref, path, submodules],
      fixed: pinned && byRevision ? pinOf(pinned) : undefined,
      look: async (call, previous) => {
        const commit = pinned ?? pickCommit(await this.#client.listRefs(server, prefixOf(ref), call), ref, shown(url));
        if (byRevision) return pinOf(commit);
        if (previous?.revision === commit.revision) return previous;
        const { name, version } = await inCommit(commit.id, call, async (tree) =>
          readMetadata(await this.#chartYaml(tree, path)),
        );
        return { ...pinOf(commit), identity: `${name} ${version}`, version };
      },
      fetch: ({ digest = '' }, call) =>
        inCommit(digest, call, async (tree) => {
          const allowance = new Allowance(this.#settings);
          const download = (dependency: Dependency): Promise<ChartContent> =>
            this.#download(dependency, dependencyAccess, call);
          const archive = await readIfFile(tree, path);
          const content = archive
            ? await unpack(archive, allowance)
            : { files: await buildChart(path, { tree, allowance, download }) };
          return { ...content, readFile: (file) => readIfFile(tree, file) };
        }),
    };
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
    known: ChartSource['dependencyAccess'],
    call: Call,
  ): Promise<ChartContent> {
    const { url, access } = repositoryOf(repository, known);
    const remote = this.#repositories.open({ type: 'repository', url, chart: name, version, access });
    return remote.fetch(remote.fixed ?? (await remote.look(call)), call);
  }
}
