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
  /** The context's namespace. */
  namespace?: string;
  /** Asked for before every request and every Helm process, so it may renew what expires. */
  credentials(): Promise<Credentials>;
}

/** The connection that kubectl would make with the same flags and environment. */
export function connectionFromKubeconfig(
  choice: KubeconfigChoice = {},
  surroundings: Surroundings = { env: process.env, serviceAccountFolder },
): Connection {
  const { server, namespace, cluster, user } = loadContext(choice, surroundings);
  const ownProxy = cluster.fields['proxy-url'];
  // In a Pod, and in Lambda, whose kubeconfig comes as text, the proxy variables are there for charts.
  const env = surroundings.env.KUBERNETES_SERVICE_HOST || choice.text !== undefined ? {} : surroundings.env;
  return {
    server,
    ca: readPem(cluster, 'certificate-authority'),
    skipTlsVerify: cluster.fields['insecure-skip-tls-verify'] ?? false,
    tlsServerName: cluster.fields['tls-server-name'],
    proxyUrl: ownProxy
      ? checkedProxyUrl(ownProxy, `the proxy-url of ${cluster.title}`)
      : proxyFromEnvironment(server, env),
    namespace,
    credentials: user ? reusedFor(10_000, credentialsOf(user, cluster)) : () => Promise.resolve({}),
  };
}
