import { Arn, ArnFormat, Token } from 'aws-cdk-lib';
import type { ISecret } from 'aws-cdk-lib/aws-secretsmanager';

/** Secrets Manager, and the CDK's `secretName`, take such an ending for the random one of a whole ARN. */
export const randomSuffix = /-\w{6}$/;

/** How a function asks for a secret: by an ARN, by a name, or by `REGION:NAME`. */
export function secretId(secret: ISecret): string {
  if (secret.secretFullArn) return secret.secretFullArn;
  if (!secret.secretArn.startsWith('arn:')) return secret.secretArn;
  const { region = '', resourceName: name = '' } = Arn.split(secret.secretArn, ArnFormat.COLON_RESOURCE_NAME);
  if (Token.isUnresolved(region)) return name;
  return randomSuffix.test(name) || Token.isUnresolved(name) ? `${region}:${name}` : secret.secretArn;
}
