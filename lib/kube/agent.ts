import http from 'node:http';
import https from 'node:https';
import { type ConnectionOptions, getCACertificates } from 'node:tls';
import type { Connection } from './connection.ts';

const pooling = { keepAlive: true, timeout: 60_000 };

export function tlsOptionsOf({ ca, skipTlsVerify, tlsServerName }: Connection): ConnectionOptions {
  return { ca, rejectUnauthorized: !skipTlsVerify, servername: tlsServerName };
}

/** The pool of connections to the API server. `closed` ends the tunnels that a proxy has not opened yet. */
export async function agentFor(connection: Connection, closed: AbortSignal): Promise<http.Agent> {
  const agent = await newAgent(connection, closed);
  // There is one server. The stock name of its pool holds the whole CA, and is built several times a request.
  agent.getName = (options?: https.RequestOptions): string => `api${options?.cert?.toString() ?? ''}`;
  return agent;
}

async function newAgent(connection: Connection, closed: AbortSignal): Promise<http.Agent> {
  const { server, proxyUrl, ca } = connection;
  if (proxyUrl?.startsWith('socks5:')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    // With the "h" the proxy looks the name up, as it does for Go. This agent's `timeout` would end a quiet watch.
    return new SocksProxyAgent(proxyUrl.replace('socks5:', 'socks5h:'), { keepAlive: true });
  }
  // Plain HTTP takes no tunnel.
  if (server.startsWith('http:')) return new http.Agent({ ...pooling, proxyEnv: { HTTP_PROXY: proxyUrl } });
  if (!proxyUrl) return new https.Agent(pooling);
  const { HttpsProxyAgent } = await import('https-proxy-agent');
  // client-go checks an https:// proxy with the cluster's TLS settings.
  const tls = { ...tlsOptionsOf(connection), ca: ca && [ca, ...getCACertificates()] };
  return new HttpsProxyAgent(proxyUrl, { ...pooling, ...tls, signal: closed });
}
