import { Reference, SecretValue, type Stack, Token } from 'aws-cdk-lib';
import type { ReleaseProperties } from '../lib/declared/properties.ts';
import { placeholder, placeholderPattern, type TokenProperty } from '../lib/declared/tokens.ts';
import type { Json } from '../lib/util/json.ts';

export const secretAdvice = 'a secret would be shown in the cluster as plain text, so use valuesSecrets';

/** A reference that CloudFormation would have to fill from Secrets Manager, or from a SecureString. */
export const secretReference = /\{\{resolve:(secretsmanager|ssm-secure):/;

/** The values as JSON, with each token moved to a list. `lib/declared/tokens.ts` puts them back. */
export function valuesProperties(stack: Stack, values: object): Pick<ReleaseProperties, 'Values' | 'Tokens'> {
  const Tokens: TokenProperty[] = [];
  const setAside = (Type: TokenProperty['Type'], value: unknown): string =>
    placeholder(Tokens.push({ Type, Value: value as Json }) - 1);

  const encode = (value: unknown, path: string): unknown => {
    if (SecretValue.isSecretValue(value)) throw new Error(`${path}: ${secretAdvice}`);
    if (typeof value === 'string') {
      const isLiteral = !Token.isUnresolved(value) && !value.includes('{{resolve:') && !placeholderPattern.test(value);
      return isLiteral ? value : setAside('plain', value);
    }
    if (Token.isUnresolved(value)) {
      if (typeof value === 'number') return setAside('number', value);
      const isPlain = Array.isArray(value) || Reference.isReference(value);
      return isPlain ? setAside('plain', value) : setAside('json', stack.toJsonString(value));
    }
    if (value === null || value === undefined || typeof value === 'boolean' || Number.isFinite(value)) return value;
    if (Array.isArray(value)) return value.map((item, index) => encode(item, `${path}[${index}]`));
    if (!isPlainObject(value)) throw new Error(`${path}: must be a string, a number, a boolean, null, a list or a map`);
    const entries = Object.entries(value).map(([key, item]) => [encode(key, path), encode(item, `${path}.${key}`)]);
    return Object.fromEntries(entries);
  };
  const Values = JSON.stringify(encode(values, 'values'));
  return { Values, Tokens: Tokens.length > 0 ? Tokens : undefined };
}

function isPlainObject(value: unknown): value is object {
  return typeof value === 'object' && [Object.prototype, null].includes(Object.getPrototypeOf(value) as object);
}
