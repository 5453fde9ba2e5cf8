import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Obj, TestCluster } from './cluster.ts';

/** A port on loopback that leads to a cluster's API server only while it is open. It starts closed. */
export async function startGate(cluster: TestCluster) {
  const { port: target } = new URL(cluster.kube.connection.server);
  const sockets = new Set<Socket>();
  let isOpen = false;
  const server = createServer((incoming) => {
    if (!isOpen) return incoming.resetAndDestroy();
    const onward = connect(Number(target), '127.0.0.1');
    for (const [from, to] of [
      [incoming, onward],
      [onward, incoming],
    ]) {
      sockets.add(from);
      from
        .on('error', () => {})
        .on('close', () => (sockets.delete(from), to.destroy()))
        .pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return {
    server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    open: () => (isOpen = true),
    /** Also cuts what is connected, as a restart does. */
    close: () => ((isOpen = false), sockets.forEach((socket) => socket.destroy())),
  };
}

/** The text of a kubeconfig with a context for each entry. The first is the current one. */
export function kubeconfigOf(contexts: Record<string, { server: string; ca?: string; token?: string }>) {
  const named = (part: (entry: Obj, name: string) => object) =>
    Object.entries(contexts).map(([name, entry]) => ({ name, ...part(entry, name) }));
  return JSON.stringify({
    'current-context': Object.keys(contexts)[0],
    contexts: named((_, name) => ({ context: { cluster: name, user: name } })),
    clusters: named(({ server, ca }) => ({ cluster: { server, 'certificate-authority-data': ca && btoa(ca) } })),
    users: named(({ token }) => ({ user: { token } })),
  });
}

/** An administrator's entry for `kubeconfigOf`. */
export async function accessTo({ kube: { connection } }: TestCluster) {
  return { server: connection.server, ca: connection.ca, token: (await connection.credentials()).token };
}

export async function tokenOf(cluster: TestCluster, namespace: string, name: string) {
  return (await cluster.run('kubectl', ['create', 'token', name, '-n', namespace])).stdout.trim();
}
