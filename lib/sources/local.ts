import type { ChartOrigin } from '../release/chart.ts';
import { digestOf, sha256 } from '../util/json.ts';
import type { Settings } from '../settings/settings.ts';
import { Allowance, type ChartContent, unpack } from './chart/archive.ts';
import { disk, readFolder } from './chart/folder.ts';
import { permanent } from './errors.ts';

export type LocalOrigin = Extract<ChartOrigin, { type: 'inline' | 'folder' }>;

function decodeBase64(text: string): Buffer {
  const compact = text.replace(/\s+/g, '');
  const stray = /[^A-Za-z0-9+/]/.exec(compact.replace(/==?$/, ''));
  if (stray) throw permanent(`not valid base64: character ${stray.index + 1} is ${JSON.stringify(stray[0])}`);
  return Buffer.from(compact, 'base64');
}

/** A chart that needs no server. */
export async function openLocal(
  origin: LocalOrigin,
  settings: Settings,
): Promise<{ identity: string; read: () => Promise<ChartContent> }> {
  if (origin.type === 'inline') {
    const archive = decodeBase64(origin.base64);
    return { identity: `sha256:${sha256(archive)}`, read: () => unpack(archive, new Allowance(settings)) };
  }
  const files = await readFolder(disk, origin.path, new Allowance(settings));
  return {
    identity: digestOf(files.map(({ path, data }) => [path, sha256(data)])),
    read: () => Promise.resolve({ files }),
  };
}
