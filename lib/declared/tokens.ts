// CloudFormation puts a token's value into a text without escaping it, and hands a function every number and boolean as a
// string. So values travel as JSON with a placeholder for each token, and the tokens in a list beside it.
import * as z from 'zod';
import { permanent } from '../sources/errors.ts';
import { isJsonObject, type Json } from '../util/json.ts';

export const tokenSchema = z.object({
  Type: z.enum(['plain', 'number', 'json']),
  /** Absent if the token came to nothing. */
  Value: z.custom<Json>().optional(),
});

export type TokenProperty = z.output<typeof tokenSchema>;

export const placeholderPattern = /^<token (\d+)>$/;

export function placeholder(index: number): string {
  return `<token ${index}>`;
}

export function withTokens(value: Json | undefined, tokens: TokenProperty[], path: string): Json | undefined {
  if (Array.isArray(value)) {
    const items = value.map((item, index) => withTokens(item, tokens, `${path}[${index}]`));
    return items.filter((item) => item !== undefined);
  }
  if (isJsonObject(value)) {
    const entries = Object.entries(value).map(([key, item]) => [
      withTokens(key, tokens, path),
      withTokens(item, tokens, `${path}.${key}`),
    ]);
    return Object.fromEntries(entries.filter((entry) => !entry.includes(undefined))) as Json;
  }
  const index = typeof value === 'string' ? placeholderPattern.exec(value)?.[1] : undefined;
  return index === undefined ? value : valueOf(tokens[Number(index)], path);
}

/** An error never quotes the value, which may be secret. */
function valueOf({ Type, Value }: TokenProperty = { Type: 'plain' }, path: string): Json | undefined {
  if (Type === 'plain' || typeof Value !== 'string') return Value;
  if (Type === 'number') {
    if (Value.trim() && Number.isFinite(Number(Value))) return Number(Value);
    throw permanent(`${path}: its token is not a number`);
  }
  try {
    return JSON.parse(Value) as Json;
  } catch {
    throw permanent(`${path}: its token has a character that JSON must escape, so give it through Token.asString`);
  }
}
