import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { reusedFor } from '../util/reuse.ts';
import { clientOptions } from './client-options.ts';

interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

// They last an hour, and must outlast every token that they sign. The SDK asks again 5 minutes before `expiration`.
const usedForMs = 30 * 60_000;

const client = new STSClient(clientOptions);

export function credentialsOfRole(RoleArn: string): () => Promise<AwsCredentials> {
  return reusedFor(usedForMs, async () => {
    const { Credentials: given } = await client.send(new AssumeRoleCommand({ RoleArn, RoleSessionName: 'helmq' }));
    if (!given?.AccessKeyId || !given.SecretAccessKey) throw new Error(`STS gave no credentials for ${RoleArn}`);
    const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = given;
    return { accessKeyId, secretAccessKey, sessionToken, expiration: new Date(Date.now() + usedForMs) };
  });
}
