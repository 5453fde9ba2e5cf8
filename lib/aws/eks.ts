import { DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks';
import { SignatureV4 } from '@smithy/signature-v4';
import type { Connection } from '../kube/connection.ts';
import { reusedFor } from '../util/reuse.ts';
import { clientOptions } from './client-options.ts';
import type { EksCluster } from './deployment.ts';

// A token lives 15 minutes, so Helm never starts with less than 11. Each new one costs the API server a call to STS.
const tokenReuseMs = 4 * 60_000;

const clients = new Map<string, Promise<EKSClient>>();

function clientFor({ region, roleArn }: EksCluster): Promise<EKSClient> {
  const create = async (): Promise<EKSClient> => {
    const credentials = roleArn ? (await import('./assume-role.ts')).credentialsOfRole(roleArn) : undefined;
    return new EKSClient({ ...clientOptions, region, credentials });
  };
  const key = `${region} ${roleArn}`;
  if (!clients.has(key)) clients.set(key, create());
  return clients.get(key)!;
}

export async function describeCluster(eks: EksCluster): Promise<Pick<Connection, 'server' | 'ca'>> {
  const { cluster } = await (await clientFor(eks)).send(new DescribeClusterCommand({ name: eks.name }));
  const ca = cluster?.certificateAuthority?.data;
  if (!cluster?.endpoint || !ca) throw new Error(`it is ${cluster?.status}, and has no endpoint`);
  return { server: cluster.endpoint, ca: Buffer.from(ca, 'base64').toString() };
}

export function eksCredentials(cluster: EksCluster): Connection['credentials'] {
  return reusedFor(tokenReuseMs, async () => ({ token: await eksToken(cluster) }));
}

/** A presigned STS call, which the API server makes to learn who is asking. Signing needs no network. */
async function eksToken(cluster: EksCluster): Promise<string> {
  const { name, stsHost } = cluster;
  const { region, credentials, sha256 } = (await clientFor(cluster)).config;
  const request = {
    method: 'GET',
    protocol: 'https:',
    hostname: stsHost,
    path: '/',
    query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
    headers: { host: stsHost, 'x-k8s-aws-id': name },
  };
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256 });
  const { query } = await signer.presign(request, { expiresIn: 60 });
  const url = `https://${stsHost}/?${new URLSearchParams(query as Record<string, string>).toString()}`;
  return `k8s-aws-v1.${Buffer.from(url).toString('base64url')}`;
}
