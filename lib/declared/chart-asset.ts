import { unzipSync } from 'fflate';
import type { Settings } from '../settings/settings.ts';
import { Allowance, pack } from '../sources/chart/archive.ts';
import { readFolder, type Tree } from '../sources/chart/folder.ts';
import { mebibyte, permanent } from '../sources/errors.ts';

// The archive goes into the resource in base64, and etcd stores objects of up to 1.5 MiB.
const maxArchiveBytes = mebibyte;

/** The CDK uploads a folder as a zip file, and a packaged chart as it is. */
export async function packagedChart(key: string, asset: Buffer, settings: Settings): Promise<Buffer> {
  const archive = key.endsWith('.zip')
    ? await pack(await readFolder(zipTree(asset), 'chartAsset', new Allowance(settings)))
    : asset;
  if (archive.length <= maxArchiveBytes) return archive;
  const size = (archive.length / mebibyte).toFixed(1);
  throw permanent(
    `chartAsset: it packs to ${size} MiB, and may have 1 MiB. Push the chart to ECR, and give repository`,
  );
}

/** The zip file's content, as the folder `chartAsset`. */
function zipTree(zip: Buffer): Tree {
  const entries = Object.entries(unzipSync(zip, { filter: ({ name }) => !name.endsWith('/') }));
  const files = new Map(entries.map(([name, data]) => [`chartAsset/${name}`, Buffer.from(data)]));
  const namesIn = (folder: string): string[] =>
    [...files.keys()].flatMap((path) =>
      path.startsWith(`${folder}/`) ? path.slice(folder.length + 1).split('/', 1) : [],
    );
  return {
    kind: (path) => Promise.resolve(files.has(path) ? 'file' : namesIn(path).length > 0 ? 'folder' : undefined),
    list: (path) => Promise.resolve([...new Set(namesIn(path))]),
    read: (path) => Promise.resolve(files.get(path)!),
  };
}
