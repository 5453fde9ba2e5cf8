import { hash } from 'node:crypto';
import { messageOf, ReleaseError } from '../../failures/failure.ts';
import { type KubeClient, pathOf } from '../../kube/client.ts';
import { KubeError } from '../../kube/error.ts';
import type { Artifact } from '../../release/chart.ts';
import type { Settings } from '../../settings/settings.ts';
import { firstLine, permanent, type SizeLimit, transient } from '../errors.ts';
import { expectSuccess, type HttpClient } from '../http/client.ts';
import { httpUrl, shown } from '../http/url.ts';
import type { Call } from '../remote.ts';

export interface ArtifactRequest {
  artifact: Artifact;
  /** Where in its server's storage the source's own artifacts are, as `bucket/apps/charts`. */
  folder: string;
  limit: SizeLimit;
  kube?: KubeClient;
}

type Way = 'direct' | 'proxy';

const services = { group: '', version: 'v1', plural: 'services', kind: 'Service', namespaced: true };

/** The path under which the API server relays a URL, if that names a Service. */
export function proxyPathOf(url: URL, folder: string): string | undefined {
  const [, name, namespace] = /^([a-z0-9-]+)\.([a-z0-9-]+)\.svc(\.|$)/.exec(url.hostname) ?? [];
  if (!name) return undefined;
  // The proxy reaches any Service with helmq's rights, so a status may not send it to any other path.
  const file = url.pathname.startsWith(`/${folder}/`) ? url.pathname.slice(folder.length + 2) : '';
  if (!/^\w[\w.+-]*$/.test(file)) return undefined;
  const scheme = url.protocol.slice(0, -1);
  const port = url.port || (scheme === 'https' ? 443 : 80);
  return `${pathOf({ type: services, namespace })}/${scheme}:${name}:${port}/proxy${url.pathname}`;
}

/** A Service's name resolves only in a Pod. Even there a NetworkPolicy may close either way, so the other is tried too. */
export function waysTo(isProxied: boolean, isInPod: boolean, lastGood?: Way): Way[] {
  if (!isProxied) return ['direct'];
  if (!isInPod) return ['proxy'];
  return lastGood === 'proxy' ? ['proxy', 'direct'] : ['direct', 'proxy'];
}

function checkDigest(body: Buffer, { url, digest }: Artifact): Buffer {
  const [algorithm = ''] = digest.split(':');
  if (!['sha256', 'sha384', 'sha512'].includes(algorithm))
    throw permanent(
      `helmq cannot check a digest of the type ${JSON.stringify(algorithm)}: use sha256, sha384 or sha512`,
    );
  const found = `${algorithm}:${hash(algorithm, body)}`;
  // The file may be newer than the status that was read.
  if (found !== digest) throw transient(`${shown(url)} has the digest ${found}, and its source says ${digest}`);
  return body;
}

/** Gets what source-controller has stored, and checks it against its digest. */
export class ArtifactDownloads {
  readonly #http: HttpClient;
  readonly #settings: Settings;
  #lastGood?: Way;

  constructor(http: HttpClient, settings: Settings) {
    this.#http = http;
    this.#settings = settings;
  }

  async get({ artifact, folder, limit, kube }: ArtifactRequest, call: Call): Promise<Buffer> {
    const url = httpUrl(artifact.url);
    const path = proxyPathOf(url, folder);
    const faults: string[] = [];
    for (const way of waysTo(Boolean(kube && path), 'KUBERNETES_SERVICE_HOST' in process.env, this.#lastGood)) {
      try {
        const body = await (way === 'proxy' && kube && path
          ? this.#relayed(kube, path, limit, call)
          : this.#direct(url, limit, call));
        if (path) this.#lastGood = way;
        return checkDigest(body, artifact);
      } catch (error) {
        call.signal.throwIfAborted();
        if (error instanceof ReleaseError && error.kind === 'Permanent') throw error;
        const reason =
          error instanceof KubeError ? `${error.code} ${firstLine(error).slice(0, 500)}` : messageOf(error);
        faults.push(error instanceof ReleaseError ? reason : `${shown(url)} through the API server's proxy: ${reason}`);
      }
    }
    throw transient(faults.join('; '));
  }

  async #direct(url: URL, limit: SizeLimit, call: Call): Promise<Buffer> {
    const response = await this.#http.send({ url, access: {}, limit }, call);
    if (response.status === 404) throw transient(`${shown(url)} is gone, as it is for a while after a restart`);
    return expectSuccess(response).body;
  }

  async #relayed(kube: KubeClient, path: string, limit: SizeLimit, { signal }: Call): Promise<Buffer> {
    const silenceMs = this.#settings.firstByteTimeout;
    const response = await kube.scoped({ signal }).open({ method: 'GET', path, accept: '*/*', silenceMs });
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > limit.bytes) throw limit.exceededBy('the download');
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }
}
