import type { RequestOptions } from 'node:https';
// Only this file of the package, so that a bundle holds none of its generated API classes.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { readFileSync } from 'node:fs';
import { messageOf } from '../failures/failure.ts';
import { reusedFor } from '../util/reuse.ts';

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

export interface KubeconfigChoice {
  /** A file, in place of `KUBECONFIG`, `~/.kube/config` and the Pod's own ServiceAccount. */
  kubeconfig?: string;
  /** The content of a kubeconfig. */
  text?: string;
  context?: string;
}

function loadKubeconfig({ kubeconfig, text, context }: KubeconfigChoice): KubeConfig {
  const config = new KubeConfig();
  try {
    if (text !== undefined) config.loadFromString(text);
    else if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the lines around the fault, which may hold a key.
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`cannot read the kubeconfig: ${messageOf(error).split('\n')[0]}`);
  }
  if (context) config.setCurrentContext(context);
  return config;
}

export function connectionFromKubeconfig(choice: KubeconfigChoice = {}): Connection {
  const config = loadKubeconfig(choice);
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error(`the kubeconfig has no context "${config.getCurrentContext() ?? ''}"`);
  // With no kubeconfig at all, the library makes up this context for localhost:8080.
  if (config.getCurrentContext() === 'loaded-context') {
    throw new Error('no kubeconfig found: set KUBECONFIG or pass --kubeconfig');
  }
  const inlineCa = cluster.caData ? Buffer.from(cluster.caData, 'base64').toString() : undefined;
  return {
    server: cluster.server,
    ca: cluster.caFile ? readFileSync(cluster.caFile, 'utf8') : inlineCa,
    skipTlsVerify: cluster.skipTLSVerify,
    tlsServerName: cluster.tlsServerName,
    proxyUrl: cluster.proxyUrl,
    namespace: config.getContextObject(config.getCurrentContext())?.namespace,
    credentials: reusedFor(10_000, () => currentCredentials(config)),
  };
}

async function currentCredentials(config: KubeConfig): Promise<Credentials> {
  const headers: Record<string, string | undefined> = {};
  const options: RequestOptions = { headers };
  await config.applyToHTTPSOptions(options);
  const text = (pem: unknown): string | undefined => (pem as Buffer | string | undefined)?.toString();
  return {
    token: headers.Authorization?.replace(/^Bearer /, ''),
    impersonate: headers['Impersonate-User'],
    cert: text(options.cert),
    key: text(options.key),
  };
}
