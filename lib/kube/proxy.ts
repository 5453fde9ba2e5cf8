import { BlockList, isIP } from 'node:net';

/**
 * The proxy that client-go would take from the environment for this server, as `checkedProxyUrl` gives it.
 * The libraries for this know no CIDR blocks, which is how a cluster is usually listed in `NO_PROXY`.
 */
export function proxyFromEnvironment(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const nameSet = (name: string): string => (env[name] ? name : name.toLowerCase());
  const { protocol, hostname, port } = new URL(server);
  const variable = nameSet(protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const proxy = env[variable]?.trim();
  // Go knows "localhost" in lower case only, and a URL hides how it was written.
  if (!proxy || (hostname === 'localhost' && server.includes('localhost'))) return undefined;
  const target = { host: withoutBrackets(hostname), port: port || (protocol === 'https:' ? '443' : '80') };
  const direct = ['127.0.0.0/8', '::1', ...(env[nameSet('NO_PROXY')] ?? '').split(',')];
  if (direct.some((entry) => covers(entry.trim().toLowerCase(), target))) return undefined;
  return checkedProxyUrl(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}

/** A proxy's URL as both helmq and Helm's `proxy-url` take it. It may hold a password, so no error quotes it. */
export function checkedProxyUrl(text: string, source: string): string {
  // To Go these are one scheme: the proxy looks the name up.
  const url = URL.parse(text.replace(/^socks5h:/i, 'socks5:'));
  if (!url?.host) throw new Error(`${source} is not a URL`);
  if (!['http:', 'https:', 'socks5:'].includes(url.protocol)) {
    throw new Error(`${source} must start with http://, https:// or socks5://`);
  }
  const login = url.username || url.password ? `${url.username}:${url.password}@` : '';
  // After a bare "/", "?" or "#" in a password, its start would be taken for the host and the port.
  if (`${url.pathname}${url.search}${url.hash}`.includes('@') || !canDecode(login)) {
    throw new Error(`${source} is not a URL: percent-encode the symbols in its user name and password`);
  }
  return `${url.protocol}//${login}${url.host}`;
}

function canDecode(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

/** Whether one entry of `NO_PROXY` names the target. */
function covers(entry: string, { host, port }: { host: string; port: string }): boolean {
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInSubnet(host, network, Number(bits));
  const [, name = entry, onlyPort] = /^(\[.*\]|[^:]*):(\d*)$/.exec(entry) ?? [];
  if (!name || (onlyPort && onlyPort !== port)) return false;
  if (isIP(host)) return isInSubnet(host, withoutBrackets(name));
  // "example.com" stands for its subdomains too, and ".example.com" or "*.example.com" for them alone.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInSubnet(host: string, network: string, bits?: number): boolean {
  const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 4 ? 'ipv4' : 'ipv6');
  const allBits = isIP(network) === 4 ? 32 : 128;
  if (!isIP(host) || !isIP(network) || (bits ?? 0) > allBits) return false;
  const subnet = new BlockList();
  subnet.addSubnet(network, bits ?? allBits, familyOf(network));
  return subnet.check(host, familyOf(host));
}

function withoutBrackets(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}
