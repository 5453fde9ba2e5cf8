import { valueAt } from '../../util/json.ts';
import { textOf } from '../chart/metadata.ts';
import { permanent } from '../errors.ts';
import { checkDigest } from './reference.ts';

const chartLayers = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];

export const manifestTypes = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
];

const maxManifests = 50;

const textAt = (document: unknown, ...path: string[]): string => textOf(valueAt(document, path));

export function listAt(document: unknown, key: string): unknown[] {
  const list = valueAt(document, [key]);
  return Array.isArray(list) ? list : [];
}

/** The digests in an image index. Those that Flux would take come first: for linux/amd64, or for no platform. */
function entriesOf(index: unknown): string[] {
  const isDefault = (entry: unknown): boolean =>
    !valueAt(entry, ['platform']) ||
    (textAt(entry, 'platform', 'os') === 'linux' && textAt(entry, 'platform', 'architecture') === 'amd64');
  return listAt(index, 'manifests')
    .filter((entry) => textAt(entry, 'annotations', 'vnd.docker.reference.type') !== 'attestation-manifest')
    .sort((a, b) => Number(isDefault(b)) - Number(isDefault(a)))
    .map((entry) => checkDigest(textAt(entry, 'digest')));
}

/**
 * The digest of the layer that holds the chart, in a manifest or anywhere below an image index.
 * Without a media type it is Helm's chart layer, else the first layer.
 */
export async function findLayer(
  { name, digest, mediaType }: { name: string; digest: string; mediaType?: string },
  readManifest: (digest: string) => Promise<unknown>,
): Promise<string> {
  const wanted = mediaType ? [mediaType] : chartLayers;
  const others: unknown[] = [];
  let unread = [digest];
  for (let count = 0; unread[0]; count++) {
    if (count === maxManifests) throw permanent(`${name} has no chart in the first ${count} entries of its index`);
    const manifest = await readManifest(unread[0]);
    const layers = listAt(manifest, 'layers');
    const found = layers.find((layer) => wanted.includes(textAt(layer, 'mediaType')));
    if (found) return checkDigest(textAt(found, 'digest'));
    others.push(...layers.slice(0, 5));
    unread = [...entriesOf(manifest), ...unread.slice(1)];
  }
  if (!mediaType && others[0]) return checkDigest(textAt(others[0], 'digest'));
  const types = [...new Set(others.map((layer) => textAt(layer, 'mediaType')))].slice(0, 5);
  throw permanent(`${name} has no layer of the type ${wanted[0]}; it has ${types.join(', ') || 'none'}`);
}
