import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failures/failure.ts';
import type { Connection } from './connection.ts';
import { type ApiStatus, KubeError, Unreachable } from './error.ts';

export type Query = Record<string, string | number | boolean | undefined>;

export interface HttpRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Query;
  body?: string;
  contentType?: string;
  accept?: string;
  impersonate?: string;
  signal?: AbortSignal;
  /** How long the server may stay silent. */
  silenceMs?: number;
}

// Admission webhooks may take 30 s.
const defaultSilenceMs = 45_000;
const attempts = 3;

class StaleSocket extends Unreachable {}
class Silence extends Error {}

/** Raw JSON over kept-alive connections. The generated client drops fields and reconnects for every request. */
export class Transport {
  readonly connection: Connection;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(connection: Connection) {
    const { server, ca, skipTlsVerify, tlsServerName, proxyUrl } = connection;
    this.connection = connection;
    this.#protocol = server.startsWith('http:') ? http : https;
    this.#agent = new this.#protocol.Agent({
      keepAlive: true,
      timeout: 60_000,
      ca,
      rejectUnauthorized: !skipTlsVerify,
      servername: tlsServerName,
      proxyEnv: proxyUrl ? { HTTPS_PROXY: proxyUrl, HTTP_PROXY: proxyUrl } : undefined,
    });
    // There is one server. The stock name of its pool holds the whole CA, and is built several times a request.
    this.#agent.getName = (options?: https.RequestOptions): string => `api${options?.cert?.toString() ?? ''}`;
  }

  /** Resolves with the unread body of a successful response. */
  async open(request: HttpRequest): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      try {
        const response = await this.#send(request);
        if ((response.statusCode ?? 500) < 300) return response;
        const error = await errorFrom(response);
        if (error.code !== 429 || attempt === attempts) throw error;
        await sleep(100 * attempt, undefined, { signal: request.signal });
      } catch (error) {
        if (!(error instanceof StaleSocket) || attempt === attempts) throw error;
      }
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  async #send({ method, path, query = {}, body, signal, ...request }: HttpRequest): Promise<IncomingMessage> {
    const { server } = this.connection;
    const { token, cert, key, ...credentials } = await this.connection.credentials();
    const url = new URL(server.replace(/\/+$/, '') + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const impersonate = request.impersonate ?? credentials.impersonate;
    const headers = {
      accept: request.accept ?? 'application/json',
      'user-agent': 'helmq',
      ...(token && { authorization: `Bearer ${token}` }),
      ...(impersonate && { 'impersonate-user': impersonate }),
      ...(body && { 'content-type': request.contentType ?? 'application/json' }),
      ...(body && { 'content-length': Buffer.byteLength(body) }),
    };
    const timeout = request.silenceMs ?? defaultSilenceMs;
    return new Promise((resolve, reject) => {
      const outgoing = this.#protocol.request(url, { method, headers, agent: this.#agent, cert, key, signal, timeout });
      outgoing.on('response', resolve);
      outgoing.on('timeout', () => outgoing.destroy(new Silence(`no answer for ${timeout / 1000}s`)));
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        // The origin leaves out any password in the URL.
        const message = `cannot reach the API server at ${url.origin}: ${messageOf(error)}`;
        // One request can hang on a server that answers all others, as it does for an aggregated API that is stuck.
        if (error instanceof Silence) reject(new Error(message));
        else
          reject(
            outgoing.reusedSocket && error.code === 'ECONNRESET' ? new StaleSocket(message) : new Unreachable(message),
          );
      });
      outgoing.end(body);
    });
  }
}

async function errorFrom(response: IncomingMessage): Promise<KubeError> {
  const body = await text(response);
  const isJson = response.headers['content-type']?.startsWith('application/json');
  return new KubeError(response.statusCode ?? 500, isJson ? (JSON.parse(body) as ApiStatus) : { message: body.trim() });
}
