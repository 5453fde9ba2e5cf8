import { addAbortListener } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failures/failure.ts';
import { once } from '../util/once.ts';
import { agentFor, tlsOptionsOf } from './agent.ts';
import type { Connection } from './connection.ts';
import { type ApiStatus, KubeError, Unreachable } from './error.ts';
import type { Multiplexer, Response } from './multiplex.ts';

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
  /** Runs just before each attempt, and throws to forbid it. */
  beforeSend?: () => void;
}

// Admission webhooks may take 30 s.
const defaultSilenceMs = 45_000;
const quickAttempts = 3;
const maxRetries = 10;
// A longer wait is left to the caller's own back-off, which holds no worker.
const maxRetryDelayMs = 60_000;

class StaleSocket extends Unreachable {}

/** Raw JSON over kept-alive connections. The generated client drops fields and reconnects for every request. */
export class Transport {
  readonly connection: Connection;
  readonly #closed = new AbortController();
  readonly #agent = once(() => agentFor(this.connection, this.#closed.signal));
  readonly #multiplexer = once(async (): Promise<Multiplexer> => {
    const multiplexer = new (await import('./multiplex.ts')).Multiplexer(this.connection);
    addAbortListener(this.#closed.signal, () => multiplexer.close());
    return multiplexer;
  });
  #pool?: http.Agent;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** Resolves with the unread body of a successful response. */
  async open(request: HttpRequest): Promise<Response> {
    for (let attempt = 1; ; attempt++) {
      try {
        const response = unzipped(await this.#send(request));
        const { statusCode = 500, headers } = response;
        if (statusCode < 300) return response;
        const error = await errorFrom(response);
        const delay = retryDelayMs(statusCode, headers['retry-after'], attempt);
        if (delay === undefined) throw error;
        await sleep(delay, undefined, { signal: AbortSignal.any([this.#closed.signal, request.signal ?? []].flat()) });
      } catch (error) {
        if (!(error instanceof StaleSocket) || attempt >= quickAttempts) throw error;
      }
    }
  }

  close(): void {
    this.#closed.abort();
    this.#pool?.destroy();
  }

  async #send({ method, path, query = {}, body, signal, ...request }: HttpRequest): Promise<Response> {
    const { server, proxyUrl, isDistant, isMultiplexed } = this.connection;
    const { token, cert, key, ...credentials } = await this.connection.credentials();
    const url = new URL(server.replace(/\/+$/, '') + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const impersonate = request.impersonate ?? credentials.impersonate;
    const headers = {
      accept: request.accept ?? 'application/json',
      'user-agent': 'helmq',
      // The server compresses only large answers.
      ...(isDistant && query.limit && { 'accept-encoding': 'gzip' }),
      ...(token && { authorization: `Bearer ${token}` }),
      ...(impersonate && { 'impersonate-user': impersonate }),
      ...(body && { 'content-type': request.contentType ?? 'application/json' }),
      ...(body && { 'content-length': Buffer.byteLength(body) }),
    };
    const timeout = request.silenceMs ?? defaultSilenceMs;
    // Neither an origin nor a host has the password of its URL.
    const way = proxyUrl ? ` through the proxy ${new URL(proxyUrl).host}` : '';
    const failure = (reason: string): string => `cannot reach the API server at ${url.origin}${way}: ${reason}`;
    if (isMultiplexed && method === 'GET' && url.protocol === 'https:' && !proxyUrl) {
      const read = (await this.#multiplexer()).get({ url, headers, cert, key, signal, timeout });
      const answer = await read.catch((error: unknown) => {
        throw new Unreachable(failure(messageOf(error)));
      });
      if (answer) return answer;
    }
    const agent = (this.#pool ??= await this.#agent());
    const options = { method, headers, agent, ...tlsOptionsOf(this.connection), cert, key, signal, timeout };
    const outgoing = (url.protocol === 'http:' ? http : https).request(url, options);
    const { promise, resolve, reject } = Promise.withResolvers<IncomingMessage>();
    const giveUp = (error: unknown): void => {
      reject(error);
      outgoing.destroy();
    };
    let response: IncomingMessage | undefined;
    outgoing.on('response', (incoming) => resolve((response = incoming)));
    // The agent would hand a proxy's refusal on as the server's answer, and its 404 would pass for a missing object.
    outgoing.on('proxyConnect', ({ statusCode }: { statusCode: number }) => {
      if (statusCode !== 200) giveUp(new Unreachable(failure(`the proxy answered ${statusCode}`)));
    });
    // Nothing is sent before this, however long a plugin, a proxy or a Retry-After has taken.
    outgoing.on('socket', () => {
      try {
        request.beforeSend?.();
        outgoing.end(body);
      } catch (error) {
        giveUp(error);
      }
    });
    outgoing.on('timeout', () => {
      // Not Unreachable: one request can hang on a server that answers all others, as for a stuck aggregated API.
      const silence = new Error(failure(`no answer for ${timeout / 1000}s`));
      if (response) response.destroy(silence);
      else giveUp(silence);
    });
    outgoing.on('error', (error: NodeJS.ErrnoException) => {
      const isStale = outgoing.reusedSocket && error.code === 'ECONNRESET';
      reject(new (isStale ? StaleSocket : Unreachable)(failure(messageOf(error))));
    });
    // A request does not end by its signal while it waits for a proxy's tunnel.
    const listener =
      signal && addAbortListener(signal, () => reject(new Unreachable(failure('The operation was aborted'))));
    return promise.finally(() => listener?.[Symbol.dispose]());
  }
}

/** How long to wait before asking again, if at all. */
export function retryDelayMs(code: number, retryAfter: string | undefined, attempt: number): number | undefined {
  if (code !== 429 && code < 500) return undefined;
  // client-go takes no date there either.
  if (!/^\d+$/.test(retryAfter ?? '')) return code === 429 && attempt < quickAttempts ? 100 * attempt : undefined;
  const delay = Number(retryAfter) * 1000;
  return attempt <= maxRetries && delay <= maxRetryDelayMs ? delay : undefined;
}

function unzipped(response: Response): Response {
  const { statusCode, headers, headersDistinct } = response;
  if (headers['content-encoding'] !== 'gzip') return response;
  return Object.assign(
    pipeline(response, createGunzip(), () => {}),
    { statusCode, headers, headersDistinct },
  );
}

async function errorFrom(response: Response): Promise<KubeError> {
  const { statusCode = 500, headers } = response;
  const body = (await text(response)).trim();
  // A gateway in front of the server may call anything JSON.
  const isStatus = headers['content-type']?.startsWith('application/json') && body.startsWith('{');
  return new KubeError(statusCode, isStatus ? (JSON.parse(body) as ApiStatus) : { message: body });
}
