import { posix } from 'node:path';
import type { Chart, ChartSource } from '../../release/chart.ts';
import { digestOf, type JsonObject, sha256 } from '../../util/json.ts';
import { guardSchemas, type FetchSchema } from '../schema/guard.ts';
import { mergeMaps } from '../../values/merge.ts';
import { formatYaml } from '../../yaml/yaml.ts';
import { permanent } from '../errors.ts';
import type { Pin } from '../remote.ts';
import { compareVersions, parseVersion, withBuildMetadata } from '../versions.ts';
import { type ChartContent, type ChartFile, editFiles, fileAt, ownPath, pack } from './archive.ts';
import { refuseUnloadable } from './loadable.ts';
import { type Metadata, readMaps, readMetadata } from './metadata.ts';

/** The chart's version with the build metadata that Flux would give it. */
export function suffixedVersion(version: string, { versionSuffix, origin }: ChartSource, pin: Pin): string {
  // An artifact's digest is of source-controller's own file, and its revision names the commit or the manifest.
  const digest = origin.type === 'artifact' ? pin.revision : ['git', 'oci'].includes(origin.type) && pin.digest;
  const revision = versionSuffix?.revision && digest ? /(?:^|:)([0-9a-f]{12})[0-9a-f]*$/.exec(digest)?.[1] : undefined;
  const metadata = [revision, versionSuffix?.counter].filter(Boolean).join('.');
  const parsed = parseVersion(version);
  return metadata && parsed ? withBuildMetadata(parsed, metadata) : version;
}

function checkTag(tag: string, { version, parsedVersion }: Metadata): void {
  const tagged = parseVersion(tag.replaceAll('_', '+'));
  if (tagged && compareVersions(tagged, parsedVersion) !== 0) {
    throw permanent(`the tag ${tag} does not match the chart's version, ${version}`);
  }
}

async function mergeValuesFiles(content: ChartContent, paths: string[], ignoreMissing: boolean): Promise<JsonObject> {
  let values: JsonObject = {};
  for (const path of paths) {
    const data = content.readFile ? await content.readFile(path) : fileAt(content.files, posix.normalize(path));
    if (data) values = readMaps(data, `valuesFiles: ${path}`).reduce((base, over) => mergeMaps(base, over), values);
    else if (!ignoreMissing) throw permanent(`valuesFiles: there is no file ${JSON.stringify(path)}`);
  }
  return values;
}

function withYaml(files: ChartFile[], path: string, document: JsonObject): ChartFile[] {
  return [{ path, data: Buffer.from(formatYaml(document)) }, ...files.filter((file) => file.path !== path)];
}

const isSchema = ({ path }: ChartFile): boolean => ownPath(path) === 'values.schema.json';
const isTemplate = ({ path }: ChartFile): boolean => ownPath(path).startsWith('templates/');

function hasCrds(files: ChartFile[]): boolean {
  return files.some(({ path, subchart }) => (subchart ? hasCrds(subchart) : ownPath(path).startsWith('crds/')));
}

function mentionsLookup(files: ChartFile[]): boolean {
  return files.some((file) =>
    file.subchart ? mentionsLookup(file.subchart) : isTemplate(file) && file.data.includes('lookup'),
  );
}

function digestOfFiles(files: ChartFile[]): string {
  // A lock file has the time of the last `helm dependency update`, and no template can read it.
  const entries = files
    .filter(({ path }) => ownPath(path) !== 'Chart.lock')
    .map(({ path, data, subchart }) => [path, subchart ? digestOfFiles(subchart) : sha256(data)]);
  return digestOf(Object.fromEntries(entries));
}

/** Makes the chart that Helm gets from what a source holds. */
export async function prepare(
  content: ChartContent,
  source: ChartSource,
  pin: Pin,
  fetch: FetchSchema,
): Promise<Chart> {
  let { files } = content;
  const metadata = readMetadata(fileAt(files, 'Chart.yaml'));
  if (pin.tag && source.versionSuffix?.revision) checkTag(pin.tag, metadata);

  if (source.valuesFiles?.paths.length) {
    const { paths, ignoreMissing } = source.valuesFiles;
    files = withYaml(files, 'values.yaml', await mergeValuesFiles(content, paths, ignoreMissing));
  }
  const version = suffixedVersion(metadata.version, source, pin);
  if (version !== metadata.version) files = withYaml(files, 'Chart.yaml', { ...metadata.document, version });

  const filesDigest = digestOfFiles(files);
  const hasSubcharts = files.some(({ path }) => path.startsWith('charts/'));

  const folderName = source.origin.type === 'folder' ? posix.basename(source.origin.path) : undefined;
  const guard = source.skipSchemas ? () => undefined : guardSchemas(fetch, folderName);
  files = await editFiles(files, (file, all) => (isSchema(file) ? guard(file, all) : file));
  refuseUnloadable(files);

  const archive = (files === content.files && content.archive) || (await pack(files));
  const chart = { archive, name: metadata.name, version, filesDigest, hasSubcharts, mayLookUp: mentionsLookup(files) };
  if (!hasCrds(files)) return chart;
  const bare = await editFiles(files, (file) => (isSchema(file) || isTemplate(file) ? undefined : file));
  return { ...chart, crdsArchive: await pack(bare) };
}
