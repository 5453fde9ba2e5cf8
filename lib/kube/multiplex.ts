import http2, { type ClientHttp2Session } from 'node:http2';
import { isIP, type Socket } from 'node:net';
import { PassThrough, pipeline, type Readable } from 'node:stream';
import tls from 'node:tls';
import { tlsOptionsOf } from './agent.ts';
import type { Connection } from './connection.ts';

/** What helmq reads of an answer, over HTTP/1 or HTTP/2. */
export type Response = Readable & {
  statusCode?: number;
  headers: http2.IncomingHttpHeaders;
  headersDistinct: NodeJS.Dict<string[]>;
  /** Over HTTP/1. */
  socket?: Socket;
};

export interface Read {
  url: URL;
  headers: http2.OutgoingHttpHeaders;
  cert?: string;
  key?: string;
  signal?: AbortSignal;
  /** How long the server may stay silent. */
  timeout: number;
}

interface Shared {
  /** Undefined if the server speaks only HTTP/1. */
  session: Promise<ClientHttp2Session | undefined>;
  socket: tls.TLSSocket;
  cert?: string;
  streams: number;
  usedAt: number;
}

// The API server allows 100 at once.
const maxStreams = 90;
// A sandbox is frozen between invocations, and cannot know that an idle connection has been cut.
const maxIdleMs = 20_000;
const handshakeMs = 20_000;
const windowBytes = 1 << 20;

/** Reads over few HTTP/2 connections. A fleet's watches would need more sockets than the 1,024 that Lambda allows. */
export class Multiplexer {
  readonly #connection: Connection;
  readonly #all = new Set<Shared>();
  #current?: Shared;
  #isUnsupported = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Resolves to `undefined` if the server speaks only HTTP/1. */
  async get(read: Read): Promise<Response | undefined> {
    if (this.#isUnsupported) return undefined;
    const shared = this.#sharedFor(read);
    shared.streams++;
    const leave = (): void => {
      shared.usedAt = Date.now();
      if (--shared.streams === 0 && shared !== this.#current) shared.socket.destroy();
    };
    const { promise, resolve, reject } = Promise.withResolvers<Response | undefined>();
    const abort = (): void => reject(new Error('The operation was aborted'));
    read.signal?.addEventListener('abort', abort);
    shared.session
      .then((session) => {
        if (!session) return (leave(), resolve(undefined));
        const { url, headers, signal, timeout } = read;
        const stream = session.request({ ...headers, ':path': url.pathname + url.search }, { signal });
        stream.on('error', reject).once('close', () => (leave(), reject(new Error('the connection was closed'))));
        stream.setTimeout(timeout, () => {
          // The connection may be dead, so the next read gets another.
          this.#retire(shared);
          stream.destroy(new Error(`no answer for ${timeout / 1000}s`));
        });
        stream.once('response', (answer) => {
          // Unlike the stream itself, this one fails when the answer is cut short.
          const body = pipeline(stream, new PassThrough(), () => {}).on('error', () => {});
          resolve(Object.assign(body, { statusCode: answer[':status'], headers: answer, headersDistinct: {} }));
        });
      })
      .catch((error: unknown) => (this.#retire(shared), leave(), reject(error)));
    return promise.finally(() => read.signal?.removeEventListener('abort', abort));
  }

  close(): void {
    for (const { socket } of this.#all) socket.destroy();
  }

  #sharedFor(read: Read): Shared {
    const shared = this.#current;
    const isStale = shared?.streams === 0 && Date.now() - shared.usedAt > maxIdleMs;
    if (shared && !isStale && shared.cert === read.cert && shared.streams < maxStreams) return shared;
    if (shared) this.#retire(shared);
    return (this.#current = this.#connect(read));
  }

  #retire(shared: Shared): void {
    if (this.#current === shared) this.#current = undefined;
    if (shared.streams === 0) shared.socket.destroy();
  }

  #connect({ url, cert, key }: Read): Shared {
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const { servername = isIP(host) ? undefined : host, ...trust } = tlsOptionsOf(this.#connection);
    const port = Number(url.port || 443);
    const socket = tls.connect({ host, port, servername, ...trust, cert, key, ALPNProtocols: ['h2', 'http/1.1'] });
    const { promise: session, resolve, reject } = Promise.withResolvers<ClientHttp2Session | undefined>();
    const shared = { session, socket, cert, streams: 0, usedAt: Date.now() };
    const retire = (): void => this.#retire(shared);
    const timer = setTimeout(
      () => socket.destroy(new Error(`no handshake within ${handshakeMs / 1000}s`)),
      handshakeMs,
    );
    this.#all.add(shared);
    socket.on('error', reject).once('close', () => {
      clearTimeout(timer);
      this.#all.delete(shared);
      retire();
      reject(new Error('the connection was closed'));
    });
    socket.once('secureConnect', () => {
      clearTimeout(timer);
      this.#isUnsupported = socket.alpnProtocol !== 'h2';
      if (this.#isUnsupported) return (resolve(undefined), retire());
      const opened = http2.connect(url.origin, {
        createConnection: () => socket,
        settings: { initialWindowSize: windowBytes },
      });
      opened.on('error', retire).on('goaway', retire).on('close', retire);
      opened.once('connect', () => opened.destroyed || opened.setLocalWindowSize(8 * windowBytes));
      resolve(opened);
    });
    return shared;
  }
}
