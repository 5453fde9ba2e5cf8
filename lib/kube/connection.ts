import { reusedFor } from '../util/reuse.ts';
import { credentialsOf } from './kubeconfig/credentials.ts';
import { readPem } from './kubeconfig/files.ts';
import { type KubeconfigChoice, loadContext, type Surroundings } from './kubeconfig/load.ts';
import { serviceAccountFolder } from './kubeconfig/pod.ts';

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
  return {
    server,
    ca: readPem(cluster, 'certificate-authority'),
    skipTlsVerify: cluster.fields['insecure-skip-tls-verify'] ?? false,
    tlsServerName: cluster.fields['tls-server-name'],
    proxyUrl: cluster.fields['proxy-url'],
    namespace,
    credentials: user ? reusedFor(10_000, credentialsOf(user, server)) : () => Promise.resolve({}),
  };
}
