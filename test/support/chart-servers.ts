import { readdirSync, readFileSync, statSync } from 'node:fs';
import http, { type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { parse, stringify } from 'yaml';
import { sha256 } from '../../lib/util/json.ts';
import { readTar, writeTar } from '../../lib/sources/chart/tar.ts';

export type Files = Record<string, string | Buffer>;

export function chartYaml(name = 'app', version = '0.1.0') {
  return `apiVersion: v2\nname: ${name}\nversion: ${version}\n`;
}

/** Packages files, given by their paths from the chart's root. Without a Chart.yaml, the chart is `app` 0.1.0. */
export function packChart(files: Files = {}): Buffer {
  const entries = Object.entries({ 'Chart.yaml': chartYaml(), ...files });
  return gzipSync(writeTar(entries.map(([path, data]) => ({ name: `app/${path}`, data: Buffer.from(data) }))));
}

/** Packages every file of a folder. */
export function packFolder(folder: string): Buffer {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort();
  const files = paths.filter((path) => statSync(join(folder, path)).isFile());
  return packChart(Object.fromEntries(files.map((path) => [path, readFileSync(join(folder, path))])));
}

/** The files of a packaged chart, by their paths from its root. */
export function unpackChart(archive: Buffer): Record<string, Buffer> {
  return Object.fromEntries(
    [...readTar(gunzipSync(archive))].map(({ name, data }) => [name.replace(/^[^/]*\//, ''), data]),
  );
}

export function metadataOf(archive: Buffer): { name: string; version: string } {
  return parse(String(unpackChart(archive)['Chart.yaml']), { schema: 'failsafe' });
}

export interface LoggedRequest {
  method: string;
  /** With the query. */
  path: string;
  headers: IncomingHttpHeaders;
  /** Set once the answer is sent. */
  status?: number;
}

export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

/** A server on loopback that logs its requests. While `intercept` is set, it answers in the handler's place. */
export async function startServer(handler: Handler, tls?: https.ServerOptions) {
  const listener: Handler = (request, response) => {
    const logged: LoggedRequest = { method: request.method ?? '', path: request.url ?? '', headers: request.headers };
    started.requests.push(logged);
    response.on('prefinish', () => (logged.status = response.statusCode));
    (started.intercept ?? handler)(request, response);
  };
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  // Closing an idle connection can reset a request that is just being sent on it, such as a webhook's review.
  server.keepAliveTimeout = 0;
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const started = {
    server,
    host,
    url: `${tls ? 'https' : 'http'}://${host}`,
    requests: [] as LoggedRequest[],
    intercept: undefined as Handler | undefined,
    stop: () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
  return started;
}

export interface ServerOptions {
  /** The Authorization header that every request must carry. */
  authorization?: string;
  tls?: https.ServerOptions;
}

export function basic(username: string, password: string) {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** A Helm repository with ETags. `add` publishes an archive and gives its URL; `fields` go into its index entry. */
export async function startRepository({ authorization, tls }: ServerOptions = {}) {
  const entries: Record<string, { version: string }[]> = {};
  const archives = new Map<string, Buffer>();
  const server = await startServer((request, response) => {
    if (authorization && request.headers.authorization !== authorization) return response.writeHead(401).end();
    const path = decodeURIComponent(request.url?.split('?')[0] ?? '');
    const body =
      path === '/index.yaml'
        ? stringify({ apiVersion: 'v1', entries }, { indentSeq: false, version: '1.1' })
        : archives.get(path);
    if (!body) return response.writeHead(404).end();
    const etag = `"${sha256(body)}"`;
    return request.headers['if-none-match'] === etag
      ? response.writeHead(304).end()
      : response.writeHead(200, { etag }).end(body);
  }, tls);

  function add(archive: Buffer, fields: object = {}): string {
    const { name, version } = metadataOf(archive);
    const file = `charts/${name}-${version}.tgz`;
    archives.set(`/${file}`, archive);
    const entry = { apiVersion: 'v2', name, version, digest: sha256(archive), urls: [file], ...fields };
    entries[name] = [...(entries[name] ?? []).filter((other) => other.version !== version), entry];
    return `${server.url}/${file}`;
  }
  return Object.assign(server, { add });
}
