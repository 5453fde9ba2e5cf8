import type * as z from 'zod';
import { ReleaseError } from '../../failures/failure.ts';
import { valueAt } from '../../util/json.ts';
import type { KubeObject } from '../../release/object.ts';
import type { Settings } from '../../settings/settings.ts';
import type { Inputs } from '../dialect.ts';
import { parseFields, withoutBlanks } from '../fields.ts';
import { fluxFinalizer, type SourceKind, sourceTypes } from './kinds.ts';

export interface Reading {
  inputs: Inputs;
  settings: Settings;
}

export interface SourceReference {
  kind: SourceKind;
  namespace: string;
  name: string;
}

export interface Source<Fields> extends SourceReference {
  object: KubeObject;
  fields: Fields;
}

export function describeSource({ kind, namespace, name }: SourceReference): string {
  return `${kind} ${namespace}/${name}`;
}

/** The source that a resource names, unless it is in a namespace that the resource may not use. */
export function permitted(
  { metadata: { namespace: own = '' } }: KubeObject,
  { kind, name, namespace = own }: { kind: SourceKind; name: string; namespace?: string },
  path: string,
  { settings }: Reading,
): SourceReference {
  const reference = { kind, namespace, name };
  if (namespace === own || !settings.noCrossNamespaceRefs) return reference;
  const fault = `--no-cross-namespace-refs forbids the use of ${describeSource(reference)} from the namespace ${own}`;
  throw new ReleaseError('Permanent', `${path}.namespace: ${fault}`, { step: 'access' });
}

/** Reads the source object that the field at `path` refers to. */
export async function readSource<Fields>(
  reference: SourceReference,
  schema: z.ZodType<Fields>,
  path: string,
  inputs: Inputs,
): Promise<Source<Fields>> {
  const object = await inputs.watch(sourceTypes[reference.kind], reference.namespace, reference.name);
  if (!object) {
    throw new ReleaseError('Blocked', `${path}: ${describeSource(reference)} does not exist`, { step: 'source' });
  }
  try {
    return { ...reference, object, fields: parseFields(schema, withoutBlanks(object.spec), `${reference.kind} spec`) };
  } catch (error) {
    throw error instanceof ReleaseError ? faultIn(reference, error.message) : error;
  }
}

export function faultIn(
  { namespace, name }: SourceReference,
  fault: string,
  step: 'spec' | 'access' = 'spec',
): ReleaseError {
  return new ReleaseError('Permanent', `${fault} (in ${namespace}/${name})`, { step });
}

/** Whether a source-controller looks after the object. One that is uninstalled takes its finalizer along. */
export async function isServedByPeer(kind: SourceKind, { metadata }: KubeObject, inputs: Inputs): Promise<boolean> {
  return Boolean(metadata.finalizers?.includes(fluxFinalizer)) && !(await inputs.ownsCrd(sourceTypes[kind]));
}

/** The revision that a source must stay at: the one that source-controller found, or the last before a suspension. */
export async function pinnedRevision(
  kind: SourceKind,
  object: KubeObject,
  inputs: Inputs,
): Promise<string | undefined> {
  const revision = valueAt(object, ['status', 'artifact', 'revision']);
  if (typeof revision !== 'string') return undefined;
  if (valueAt(object, ['spec', 'suspend']) === true) return revision;
  const isCurrent = valueAt(object, ['status', 'observedGeneration']) === object.metadata.generation;
  return isCurrent && (await isServedByPeer(kind, object, inputs)) ? revision : undefined;
}
