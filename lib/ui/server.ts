import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../failures/failure.ts';
import { sameJson } from '../util/json.ts';
import { plainText } from '../util/text.ts';
import type { Api, UiServices } from './api.ts';
import { type Asset, loadAssets } from './assets.ts';
import { Fleet } from './fleet/fleet.ts';
import type { FleetCluster } from './fleet/member.ts';
import { checkCaller, checkToken, Refusal, securityHeaders } from './guard.ts';
import { openOneCluster } from './one-cluster.ts';
import { checkAge, redrive } from './orders.ts';
import type { ClusterVitals, FleetUpdate, Update, Vitals } from './protocol.ts';
import { idsIn, numberIn, orderIn } from './requests.ts';
import { notYet, SlowAnswers } from './slow-answers.ts';
import type { Source } from './source.ts';

export interface Ui {
  /** With the token. */
  url: string;
  stop(): void;
}

export interface FleetUi extends Ui {
  vitals(): ClusterVitals[];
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
  source: Source;
  slow: SlowAnswers;
}

const batchMs = 150;
const maxUnreadBytes = 32 * 1024 * 1024;

/** Serves the page on loopback. */
export function startUi(services: UiServices, { port = 0, label }: UiOptions = {}): Promise<Ui> {
  return serve(port, (signal) =>
    openOneCluster(services, label ?? new URL(services.kube.connection.server).host, signal),
  );
}

/** Serves the page of several clusters. It waits for none of them. */
export async function startFleetUi(clusters: FleetCluster[], port = 0): Promise<FleetUi> {
  const fleet = new Fleet(clusters);
  const ui = await serve(port, (signal) => {
    fleet.follow(signal);
    return fleet;
  });
  return { ...ui, vitals: () => fleet.vitals };
}

async function serve(port: number, open: (signal: AbortSignal) => Source | Promise<Source>): Promise<Ui> {
  const shutdown = new AbortController();
  setMaxListeners(0, shutdown.signal);
  const server = createServer();
  const stop = (): void => {
    shutdown.abort();
    server.close().closeAllConnections();
  };
  try {
    const source = await open(shutdown.signal);
    const token = randomBytes(24).toString('base64url');
    const site = { token, assets: await loadAssets(), source, slow: new SlowAnswers() };
    server.on('request', (request, response) => {
      response.setHeaders(new Map(Object.entries(securityHeaders)));
      answer(site, request, response).catch((error: unknown) => {
        const status = error instanceof Refusal ? error.status : 500;
        response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(plainText(messageOf(error)));
      });
    });
    await once(server.listen(port, '127.0.0.1'), 'listening');
    return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`, stop };
  } catch (error) {
    stop();
    throw error;
  }
}

async function answer(site: Site, request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const { token, assets, source, slow } = site;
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
  if (request.method === 'GET' && url.pathname === '/api/updates') return streamUpdates(source, response);
  const key = request.headers['idempotency-key'];
  const work = (): Promise<unknown> => route(source, request, url);
  const value = await (typeof key === 'string' ? slow.soon(key, work) : work());
  if (value === notYet) return response.writeHead(202).end();
  return response.writeHead(200, { 'content-type': 'application/json' }).end(jsonLine(value));
}

async function route(source: Source, request: IncomingMessage, url: URL): Promise<unknown> {
  const about = (ask: (api: Api, key: string) => unknown): unknown => {
    const { api, key } = source.locate(url.searchParams.get('id') ?? '');
    return ask(api, key);
  };
  switch (`${request.method} ${url.pathname}`) {
    case 'GET /api/changes':
      return source.changesAfter(numberIn(url, 'after'));
    case 'GET /api/story':
      return about((api, key) => api.story(key));
    case 'GET /api/explanation':
      return about((api, key) => api.explanation(key));
    case 'GET /api/history':
      return about((api, key) => api.history(key));
    case 'GET /api/diff':
      return about((api, key) => api.diff(key, numberIn(url, 'from'), numberIn(url, 'to')));
    case 'POST /api/plan':
      return source.preview(await orderIn(request));
    case 'POST /api/order': {
      const order = await orderIn(request);
      checkAge(order);
      return source.give(order);
    }
    case 'POST /api/redrive':
      return redrive(source, await idsIn(request));
    default:
      throw new Refusal(404, 'There is no such page.');
  }
}

/** Characters that reorder or hide text are spelt out, as they are in the terminal. */
function jsonLine(value: unknown): string {
  return `${JSON.stringify(value, (_, field: unknown) => (typeof field === 'string' ? plainText(field) : field))}\n`;
}

function vitalsIn(update: Update | FleetUpdate): Vitals[] {
  return 'clusters' in update ? update.clusters : [update.vitals];
}

/** The same changes as one long answer, with a line for each batch. */
async function streamUpdates(source: Source, response: ServerResponse): Promise<void> {
  response.writeHead(200, { 'content-type': 'application/x-ndjson' });
  for (let last: Update | FleetUpdate | undefined; !response.destroyed; await sleep(batchMs)) {
    const update = source.changesAfter(last?.cursor ?? 0);
    // A reader that has stopped starts afresh when it is back.
    if (response.writableLength > maxUnreadBytes) response.destroy();
    else if (update.cursor !== last?.cursor || !sameJson(vitalsIn(update), vitalsIn(last)))
      response.write(jsonLine(update));
    last = update;
  }
}
