import { toJson } from '../../util/json.ts';
import { readPem } from './files.ts';
import type { Entry } from './merge.ts';
import type { ClusterFields, UserFields } from './parse.ts';

/** The value of `KUBERNETES_EXEC_INFO`, from which a plugin learns what to answer, and for which cluster. */
export function execInfo(exec: NonNullable<UserFields['exec']>, cluster: Entry<ClusterFields>): string {
  return toJson({
    kind: 'ExecCredential',
    apiVersion: exec.apiVersion ?? 'client.authentication.k8s.io/v1beta1',
    // helmq gives a plugin no terminal.
    spec: { cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined, interactive: false },
  });
}

function clusterInfo(cluster: Entry<ClusterFields>): object {
  const { fields } = cluster;
  const ca = readPem(cluster, 'certificate-authority');
  return {
    server: fields.server,
    'tls-server-name': fields['tls-server-name'],
    'insecure-skip-tls-verify': fields['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': fields['proxy-url'],
    'disable-compression': fields['disable-compression'] || undefined,
    config: fields.extensions?.find((each) => each?.name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}
