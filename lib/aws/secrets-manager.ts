import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { clientOptions } from './client-options.ts';

/** By region, since a secret can be read only in its own. */
const clients = new Map<string | undefined, SecretsManagerClient>();

/** `id` is an ARN, a name, or `REGION:NAME`. */
export async function secretText(id: string): Promise<string> {
  const parts = id.split(':');
  const [region, SecretId] = parts.length === 2 ? parts : [parts[3], id];
  const client = clients.get(region) ?? new SecretsManagerClient({ ...clientOptions, region });
  clients.set(region, client);
  const { SecretString, SecretBinary } = await client.send(new GetSecretValueCommand({ SecretId }));
  // `aws secretsmanager` stores a file as a string or as binary, depending on the flag.
  return SecretString ?? new TextDecoder().decode(SecretBinary);
}
