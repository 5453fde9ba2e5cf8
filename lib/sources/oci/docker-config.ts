import { isJsonObject, type Json, valueAt } from '../../util/json.ts';
import { permanent } from '../errors.ts';
import { registryHost } from './reference.ts';

function loginsIn(dockerConfig: string): [server: string, login: Json | undefined][] {
  let config: unknown;
  try {
    config = JSON.parse(dockerConfig.trim());
  } catch {
    throw permanent('the .dockerconfigjson is not valid JSON');
  }
  const logins = valueAt(config, ['auths']);
  return Object.entries(isJsonObject(logins) ? logins : {});
}

function parseServer(server: string): { host: string; path: string } {
  const [, host = '', path = ''] = /^(?:\w+:\/\/)?([^/]*)(.*)$/s.exec(server) ?? [];
  // Old clients wrote the version of the registry's API after the host.
  return { host: registryHost(host.toLowerCase()), path: path.replace(/^\/v[12]\//, '/').replace(/^\/$/, '') };
}

/** Helm's choice: the entry that is the host itself, else the first that names the host, whatever its path. */
export function loginByHost(dockerConfig: string, host: string): Json | undefined {
  const logins = loginsIn(dockerConfig).filter(([server]) => parseServer(server).host === host);
  return (logins.find(([server]) => server === host) ?? logins[0])?.[1];
}

/**
 * The kubelet's choice: among the entries whose host matches and whose path begins the repository's, the last in
 * alphabetical order. So a longer path wins over a shorter one, and a name over a wildcard.
 */
export function loginByPath(dockerConfig: string, host: string, repository: string): Json | undefined {
  const matching = loginsIn(dockerConfig).flatMap(([server, login]) => {
    const { host: pattern, path } = parseServer(server);
    return matchesHost(pattern, host) && `/${repository}`.startsWith(path) ? [{ key: pattern + path, login }] : [];
  });
  return matching.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key)).at(-1)?.login;
}

/** A `*` stands for any text within one label of the name. The ports must be the same. */
function matchesHost(pattern: string, host: string): boolean {
  const portOf = (text: string): string | undefined => /:\d+$/.exec(text)?.[0];
  const [patterns = [], labels = []] = [pattern, host].map((text) => text.replace(/:\d+$/, '').split('.'));
  return (
    portOf(pattern) === portOf(host) &&
    patterns.length === labels.length &&
    patterns.every((each, index) => matchesLabel(each, labels[index] ?? ''))
  );
}

// Not a regular expression, which a pattern with many stars could keep busy for ever.
function matchesLabel(pattern: string, label: string): boolean {
  const [first = '', ...pieces] = pattern.split('*');
  const last = pieces.pop();
  if (last === undefined) return pattern === label;
  let position = first.length;
  for (const piece of pieces) {
    const found = label.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return label.startsWith(first) && label.slice(position).endsWith(last);
}
