import { once } from 'node:events';
import { readdir } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { sha256 } from '../../util/json.ts';
import type { Settings } from '../../settings/settings.ts';
import { Allowance, fileAt, pack } from '../../sources/chart/archive.ts';
import { disk, readFolder } from '../../sources/chart/folder.ts';
import { readMetadata } from '../../sources/chart/metadata.ts';

export interface ChartRepository {
  url: string;
  stop(): void;
}

/** Serves each chart of a folder as a Helm repository on loopback: at `port`, or at any other if that is taken. */
export async function serveCharts(folder: string, port: number, settings: Settings): Promise<ChartRepository> {
  const served = new Map<string, Buffer | string>();
  const entries: Record<string, object[]> = {};
  for (const chart of await readdir(folder)) {
    const files = await readFolder(disk, join(folder, chart), new Allowance(settings));
    const { name, version, document } = readMetadata(fileAt(files, 'Chart.yaml'));
    const [file, archive] = [`${name}-${version}.tgz`, await pack(files)];
    served.set(`/${file}`, archive);
    entries[name] = [{ ...document, urls: [file], digest: sha256(archive) }];
  }
  served.set('/index.yaml', JSON.stringify({ apiVersion: 'v1', entries }));

  const server = createServer(({ url = '' }, response) =>
    response.writeHead(served.has(url) ? 200 : 404).end(served.get(url)),
  );
  const listen = (at: number): Promise<unknown> => once(server.listen(at, '127.0.0.1'), 'listening');
  await listen(port).catch(() => listen(0));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    stop: () => server.close().closeAllConnections(),
  };
}
