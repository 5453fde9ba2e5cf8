import { once } from 'node:events';
import { createSecureServer, type Http2ServerRequest } from 'node:http2';
import https from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { pipeline } from 'node:stream';
import type { LoggedRequest } from '../chart-servers.ts';
import type { Obj, TestCluster } from '../cluster.ts';
import { servingKey } from '../control-planes.ts';

/** Whose token it is, and the access policies of its entry. */
export interface Identity {
  holder: string;
  policies: { PolicyArn: string; AccessScope: { Type: string; Namespaces?: string[] } }[];
}

/** Everyone who comes through an endpoint is in it. */
export const entryGroup = 'eks:access-entries';

const rulesOf = {
  AmazonEKSClusterAdminPolicy: [
    { apiGroups: ['*'], resources: ['*'], verbs: ['*'] },
    { nonResourceURLs: ['*'], verbs: ['*'] },
  ],
  AmazonEKSAdminViewPolicy: [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list', 'watch'] }],
};

/** Each access policy becomes a group, which a request has if it is within the policy's scope. */
async function addAccessPolicies(cluster: TestCluster) {
  const apiVersion = 'rbac.authorization.k8s.io/v1';
  for (const [name, rules] of Object.entries(rulesOf)) {
    await cluster.apply({ apiVersion, kind: 'ClusterRole', metadata: { name }, rules });
    const binding = { roleRef: { kind: 'ClusterRole', name }, subjects: [{ kind: 'Group', name }] };
    await cluster.apply({ apiVersion, kind: 'ClusterRoleBinding', metadata: { name }, ...binding });
  }
}

function groupsFor({ policies }: Identity, path: string) {
  const namespace = /\/namespaces\/([^/?]+)\//.exec(path)?.[1] ?? '';
  const inScope = policies.filter(
    ({ AccessScope }) => AccessScope.Type === 'cluster' || AccessScope.Namespaces!.includes(namespace),
  );
  return [entryGroup, ...inScope.map(({ PolicyArn }) => PolicyArn.split('/')[1])];
}

/**
 * Stands in front of the API server, as EKS's authentication does. `identify` names the holder of a token or throws.
 * The holder is an ordinary user, whom RBAC limits and API Priority and Fairness throttles.
 */
export async function startClusterEndpoint(cluster: TestCluster, identify: (token: string) => Identity) {
  const { server, ca = '', credentials } = cluster.kube.connection;
  const { token } = await credentials();
  const agent = new https.Agent({ keepAlive: true, ca });
  await addAccessPolicies(cluster);

  function serve(request: Http2ServerRequest, response: Obj) {
    const logged: LoggedRequest = { method: request.method, path: request.url, headers: request.headers };
    endpoint.requests.push(logged);
    const status = (code: number, message: string) => JSON.stringify({ kind: 'Status', code, message });
    const json = { 'content-type': 'application/json' };
    let identity: Identity;
    try {
      identity = identify(request.headers.authorization?.replace(/^Bearer /, '') ?? '');
    } catch (error) {
      endpoint.refusals.push(String(error));
      return response.writeHead(401, json).end(status(401, 'Unauthorized'));
    }
    endpoint.holders.push(identity.holder);
    endpoint.admitted.add(`${identity.holder} ${request.headers['user-agent']?.split('/')[0]}`);
    if (endpoint.ignores(request)) return;
    if (endpoint.isDown) return response.writeHead(503, json).end(status(503, 'the cluster is down'));
    if (request.url.includes('watch=true') && endpoint.expiresWatch()) {
      return response.writeHead(200, json).end(`{"type":"ERROR","object":${status(410, 'too old')}}\n`);
    }
    const headers = {
      ...Object.fromEntries(Object.entries(request.headers).filter(([name]) => !name.startsWith(':'))),
      ...{ authorization: `Bearer ${token}`, 'impersonate-user': identity.holder },
      'impersonate-group': groupsFor(identity, request.url),
    };
    const onward = https.request(server + request.url, { method: request.method, headers, agent }, (answer) => {
      // HTTP/2 has no such headers.
      const { connection, 'keep-alive': keepAlive, 'transfer-encoding': encoding, ...kept } = answer.headers;
      Object.assign(logged, { status: answer.statusCode, encoding: kept['content-encoding'] });
      if ((response.stream ?? response).destroyed) return answer.destroy();
      response.writeHead(answer.statusCode!, kept).flushHeaders();
      pipeline(answer, response, () => {});
    });
    request.pipe(onward.on('error', () => response.destroy()));
  }

  const front = createSecureServer(
    { cert: ca, key: servingKey(cluster.sandbox), allowHTTP1: true, settings: { maxConcurrentStreams: 100 } },
    serve,
  );
  // Closing an idle connection can reset a request that is just being sent on it.
  Object.assign(front, { keepAliveTimeout: 0 });
  const sockets = new Set<Socket>();
  front.on('connection', (socket: Socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await once(front.listen(0, '127.0.0.1'), 'listening');

  const endpoint = {
    server: `https://127.0.0.1:${(front.address() as AddressInfo).port}`,
    caData: Buffer.from(ca).toString('base64'),
    /** `holder program`, for each that was let in. */
    admitted: new Set<string>(),
    refusals: [] as string[],
    requests: [] as (LoggedRequest & { encoding?: string })[],
    /** Of each request that was let in. */
    holders: [] as string[],
    sockets,
    /** Picks requests that never get an answer. */
    ignores: (() => false) as (request: Http2ServerRequest) => boolean,
    isDown: false,
    /** Says whether the next watch is answered with a 410. */
    expiresWatch: () => false as boolean,
    stop() {
      agent.destroy();
      front.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return endpoint;
}
