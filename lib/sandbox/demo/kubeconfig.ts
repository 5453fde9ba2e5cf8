import { readFile, writeFile } from 'node:fs/promises';
import type { Sandbox } from '../sandbox.ts';

/** As a sandbox writes it. */
interface SandboxKubeconfig {
  clusters: [{ cluster: object }];
  users: [{ user: object }];
}

/** Writes a kubeconfig with a context for each sandbox. The first is the current one. */
export async function writeFleetKubeconfig(file: string, fleet: { name: string; sandbox: Sandbox }[]): Promise<void> {
  const entries = await Promise.all(
    fleet.map(async ({ name, sandbox }) => {
      const { clusters, users } = JSON.parse(await readFile(sandbox.kubeconfig, 'utf8')) as SandboxKubeconfig;
      return { name, cluster: clusters[0].cluster, user: users[0].user };
    }),
  );
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': entries[0]?.name,
    clusters: entries.map(({ name, cluster }) => ({ name, cluster })),
    users: entries.map(({ name, user }) => ({ name, user })),
    contexts: entries.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  };
  await writeFile(file, JSON.stringify(config, undefined, 2), { mode: 0o600 });
}
