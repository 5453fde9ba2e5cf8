import { posix } from 'node:path';
import type { ChartSource } from '../../release/chart.ts';
import type { Settings } from '../../settings/settings.ts';
import { digestOf, sha256, toJson } from '../../util/json.ts';
import { permanent } from '../errors.ts';
import { buildChart, type Dependency, repositoryOf } from './dependencies.ts';
import type { Call } from '../remote.ts';
import type { Repositories } from '../repository/repositories.ts';
import { Allowance, type ChartContent, fileAt, unpack } from './archive.ts';
import { readIfFile, type Tree } from './folder.ts';
import { type Metadata, readMetadata } from './metadata.ts';

/** Charts among other files, as in a commit or a bucket: a folder, or a packaged archive. */
export class TreeCharts {
  readonly #repositories: Repositories;
  readonly #settings: Settings;

  constructor(repositories: Repositories, settings: Settings) {
    this.#repositories = repositories;
    this.#settings = settings;
  }

  async metadata(tree: Tree, path: string): Promise<Metadata> {
    const archive = await readIfFile(tree, path);
    if (archive)
      return readMetadata(fileAt((await unpack(archive, new Allowance(this.#settings))).files, 'Chart.yaml'));
    const data = await readIfFile(tree, posix.join(path, 'Chart.yaml'));
    if (!data) throw permanent(`there is no Chart.yaml in ${path}`);
    return readMetadata(data);
  }

  /** With the dependencies that it does not vendor. */
  async content(tree: Tree, path: string, source: ChartSource, call: Call): Promise<ChartContent> {
    const allowance = new Allowance(this.#settings);
    const download = (dependency: Dependency): Promise<ChartContent> => this.#download(dependency, source, call);
    const archive = await readIfFile(tree, path);
    const content = archive
      ? await unpack(archive, allowance)
      : { files: await buildChart(path, { tree, allowance, download }) };
    return { ...content, readFile: (file) => readIfFile(tree, file) };
  }

  /** Of the files that the chart is built from. It downloads nothing. */
  async digest(tree: Tree, path: string, { valuesFiles }: ChartSource): Promise<string> {
    const digests: [string, string][] = [];
    const read = async (file: string): Promise<Buffer> => {
      const data = await tree.read(file);
      digests.push([file, sha256(data)]);
      return data;
    };
    const download = ({ name }: Dependency): Promise<ChartContent> =>
      Promise.resolve({
        files: [{ path: 'Chart.yaml', data: Buffer.from(toJson({ apiVersion: 'v2', name, version: '0.0.0' })) }],
      });
    const workshop = { tree: { ...tree, read }, allowance: new Allowance(this.#settings), download };
    if (!(await readIfFile(workshop.tree, path))) await buildChart(path, workshop);
    for (const file of valuesFiles?.paths ?? []) await readIfFile(workshop.tree, file);
    return digestOf(digests);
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
