import type { IncomingMessage, ServerResponse } from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Connection } from '../../lib/kube/connection.ts';
import { startServer } from './chart-servers.ts';

/** A reset or a 500 comes either `before` the API server has seen the request, or `after` it has acted on it. */
export type Fault = 403 | 429 | '500 before' | '500 after' | 'reset before' | 'reset after';

export interface ApiCall {
  method: string;
  path: string;
  /** Changes the cluster, so not a dry run. */
  isWrite: boolean;
}

/** A proxy on loopback in front of the API server. It fails the calls that `faultFor` picks, and answers after `hold`. */
export async function startApiProxy(
  real: Connection,
  faultFor?: (call: ApiCall) => Fault | undefined,
  hold?: (call: ApiCall) => Promise<void>,
) {
  const { token, cert, key } = await real.credentials();
  const agent = new https.Agent({ keepAlive: true, ca: real.ca, cert, key });
  /** The path of every object that helmq brought into being, once for each time. */
  const created: string[] = [];

  async function relay(request: IncomingMessage, response: ServerResponse) {
    const url = new URL(real.server + request.url);
    const { method = 'GET' } = request;
    const body = await buffer(request);
    const isWrite = method !== 'GET' && !url.searchParams.has('dryRun');
    const call = { method, path: url.pathname, isWrite };
    const fault = faultFor?.(call);
    const fail = () =>
      String(fault).startsWith('reset')
        ? request.socket.resetAndDestroy()
        : response.writeHead(parseInt(String(fault))).end('an injected fault');
    if (fault && !String(fault).endsWith('after')) return fail();

    const headers = { ...request.headers, host: url.host, ...(token && { authorization: `Bearer ${token}` }) };
    const answer = await new Promise<IncomingMessage>((resolve, reject) =>
      https.request(url, { method, headers, agent }, resolve).on('error', reject).end(body),
    );
    // The Helm CLI sends protobuf.
    if (isWrite && answer.statusCode === 201 && request.headers['user-agent'] === 'helmq') {
      created.push(method === 'POST' ? `${url.pathname}/${JSON.parse(String(body)).metadata.name}` : url.pathname);
    }
    if (fault) return (answer.destroy(), fail());
    await hold?.(call);
    response.writeHead(answer.statusCode ?? 500, answer.headers).flushHeaders();
    await pipeline(answer, response);
  }

  const server = await startServer((request, response) => relay(request, response).catch(() => response.destroy()));
  const connection: Connection = { server: server.url, credentials: async () => ({}) };
  return { connection, created, stop: () => (agent.destroy(), server.stop()) };
}
