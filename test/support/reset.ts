import assert from 'node:assert/strict';
import { KubeClient } from '../../lib/kube/client.ts';
import { connectionFromKubeconfig } from '../../lib/kube/connection.ts';
import type { Sandbox } from '../../lib/sandbox/sandbox.ts';
import { eventually } from './eventually.ts';

const opsPerTransaction = 128;
const base64 = (text: string) => Buffer.from(text).toString('base64');

/**
 * Gives a function that removes every object made from now on. It deletes in etcd, which the API server follows:
 * that passes over finalizers and webhooks, and costs far less than deleting namespaces.
 */
export async function remember({ etcdUrl, kubeconfig }: Sandbox) {
  async function etcd(method: string, request: object) {
    const response = await fetch(`${etcdUrl}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(request) });
    assert.ok(response.ok, `etcd answers ${method} with ${response.status}`);
    return response.json();
  }

  async function listKeys(): Promise<string[]> {
    const { kvs } = await etcd('range', {
      key: base64('/registry/'),
      range_end: base64('/registry0'),
      keys_only: true,
    });
    return kvs.map(({ key }) => Buffer.from(key, 'base64').toString());
  }

  async function listGroups() {
    const kube = KubeClient.connect(connectionFromKubeconfig({ kubeconfig }));
    const accept = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';
    const { items } = await kube.request({ method: 'GET', path: '/apis', accept }).finally(() => kube.close());
    return items.map(({ metadata }) => metadata.name).sort();
  }

  const [keys, groups] = [new Set(await listKeys()), await listGroups()];

  async function deleteNewKeys() {
    // With their namespaces gone first, controllers cannot make objects again.
    const isNamespace = (key: string) => Number(key.startsWith('/registry/namespaces/'));
    const added = (await listKeys()).filter((key) => !keys.has(key)).sort((a, b) => isNamespace(b) - isNamespace(a));
    while (added.length > 0) {
      const success = added.splice(0, opsPerTransaction).map((key) => ({ request_delete_range: { key: base64(key) } }));
      await etcd('txn', { success });
    }
  }

  return async function reset() {
    await deleteNewKeys();
    await eventually(async () => assert.deepEqual(await listGroups(), groups));
    // What controllers wrote while the first deletions were on their way to them.
    await deleteNewKeys();
  };
}
