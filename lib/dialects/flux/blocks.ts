import * as z from 'zod';
import { nameField, withoutBlanks } from '../fields.ts';

/** A nested part of a spec, in which a null or an empty string is a field that is not set. */
export function block<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return z.preprocess(withoutBlanks, z.strictObject(shape));
}

/** A block that may be left out, as may each of its fields. */
export function options<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<Partial<z.output<z.ZodObject<Shape>>> | undefined> {
  const fields = z.preprocess(withoutBlanks, z.strictObject(shape).partial());
  return fields.optional() as z.ZodType<Partial<z.output<z.ZodObject<Shape>>> | undefined>;
}

/** A field of Flux's that helmq does not honour. An empty list asks for nothing. */
export function refused(feature: string): z.ZodType<unknown> {
  const isEmpty = (value: unknown): boolean => Array.isArray(value) && value.length === 0;
  return z.unknown().refine(isEmpty, `helmq does not support ${feature}`).describe(`Refused: ${feature}.`).optional();
}

/** Text that YAML takes for a number when it has no quotes, and has lost digits by then. */
export const versionText = z.string('must be a string: put it in quotes');

export const localReference = block({ name: nameField });

export const stringMap = z.record(z.string(), z.string());
