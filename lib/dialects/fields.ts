import * as z from 'zod';
import { ReleaseError } from '../failures/failure.ts';
import { parseDuration } from '../util/duration.ts';
import { isJsonObject, type JsonObject } from '../util/json.ts';
import type { KubeObject } from '../release/object.ts';
import type { Actor, ReleaseTarget } from '../release/spec.ts';
import type { Settings } from '../settings/settings.ts';

/** A Go duration, read into milliseconds. */
export const durationField = z
  .string()
  .refine((text) => parseDuration(text) !== undefined, 'must be a duration such as 90s or 5m')
  .transform((text) => parseDuration(text) ?? 0);

export const objectField = z.custom<JsonObject>(isJsonObject, 'must be a map');

export const nameField = z.string().regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, 'must be a Kubernetes name');

export const namespaceField = z
  .string()
  .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'must be the name of a namespace');

export const releaseNameField = z
  .string()
  .max(53)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/);

/** Go reads a null or an empty string as a field that is not set. */
export function withoutBlanks(fields: unknown): unknown {
  if (!isJsonObject(fields)) return fields ?? {};
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null && value !== ''));
}

/** Checks a spec, and fails with a message that names every field at fault and quotes no value. */
export function parseFields<T>(schema: z.ZodType<T>, fields: unknown, prefix: string): T {
  const result = schema.safeParse(fields);
  if (result.success) return result.data;
  const faults = result.error.issues.flatMap((issue) => {
    const at = (...keys: string[]): string => z.core.toDotPath([...issue.path, ...keys]);
    if (issue.code === 'unrecognized_keys')
      return issue.keys.map((key) => `${prefix}.${at(key)}: helmq knows no such field`);
    return `${prefix}${issue.path.length > 0 ? `.${at()}` : ''}: ${issue.message.replace(/^Invalid (input|option): /, '')}`;
  });
  throw new ReleaseError('Permanent', faults.join('; '), { step: 'spec' });
}

/** The fields of a spec that are valid, for when the rest must not matter. */
export function validFields<Shape extends z.ZodRawShape>(
  schema: z.ZodObject<Shape>,
  fields: unknown,
): Partial<z.output<z.ZodObject<Shape>>> {
  const given = isJsonObject(fields) ? fields : {};
  const entries = Object.entries(schema.shape).map(([name, field]) => [name, z.safeParse(field, given[name]).data]);
  return Object.fromEntries(entries) as Partial<z.output<z.ZodObject<Shape>>>;
}

export function checkedTarget(target: ReleaseTarget): ReleaseTarget {
  if (releaseNameField.safeParse(target.name).success) return target;
  const rule = 'at most 53 lower-case letters, digits, dashes and dots';
  throw new ReleaseError('Permanent', `the release name "${target.name}" is not valid: Helm allows ${rule}`, {
    step: 'spec',
  });
}

/** The ServiceAccount that a resource names, or else the default one, is looked for in `namespace`. */
export function actorFor(
  fieldManager: Actor['fieldManager'],
  namespace: string,
  settings: Settings,
  named?: string,
): Actor {
  const name = named ?? settings.defaultServiceAccount;
  return { fieldManager, serviceAccount: name ? { namespace, name } : undefined };
}

/** The text under a key of a Secret or a ConfigMap. */
export function textAt(object: KubeObject, key: string): string | undefined {
  const at = (field: string): string | undefined => {
    const data = object[field];
    return isJsonObject(data) && Object.hasOwn(data, key) ? (data[key] as string) : undefined;
  };
  const isSecret = object.kind === 'Secret';
  const encoded = at(isSecret ? 'data' : 'binaryData');
  return at(isSecret ? 'stringData' : 'data') ?? (encoded && Buffer.from(encoded, 'base64').toString());
}
