import { X509Certificate } from 'node:crypto';
import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { addAbortListener } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { createSecureContext, getCACertificates, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { messageOf, ReleaseError } from '../../failures/failure.ts';
import type { SourceAccess } from '../../release/chart.ts';
import { digestOf } from '../../util/json.ts';
import { permanent, within } from '../errors.ts';
import { refusedKind } from './address.ts';
import { httpUrl } from './url.ts';

const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

function environmentProxies(): NodeJS.ProcessEnv | undefined {
  const read = (name: string): string | undefined => process.env[name] || process.env[name.toLowerCase()];
  const [plain, secure] = ['HTTP_PROXY', 'HTTPS_PROXY'].map((name) =>
    read(name)?.replace(/^(?!\w+:\/\/)(?=.)/, 'http://'),
  );
  if (!plain && !secure) return undefined;
  // As in Helm, a name stands for its subdomains too, and no proxy is asked for this machine.
  const listed = (read('NO_PROXY')?.match(/[^\s,]+/g) ?? []).flatMap((name) => [name, `.${name}`]);
  const direct = ['localhost', '127.0.0.1', '::1', ...listed].join(',');
  return { HTTP_PROXY: plain, HTTPS_PROXY: secure, NO_PROXY: direct };
}

function secureContextOf({ ca, cert, key }: SourceAccess): SecureContext {
  try {
    // TLS would pass over an unreadable certificate in silence.
    if (ca) new X509Certificate(ca);
  } catch {
    throw permanent('the CA holds no PEM certificate');
  }
  try {
    return createSecureContext({ ca: ca ? [...getCACertificates(), ca] : undefined, cert, key });
  } catch (error) {
    throw permanent(`the client certificate and key cannot be used: ${messageOf(error)}`);
  }
}

/** A request does not own its connection until a proxy has opened the tunnel, so it cannot close it before. */
function endingWith(signal: AbortSignal, agent: http.Agent): http.Agent {
  const connect = agent.createConnection.bind(agent);
  agent.createConnection = (...args) => {
    const socket = connect(...args);
    addAbortListener(signal, () => socket?.destroy());
    return socket;
  };
  return agent;
}

/** Makes connections with a source's TLS and proxy settings, to addresses that pass the check. */
export class Agents {
  readonly #refuseLoopback: boolean;
  readonly #contexts = new LRUCache<string, SecureContext>({ max: 32 });

  constructor(refuseLoopback: boolean) {
    this.#refuseLoopback = refuseLoopback;
  }

  /** An agent for one request. Its connection ends when the signal is aborted. */
  async agentFor(url: URL, access: SourceAccess, signal: AbortSignal): Promise<http.Agent> {
    const proxyEnv = access.proxyUrl ? await this.#proxy(access.proxyUrl).catch(within('proxy')) : environmentProxies();
    const host = hostOf(url);
    // No lookup is made for a literal address, nor behind a proxy, which may know names that are unknown here.
    if (isIP(host) || proxyEnv) {
      await this.#addresses(host).catch((error: unknown) => {
        if (error instanceof ReleaseError) throw error;
      });
    }
    const options = { proxyEnv, lookup: this.#lookup };
    if (url.protocol === 'http:') return endingWith(signal, new http.Agent(options));
    const secureContext = this.#secureContext(access);
    return endingWith(
      signal,
      new https.Agent({ ...options, secureContext, rejectUnauthorized: !access.skipTlsVerify }),
    );
  }

  #secureContext(access: SourceAccess): SecureContext {
    const key = digestOf([access.ca, access.cert, access.key]);
    const context = this.#contexts.get(key) ?? secureContextOf(access);
    this.#contexts.set(key, context);
    return context;
  }

  async #proxy(proxyUrl: string): Promise<NodeJS.ProcessEnv> {
    const proxy = httpUrl(proxyUrl);
    const addresses = await this.#addresses(hostOf(proxy));
    // A second lookup could give another address. With TLS, the proxy's certificate rules that out.
    const checked = addresses.find(({ family }) => family === 4) ?? addresses[0];
    if (checked && proxy.protocol === 'http:') {
      proxy.hostname = checked.family === 6 ? `[${checked.address}]` : checked.address;
    }
    return { HTTP_PROXY: proxy.href, HTTPS_PROXY: proxy.href };
  }

  async #addresses(host: string): Promise<LookupAddress[]> {
    const addresses = await lookup(host, { all: true });
    for (const { address } of addresses) {
      const kind = refusedKind(address, this.#refuseLoopback);
      if (kind) throw permanent(`${address === host ? host : `${host} (${address})`} is ${kind}, which is refused`);
    }
    return addresses;
  }

  readonly #lookup: LookupFunction = (host, { all }, callback) => {
    this.#addresses(host).then(
      (addresses) =>
        all ? callback(null, addresses) : callback(null, addresses[0]?.address ?? '', addresses[0]?.family),
      (error: Error) => callback(error, []),
    );
  };
}
