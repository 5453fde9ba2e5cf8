import { messageOf } from '../failures/failure.ts';
import type { Connection } from '../kube/connection.ts';
import { digestOf } from '../util/json.ts';
import type { ClusterLocation, EksCluster } from './deployment.ts';

export interface FoundCluster {
  /** Changes when connections must be made anew, as after a rotation. */
  version: string;
  connection: Connection;
}

/** Asks AWS how to reach the cluster. Each way loads only its own libraries, which shortens a cold start. */
export async function findCluster(location: ClusterLocation, isFleet: boolean): Promise<FoundCluster> {
  try {
    return await ('eks' in location ? fromEks(location.eks) : fromSecret(location.kubeconfigSecret, isFleet));
  } catch (error) {
    const what = 'eks' in location ? `the EKS cluster ${location.eks.name}` : `the secret ${location.kubeconfigSecret}`;
    throw new Error(`cannot use ${what}: ${messageOf(error)}`, { cause: error });
  }
}

async function fromEks(cluster: EksCluster): Promise<FoundCluster> {
  const { describeCluster, eksCredentials } = await import('./eks.ts');
  const endpoint = await describeCluster(cluster);
  return { version: digestOf(endpoint), connection: { ...endpoint, credentials: eksCredentials(cluster) } };
}

async function fromSecret(id: string, isUntrusted: boolean): Promise<FoundCluster> {
  const [text, { connectionFromKubeconfig }] = await Promise.all([
    import('./secrets-manager.ts').then(({ secretText }) => secretText(id)),
    import('../kube/connection.ts'),
  ]);
  return { version: digestOf(text), connection: connectionFromKubeconfig({ text, isUntrusted }) };
}
