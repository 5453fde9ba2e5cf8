import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { startServer } from '../chart-servers.ts';
import type { TestCluster } from '../cluster.ts';
import { servingKey } from '../control-planes.ts';

/**
 * Stands in front of the API server, as EKS's authentication does. `identify` names the holder of a token or throws,
 * and those it names act as the administrator.
 */
export async function startClusterEndpoint({ kube, sandbox }: TestCluster, identify: (token: string) => string) {
  const { server, ca = '', credentials } = kube.connection;
  const { token } = await credentials();
  const agent = new https.Agent({ keepAlive: true, ca });
  const key = servingKey(sandbox);
  /** `holder program`, for each that was let in. */
  const admitted = new Set<string>();
  const refusals: string[] = [];

  const front = await startServer(
    (request, response) => {
      const status = (code: number, message: string) => JSON.stringify({ kind: 'Status', code, message });
      const json = { 'content-type': 'application/json' };
      try {
        const holder = identify(request.headers.authorization?.replace(/^Bearer /, '') ?? '');
        endpoint.holders.push(holder);
        admitted.add(`${holder} ${request.headers['user-agent']?.split('/')[0]}`);
      } catch (error) {
        refusals.push(String(error));
        return response.writeHead(401, json).end(status(401, 'Unauthorized'));
      }
      if (endpoint.ignores(request)) return;
      if (endpoint.isDown) return response.writeHead(503, json).end(status(503, 'the cluster is down'));
      if (request.url?.includes('watch=true') && endpoint.expiresWatch()) {
        return response.writeHead(200, json).end(`{"type":"ERROR","object":${status(410, 'too old')}}\n`);
      }
      const headers = { ...request.headers, authorization: `Bearer ${token}` };
      const onward = https.request(server + request.url, { method: request.method, headers, agent }, (answer) => {
        if (response.destroyed) return answer.destroy();
        response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
        pipeline(answer, response, () => {});
      });
      request.pipe(onward.on('error', () => response.destroy()));
    },
    { cert: ca, key },
  );

  const endpoint = {
    server: front.url,
    caData: Buffer.from(ca).toString('base64'),
    admitted,
    refusals,
    requests: front.requests,
    /** Of each request that was let in. */
    holders: [] as string[],
    /** Picks requests that never get an answer. */
    ignores: (() => false) as (request: IncomingMessage) => boolean,
    isDown: false,
    /** Says whether the next watch is answered with a 410. */
    expiresWatch: () => false as boolean,
    stop: () => (agent.destroy(), front.stop()),
  };
  return endpoint;
}
