import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, type TestCluster } from './cluster.ts';

/** A kubeconfig whose user may read these resources, and neither write nor try a dry run. */
export async function readerKubeconfig(cluster: TestCluster, folder: string, name = 'reader', resources = ['*']) {
  const rbac = 'rbac.authorization.k8s.io';
  const [apiVersion, metadata] = [`${rbac}/v1`, { name }];
  const rules = [{ apiGroups: ['*'], resources, verbs: ['get', 'list'] }];
  await cluster.apply({ apiVersion, kind: 'ClusterRole', metadata, rules });
  await cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'default', name } });
  const roleRef = { apiGroup: rbac, kind: 'ClusterRole', name };
  await cluster.apply({
    apiVersion,
    kind: 'ClusterRoleBinding',
    metadata,
    roleRef,
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name }],
  });
  await eventually(
    async () =>
      (
        await cluster.run('kubectl', [
          'auth',
          'can-i',
          'list',
          resources[0],
          `--as=system:serviceaccount:default:${name}`,
        ])
      ).code === 0,
  );
  const config = JSON.parse((await cluster.run('kubectl', ['config', 'view', '--raw', '-o', 'json'])).stdout);
  const token = (await cluster.run('kubectl', ['create', 'token', name, '--namespace=default'])).stdout.trim();
  for (const entry of config.users) entry.user = { token };
  writeFileSync(join(folder, name), JSON.stringify(config));
  return join(folder, name);
}
