import { isDeepStrictEqual } from 'node:util';
import { reusedFor } from '../util/reuse.ts';
import { credentialsOf } from './kubeconfig/credentials.ts';
import { readPem } from './kubeconfig/files.ts';
import { type KubeconfigChoice, loadContext, type Surroundings } from './kubeconfig/load.ts';
import { serviceAccountFolder } from './kubeconfig/pod.ts';
import { checkedProxyUrl, proxyFromEnvironment } from './proxy.ts';

export interface Credentials {
  token?: string;
  cert?: string;
  key?: string;
  /** The kubeconfig's own `as`. */
  impersonate?: string;
}

export interface Connection {
  server: string;
  /** PEM text. */
  ca?: string;
  skipTlsVerify?: boolean;
  tlsServerName?: string;
  /** The way for helmq and for Helm alike. Neither looks at the environment again. It may hold a password. */
  proxyUrl?: string;
  /** Lists are compressed, which is worth its CPU over a long way. */
  isDistant?: boolean;
  /** Reads share HTTP/2 connections. */
  isMultiplexed?: boolean;
  /** The context's namespace. */
  namespace?: string;
  /** Asked for before every request and every Helm process, so it may renew what expires. */
  credentials(): Promise<Credentials>;
}

const rereadMs = 10_000;

/** The connection that kubectl would make with the same flags and environment. It follows a rotation of their files. */
export function connectionFromKubeconfig(
  choice: KubeconfigChoice = {},
  surroundings: Surroundings = { env: process.env, serviceAccountFolder },
): Connection {
  const { name, server, namespace, cluster, user } = loadContext(choice, surroundings);
  const ownProxy = cluster.fields['proxy-url'];
  // In a Pod, and in Lambda, whose kubeconfig comes as text, the proxy variables are there for charts.
  const env = surroundings.env.KUBERNETES_SERVICE_HOST || choice.text !== undefined ? {} : surroundings.env;
  let login = { user, read: user && credentialsOf(user, cluster) };

  const followRotation = (): void => {
    try {
      // A new current-context, or a context that now leads elsewhere, must not move helmq to another cluster.
      const current = loadContext({ ...choice, context: name }, surroundings);
      if (current.server !== server || !current.user) return;
      connection.ca = readPem(current.cluster, 'certificate-authority');
      // A plugin keeps what it has issued.
      if (!isDeepStrictEqual(current.user, login.user))
        login = { user: current.user, read: credentialsOf(current.user, current.cluster) };
    } catch {
      // The file may be half written. What was last read stays in use.
    }
  };
  const connection: Connection = {
    server,
    ca: readPem(cluster, 'certificate-authority'),
    skipTlsVerify: cluster.fields['insecure-skip-tls-verify'] ?? false,
    tlsServerName: cluster.fields['tls-server-name'],
    proxyUrl: ownProxy
      ? checkedProxyUrl(ownProxy, `the proxy-url of ${cluster.title}`)
      : proxyFromEnvironment(server, env),
    namespace,
    credentials: reusedFor(rereadMs, async () => {
      followRotation();
      return (await login.read?.()) ?? {};
    }),
  };
  return connection;
}
