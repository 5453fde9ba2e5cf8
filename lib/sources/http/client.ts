import { createHash } from 'node:crypto';
import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { messageOf, ReleaseError } from '../../failures/failure.ts';
import type { SourceAccess } from '../../release/chart.ts';
import type { Settings } from '../../settings/settings.ts';
import { permanent, type SizeLimit, transient } from '../errors.ts';
import { unlessAborted } from '../flights.ts';
import type { Call } from '../remote.ts';
import { Agents } from './agents.ts';
import { authorizationOf, httpUrl, sameServer, shown } from './url.ts';

export interface HttpRequest {
  url: URL;
  /** Gives the TLS, proxy and time settings. Credentials are sent only as `authorization`. */
  access: SourceAccess;
  limit: SizeLimit;
  /** Does not follow a redirect to another server. */
  authorization?: string;
  method?: string;
  headers?: Record<string, string>;
  body?: Buffer;
  /** Not for archives: some servers call a .tgz gzip-encoded. */
  compress?: boolean;
}

export interface HttpResponse {
  /** After redirects. */
  url: URL;
  status: number;
  headers: IncomingHttpHeaders;
  /** Empty unless the status is a success. */
  body: Buffer;
  /** Of the body, as `sha256:…`. */
  digest: string;
}

/** As Helm asks for an archive. Without it, GitHub's API for release assets answers with a description in JSON. */
export const acceptArchive = { accept: 'application/gzip,application/octet-stream' };

// Some repositories and firewalls let only Helm in, and know it by this prefix.
const userAgent = 'Helm/4.2.0 helmq';

const redirects = [301, 302, 303, 307, 308];
const maxRedirects = 10;

const isSuccess = (status: number): boolean => status >= 200 && status < 300;

/** Turns any status but a success into a failure of the right kind. */
export function expectSuccess(response: HttpResponse): HttpResponse {
  const { url, status, headers } = response;
  if (isSuccess(status)) return response;
  const message = `${shown(url)} answered ${status} ${http.STATUS_CODES[status] ?? ''}`.trim();
  const throttled = status === 429 || (status === 403 && headers['x-ratelimit-remaining'] === '0');
  if (throttled || status === 408 || status >= 500) throw transient(message);
  throw permanent(status === 401 || status === 403 ? `${message}: the credentials are missing or wrong` : message);
}

export function jsonOf({ url, body }: HttpResponse): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    throw permanent(`${shown(url)} did not answer with JSON`);
  }
}

function redirected(request: HttpRequest, { status, headers }: HttpResponse): HttpRequest {
  const url = httpUrl(headers.location ?? '', request.url);
  const authorization = sameServer(request.url, url) ? request.authorization : undefined;
  // A body may hold a secret too.
  if (request.body && (status < 307 || !sameServer(request.url, url))) {
    return { ...request, url, authorization, method: 'GET', body: undefined };
  }
  return { ...request, url, authorization };
}

/** The only way in which a source reaches the network. */
export class HttpClient {
  readonly #settings: Settings;
  readonly #agents: Agents;

  constructor(settings: Settings, refuseLoopback: boolean) {
    this.#settings = settings;
    this.#agents = new Agents(refuseLoopback);
  }

  async send(first: HttpRequest, call: Call): Promise<HttpResponse> {
    const { firstByteTimeout, downloadTimeout } = this.#settings;
    const allowed = Math.min(first.access.timeoutMs || Infinity, downloadTimeout);
    const stop = new AbortController();
    const signal = AbortSignal.any([call.signal, stop.signal]);
    let request = first;
    const giveUp = (after: number, fault: string, setting: string): NodeJS.Timeout =>
      setTimeout(() => stop.abort(transient(`${shown(request.url)} ${fault} ${after / 1000}s (${setting})`)), after);
    const silence = giveUp(firstByteTimeout, 'timed out: it sent nothing for', '--first-byte-timeout');
    const total = giveUp(
      allowed,
      'timed out: the download took over',
      allowed < downloadTimeout ? "the source's timeout" : '--download-timeout',
    );
    const onProgress = (): void => void silence.refresh();
    try {
      for (let hops = 0; hops <= maxRedirects; hops++) {
        const response = await unlessAborted(this.#exchange(request, signal, onProgress), signal);
        if (!redirects.includes(response.status) || !response.headers.location) return response;
        request = redirected(request, response);
      }
      throw permanent(`redirected more than ${maxRedirects} times`);
    } catch (error) {
      signal.throwIfAborted();
      const place = shown(request.url);
      if (error instanceof ReleaseError) throw new ReleaseError(error.kind, `${place}: ${error.message}`);
      // Node quotes a proxy's URL with its password.
      throw transient(
        `${place}: ${messageOf(error)
          .trim()
          .replace(/\/\/\S*@/g, '//')}`,
      );
    } finally {
      clearTimeout(silence);
      clearTimeout(total);
      stop.abort();
    }
  }

  async #exchange(request: HttpRequest, signal: AbortSignal, onProgress: () => void): Promise<HttpResponse> {
    const { url, access, method, limit, compress } = request;
    const authorization = request.authorization ?? authorizationOf({}, url);
    if (/[^ -~]/.test(authorization ?? '')) throw permanent('the token holds a character that HTTP does not allow');
    const headers = {
      'user-agent': userAgent,
      ...(compress && { 'accept-encoding': 'gzip' }),
      ...(authorization && { authorization }),
      ...request.headers,
    };
    const target = Object.assign(new URL(url), { username: '', password: '' });
    const agent = await this.#agents.agentFor(url, access, signal);
    signal.throwIfAborted();
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      (url.protocol === 'https:' ? https : http)
        .request(target, { method, headers, agent, signal }, resolve)
        .on('error', reject)
        .end(request.body);
    });
    try {
      onProgress();
      const status = response.statusCode ?? 0;
      const chunks: Buffer[] = [];
      const hash = createHash('sha256');
      if (isSuccess(status) && method !== 'HEAD') {
        if (Number(response.headers['content-length']) > limit.bytes) throw limit.exceededBy('the download');
        const gzipped = compress && response.headers['content-encoding'] === 'gzip';
        const stream: Readable = gzipped ? pipeline(response, createGunzip(), () => {}) : response;
        let size = 0;
        for await (const chunk of stream as AsyncIterable<Buffer>) {
          onProgress();
          if ((size += chunk.length) > limit.bytes) throw limit.exceededBy('the download');
          chunks.push(chunk);
          hash.update(chunk);
        }
      }
      return {
        url,
        status,
        headers: response.headers,
        body: Buffer.concat(chunks),
        digest: `sha256:${hash.digest('hex')}`,
      };
    } finally {
      response.destroy();
    }
  }
}
