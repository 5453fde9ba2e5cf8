import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { readText } from './files.ts';
import type { Surroundings } from './load.ts';
import type { ResolvedContext } from './merge.ts';

export const serviceAccountFolder = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The cluster that this process runs in, as its Pod's ServiceAccount. Undefined outside a Pod. */
export function podContext({ env, serviceAccountFolder: folder }: Surroundings): ResolvedContext | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(folder, 'token');
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const namespaceFile = join(folder, 'namespace');
  const title = `the Pod's ServiceAccount in ${folder}`;
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace: existsSync(namespaceFile) ? readText(namespaceFile).trim() : undefined,
    cluster: { title, fields: { 'certificate-authority': join(folder, 'ca.crt') } },
    user: { title, fields: { tokenFile } },
  };
}
