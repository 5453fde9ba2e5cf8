import type * as z from 'zod';

/** Undefined for text that is missing, is not JSON, or does not fit the schema. */
export function parsedAs<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  if (text === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
