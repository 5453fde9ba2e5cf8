import { valueAt } from '../../util/json.ts';
import { type ChartFile, fileAt } from '../../sources/chart/archive.ts';
import { readMaps, readMetadata, textOf } from '../../sources/chart/metadata.ts';

/** A chart or one of its subcharts, under the name that Helm gives it in errors and manifests. */
export interface ChartPart {
  /** `web`, or `web/charts/cache` for a subchart that is named or aliased `cache`. */
  folder: string;
  /** Where its values are among the release's. */
  scope: string[];
  files: ChartFile[];
}

/** The chart first, and each subchart after its parent. */
export function chartParts(files: ChartFile[], folder = chartName(files), scope: string[] = []): ChartPart[] {
  const subcharts = subchartsIn(files).flatMap((subchart) =>
    namesOf(chartName(subchart), files).flatMap((name) =>
      chartParts(subchart, `${folder}/charts/${name}`, [...scope, name]),
    ),
  );
  return [{ folder, scope, files: files.filter(({ path }) => !path.startsWith('charts/')) }, ...subcharts];
}

/** The innermost chart that holds a file. */
export function partOf(parts: ChartPart[], file: string): ChartPart | undefined {
  return parts.findLast(({ folder }) => file.startsWith(`${folder}/`));
}

export function fileText(parts: ChartPart[], file: string): string | undefined {
  const part = partOf(parts, file);
  const data = part && fileAt(part.files, file.slice(part.folder.length + 1));
  return data && new TextDecoder().decode(data);
}

export function templateFiles(parts: ChartPart[]): string[] {
  return parts.flatMap(({ folder, files }) =>
    files.filter(({ path }) => path.startsWith('templates/')).map(({ path }) => `${folder}/${path}`),
  );
}

function chartName(files: ChartFile[]): string {
  return readMetadata(fileAt(files, 'Chart.yaml')).name;
}

function subchartsIn(files: ChartFile[]): ChartFile[][] {
  const folderOf = ({ path }: ChartFile): string => /^charts\/[^_./][^/]*\//.exec(path)?.[0] ?? '';
  const unpacked = [...Map.groupBy(files, folderOf)]
    .filter(([folder]) => folder)
    .map(([folder, held]) => held.map((file) => ({ ...file, path: file.path.slice(folder.length) })));
  const packed = files.flatMap((file) => (file.subchart && !folderOf(file) ? [file.subchart] : []));
  return [...unpacked, ...packed].filter((subchart) => fileAt(subchart, 'Chart.yaml'));
}

/** A parent can depend on one chart several times, under aliases. */
function namesOf(name: string, parent: ChartFile[]): string[] {
  const dependencies = ['Chart.yaml', 'requirements.yaml'].flatMap((path) => {
    const data = fileAt(parent, path);
    const listed = data && readMaps(data, path)[0]?.dependencies;
    return Array.isArray(listed) ? listed : [];
  });
  const uses = dependencies.filter((dependency) => valueAt(dependency, ['name']) === name);
  return uses.length > 0 ? uses.map((use) => textOf(valueAt(use, ['alias'])) || name) : [name];
}
