import { posix } from 'node:path';
import type { ChartSource, SourceAccess } from '../../release/chart.ts';
import { valueAt } from '../../util/json.ts';
import { type Allowance, type ChartContent, type ChartFile, fileAt, subchartFile } from './archive.ts';
import { readFolder, type Tree } from './folder.ts';
import { readMaps, readMetadata, textOf } from './metadata.ts';
import { permanent, within } from '../errors.ts';
import { prereleaseNote, satisfies } from '../versions.ts';

export interface Dependency {
  name: string;
  version: string;
  repository: string;
}

export interface Workshop {
  tree: Tree;
  allowance: Allowance;
  download: (dependency: Dependency) => Promise<ChartContent>;
}

const maxDepth = 10;

function listedIn(files: ChartFile[], ...paths: string[]): Dependency[] {
  const lists = paths.map((path) => {
    const data = fileAt(files, path);
    return data && valueAt(readMaps(data, path), [0, 'dependencies']);
  });
  return (lists.find((list) => Array.isArray(list)) ?? []).map((item) => {
    const field = (name: string): string => textOf(valueAt(item, [name]));
    return { name: field('name'), version: field('version'), repository: field('repository') };
  });
}

/** The chart's dependencies, at the versions of its lock file where that still fits. */
function dependenciesOf(files: ChartFile[]): Dependency[] {
  const locks = listedIn(files, 'Chart.lock', 'requirements.lock');
  return listedIn(files, 'requirements.yaml', 'Chart.yaml').map((dependency, index) => {
    const lock = [locks[index], ...locks].find(
      (locked) => locked?.name === dependency.name && satisfies(locked.version, dependency.version),
    );
    return lock
      ? { ...dependency, version: lock.version, repository: lock.repository || dependency.repository }
      : dependency;
  });
}

function vendoredIn(files: ChartFile[]): { name: string; version: string }[] {
  return files.flatMap(({ path, data, subchart }) => {
    if (subchart && /^charts\/[^/]+$/.test(path)) return [readMetadata(fileAt(subchart, 'Chart.yaml'))];
    return /^charts\/[^_./][^/]*\/Chart\.yaml$/.test(path) ? [readMetadata(data)] : [];
  });
}

/** The repository that a dependency names, with the credentials of the one that is known at that URL. */
export function repositoryOf(
  repository: string,
  known: ChartSource['dependencyAccess'] = [],
): { url: string; access: SourceAccess } {
  const alias = /^(?:@|alias:)(.*)/.exec(repository)?.[1];
  const bare = (url: string): string => url.replace(/\/+$/, '');
  const match = known.find(({ url, name }) => (alias ? name === alias : bare(url) === bare(repository)));
  if (alias && !match) throw permanent(`no repository is named ${JSON.stringify(alias)}`);
  return match ?? { url: repository, access: {} };
}

const sizeOf = (files: ChartFile[]): number =>
  files.reduce((sum, { data, subchart = [] }) => sum + data.length + sizeOf(subchart), 0);

async function obtain(
  dependency: Dependency,
  folder: string,
  workshop: Workshop,
  depth: number,
): Promise<ChartContent> {
  const { name, version, repository } = dependency;
  if (repository && !repository.startsWith('file://')) {
    const content = await workshop.download(dependency);
    workshop.allowance.spend(sizeOf(content.files));
    return content;
  }
  if (depth >= maxDepth) throw permanent(`local dependencies are nested more than ${maxDepth} deep`);
  const location = repository ? repository.slice('file://'.length) : `charts/${name}`;
  const files = await buildChart(posix.join(location.startsWith('/') ? '.' : folder, location), workshop, depth + 1);
  const found = readMetadata(fileAt(files, 'Chart.yaml')).version;
  if (!satisfies(found, version)) {
    const mismatch = `${location} has the version ${found}, which does not match ${JSON.stringify(version)}`;
    throw permanent(mismatch + prereleaseNote([found], version));
  }
  return { files };
}

/** A chart folder with the dependencies that it does not vendor, as after `helm dependency build`. */
export async function buildChart(folder: string, workshop: Workshop, depth = 0): Promise<ChartFile[]> {
  const files = await readFolder(workshop.tree, folder, workshop.allowance);
  const dependencies = dependenciesOf(files);
  const present = vendoredIn(files);
  for (const [index, dependency] of dependencies.entries()) {
    const { name, version } = dependency;
    // Aliases may ask for one chart at several versions. Helm itself gives each its name.
    const isRepeated = dependencies.filter((other) => other.name === name).length > 1;
    if (present.some((chart) => chart.name === name && (!isRepeated || satisfies(chart.version, version)))) continue;
    const content = await obtain(dependency, folder, workshop, depth).catch(within(`dependency ${name}`));
    present.push(readMetadata(fileAt(content.files, 'Chart.yaml')));
    files.push(await subchartFile(`charts/dependency-${index}.tgz`, content));
  }
  return files;
}
