import { sha256 } from '../../lib/util/json.ts';
import { metadataOf, type ServerOptions, startServer } from './chart-servers.ts';

export const chartLayer = 'application/vnd.cncf.helm.chart.content.v1.tar+gzip';
const manifestType = 'application/vnd.oci.image.manifest.v1+json';
const indexType = 'application/vnd.oci.image.index.v1+json';
const tagsPerPage = 3;

/** The pull side of an OCI registry, in this process. With `authorization` it hands out tokens for that login. */
export async function startRegistry({ authorization, tls }: ServerOptions = {}) {
  const blobs = new Map<string, Buffer>();
  const types = new Map<string, string>();
  const repositories = new Map<string, Map<string, string>>();

  const server = await startServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', server.url);
    if (pathname === '/v2/' && !authorization) return response.end('{}');
    if (pathname === '/token') {
      if (request.headers.authorization !== authorization) return response.writeHead(401).end();
      return response.end(JSON.stringify({ token: sha256(searchParams.get('scope') ?? '') }));
    }
    const [, name = '', kind, reference = ''] = /^\/v2\/(.+)\/(manifests|blobs|tags)\/([^/]+)$/.exec(pathname) ?? [];
    const scope = `repository:${name}:pull`;
    if (authorization && request.headers.authorization !== `Bearer ${sha256(scope)}`) {
      const challenge = `Bearer realm="${server.url}/token",service="registry",scope="${scope}"`;
      return response.writeHead(401, { 'www-authenticate': challenge }).end();
    }
    const tags = repositories.get(name);
    if (!tags) return response.writeHead(404).end();
    if (kind === 'tags') {
      const rest = [...tags.keys()].sort().filter((tag) => tag > (searchParams.get('last') ?? ''));
      const page = rest.slice(0, tagsPerPage);
      if (rest.length > page.length) response.setHeader('link', `<${pathname}?last=${page.at(-1)}>; rel="next"`);
      return response.end(JSON.stringify({ name, tags: page }));
    }
    const digest = tags.get(reference) ?? reference;
    const body = blobs.get(digest);
    if (!body) return response.writeHead(404).end();
    const type = kind === 'manifests' ? types.get(digest) : 'application/octet-stream';
    return response
      .writeHead(200, { 'docker-content-digest': digest, 'content-type': type, 'content-length': body.length })
      .end(body);
  }, tls);

  function store(mediaType: string, data: Buffer) {
    const digest = `sha256:${sha256(data)}`;
    blobs.set(digest, data);
    types.set(digest, mediaType);
    return { mediaType, digest, size: data.length };
  }

  /** Publishes layers, by media type, and gives the manifest's digest. */
  function pushLayers(
    name: string,
    tag: string,
    layers: Record<string, Buffer>,
    config: object = {},
    layerFields: object = {},
  ): string {
    const manifest = {
      schemaVersion: 2,
      mediaType: manifestType,
      config: store('application/vnd.cncf.helm.config.v1+json', Buffer.from(JSON.stringify(config))),
      layers: Object.entries(layers).map(([mediaType, data]) => ({ ...store(mediaType, data), ...layerFields })),
    };
    const { digest } = store(manifestType, Buffer.from(JSON.stringify(manifest)));
    repositories.set(name, (repositories.get(name) ?? new Map()).set(tag, digest));
    return digest;
  }

  /** Publishes a chart at `oci://HOST/name`, by default under its version, and gives the manifest's digest. */
  function push(name: string, archive: Buffer, tag = metadataOf(archive).version.replaceAll('+', '_')): string {
    return pushLayers(name, tag, { [chartLayer]: archive }, metadataOf(archive));
  }

  /** Publishes an image index of manifests that are there, each with more fields for its entry, and gives its digest. */
  function pushIndex(name: string, tag: string, entries: [digest: string, fields?: object][]): string {
    const manifests = entries.map(([digest, fields]) => ({
      ...store(types.get(digest)!, blobs.get(digest)!),
      ...fields,
    }));
    const { digest } = store(
      indexType,
      Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: indexType, manifests })),
    );
    repositories.get(name)!.set(tag, digest);
    return digest;
  }
  return Object.assign(server, { push, pushLayers, pushIndex, blobs });
}
