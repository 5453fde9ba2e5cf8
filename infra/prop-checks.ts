import { Token } from 'aws-cdk-lib';
import * as z from 'zod';

export const orToken = (schema: z.ZodType, fault: string): z.ZodType<string> =>
  z.string().refine((text) => Token.isUnresolved(text) || schema.safeParse(text).success, fault);

/** An object of the CDK's, known by one member, since the app may have its own copy of the library. */
export const cdkObject = <T>(member: string, type: string): z.ZodType<T> =>
  z.custom<T>((value) => typeof value === 'object' && value !== null && member in value, `must be ${type}`);

/** Throws an error that names each prop at fault. */
export function checked<T>(schema: z.ZodType<T>, props: unknown): T {
  const { data, error } = schema.safeParse(props);
  if (error) throw new Error(error.issues.map(({ path, message }) => [...path, message].join(': ')).join('; '));
  return data;
}

export function refuse(checks: (string | false)[]): void {
  const faults = checks.filter((fault) => fault !== false);
  if (faults.length > 0) throw new Error(faults.join('; '));
}
