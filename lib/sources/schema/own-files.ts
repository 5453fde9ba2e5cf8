import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { type ChartFile, fileAt } from '../chart/archive.ts';
import { readMetadata } from '../chart/metadata.ts';

/**
 * The file of a schema's own chart that a `file:` URL stands for. Helm would look on its own disk, so charts name a file
 * by its path in the chart, or by where the chart lies in an operator's image, as `file://./helm-charts/app/kinds.json`.
 */
export function ownFile(url: URL, schema: ChartFile, files: ChartFile[], folderName?: string): ChartFile | undefined {
  const root = posix.dirname(schema.path);
  const parts = unescape(url.host + url.pathname)
    .split('/')
    .filter((part) => part !== '' && part !== '.');
  if (parts.includes('..')) return undefined;
  const chartYaml = fileAt(files, posix.join(root, 'Chart.yaml'));
  const names = [folderName, chartYaml && readMetadata(chartYaml).name];
  const starts = [0, ...parts.flatMap((part, index) => (names.includes(part) ? index + 1 : []))];
  const paths = starts.map((start) => posix.join(root, ...parts.slice(start)));
  return paths.flatMap((path) => files.findLast((file) => file.path === path) ?? [])[0];
}
