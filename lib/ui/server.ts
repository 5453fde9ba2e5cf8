import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf } from '../failures/failure.ts';
import { RecordStore } from '../records/store.ts';
import { plainText } from '../util/text.ts';
import { Api, type UiServices } from './api.ts';
import { type Asset, loadAssets } from './assets.ts';
import { Board } from './board.ts';
import { checkCaller, checkToken, Refusal, securityHeaders } from './guard.ts';
import type { Update } from './protocol.ts';

export interface Ui {
  /** With the token. */
  url: string;
  stop(): void;
}

export interface UiOptions {
  /** Any free one by default. */
  port?: number;
  /** What the page calls the cluster, in place of its server's host. */
  label?: string;
}

interface Site {
  token: string;
  assets: Map<string, Asset>;
  board: Board;
  api: Api;
}

const maxBodyBytes = 4 * 1024 * 1024;
const maxUnreadBytes = 32 * 1024 * 1024;
const redriveSchema = z.strictObject({ ids: z.array(z.string()) });

/** Serves the page on loopback. */
export async function startUi(services: UiServices, { port = 0, label }: UiOptions = {}): Promise<Ui> {
  const shutdown = new AbortController();
  setMaxListeners(0, shutdown.signal);
  const kube = services.kube.scoped({ signal: shutdown.signal });
  const server = createServer();
  const stop = (): void => {
    shutdown.abort();
    server.close().closeAllConnections();
  };
  try {
    const records = new RecordStore(kube, services.settings.systemNamespace);
    const board = await Board.open(records, label ?? new URL(kube.connection.server).host, shutdown.signal);
    const token = randomBytes(24).toString('base64url');
    const site = { token, assets: await loadAssets(), board, api: new Api({ ...services, kube }, board) };
    server.on('request', (request, response) => {
      response.setHeaders(new Map(Object.entries(securityHeaders)));
      answer(site, request, response).catch((error: unknown) => {
        const status = error instanceof Refusal ? error.status : 500;
        response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(messageOf(error));
      });
    });
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`, stop };
  } catch (error) {
    stop();
    throw error;
  }
}

async function answer(
  { token, assets, board, api }: Site,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<unknown> {
  checkCaller(request.headers);
  const url = URL.parse(request.url ?? '', 'http://localhost');
  if (!url) throw new Refusal(400, 'That is no path.');
  const asset = request.method === 'GET' ? assets.get(url.pathname) : undefined;
  if (asset) {
    if (url.pathname === '/') checkToken(url.searchParams.get('token'), token);
    return response.writeHead(200, { 'content-type': asset.type }).end(asset.body);
  }

  // No cookie, which a browser would send to every other port of this host too.
  checkToken(request.headers.authorization?.replace(/^Bearer /, ''), token);
  const send = (value: unknown): unknown =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(jsonLine(value));
  const id = url.searchParams.get('id') ?? '';
  switch (`${request.method} ${url.pathname}`) {
    case 'GET /api/updates':
      return streamUpdates(board, response);
    case 'GET /api/story':
      return send(api.story(id));
    case 'GET /api/explanation':
      return send(await api.explanation(id));
    case 'POST /api/redrive':
      return send(await api.redrive(await idsIn(request)));
    default:
      throw new Refusal(404, 'There is no such page.');
  }
}

/** Characters that reorder or hide text are spelt out, as they are in the terminal. */
function jsonLine(value: unknown): string {
  return `${JSON.stringify(value, (_, field: unknown) => (typeof field === 'string' ? plainText(field) : field))}\n`;
}

function streamUpdates(board: Board, response: ServerResponse): void {
  const send = (update: Update): void => {
    // A page that has stopped reading starts afresh when it is back.
    if (response.writableLength > maxUnreadBytes) response.destroy();
    else response.write(jsonLine(update));
  };
  response.writeHead(200, { 'content-type': 'application/x-ndjson' }).on('close', () => board.off('update', send));
  board.on('update', send);
  send(board.snapshot());
}

async function idsIn(request: IncomingMessage): Promise<string[]> {
  if (!(Number(request.headers['content-length']) <= maxBodyBytes)) {
    throw new Refusal(413, `The request must state its length, of at most ${maxBodyBytes} bytes.`);
  }
  const { data } = redriveSchema.safeParse(await json(request).catch(() => undefined));
  if (!data) throw new Refusal(400, 'The request must be JSON with a list of ids.');
  return data.ids;
}
