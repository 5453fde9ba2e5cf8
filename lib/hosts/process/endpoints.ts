import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../../failures/failure.ts';

export interface ListenAddress {
  /** Empty for every address, of IPv6 too where the machine has it. */
  host: string;
  port: number;
}

export interface Answers {
  /** Undefined while helmq is doing its job. */
  whyNotReady(): string | undefined;
  metrics(): Promise<{ contentType: string; text: string }>;
}

export interface Endpoints {
  url: string;
  close(): Promise<void>;
}

type Answer = [status: number, text: string, contentType?: string];

/** Serves `/healthz`, `/readyz` and `/metrics`, to anyone who can reach the address. */
export async function serveEndpoints({ host, port }: ListenAddress, answers: Answers): Promise<Endpoints> {
  const server = createServer(({ method, url = '' }, response) => {
    void answer(method, url.replace(/\?.*/s, ''), answers)
      .catch((error: unknown): Answer => [500, `${messageOf(error)}\n`])
      .then(([status, text, contentType = 'text/plain; charset=utf-8']) => {
        response.writeHead(status, { 'content-type': contentType, ...(status === 405 && { allow: 'GET, HEAD' }) });
        response.end(text);
      });
  });
  const shownHost = host.includes(':') ? `[${host}]` : host;
  await once(server.listen(port, host || undefined), 'listening').catch((error: unknown) => {
    throw new Error(`cannot listen on ${shownHost}:${port}: ${messageOf(error)}`);
  });
  return {
    url: `http://${shownHost || 'localhost'}:${(server.address() as AddressInfo).port}`,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}

async function answer(method: string | undefined, path: string, answers: Answers): Promise<Answer> {
  if (!['/healthz', '/readyz', '/metrics'].includes(path)) return [404, 'not found\n'];
  if (method !== 'GET' && method !== 'HEAD') return [405, 'method not allowed\n'];
  if (path === '/metrics') {
    const { text, contentType } = await answers.metrics();
    return [200, text, contentType];
  }
  // A restart does not mend a cluster that is down, so /healthz shows only that the process answers.
  const fault = path === '/readyz' ? answers.whyNotReady() : undefined;
  return fault ? [503, `${fault}\n`] : [200, 'ok\n'];
}
