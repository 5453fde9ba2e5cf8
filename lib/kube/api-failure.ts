import { type FailureKind, type FaultTrait, isOwnBug, LockLost, messageOf, ReleaseError } from '../failures/failure.ts';
import { describeObject, type ObjectRef } from '../release/object.ts';
import { shortened } from '../util/text.ts';
import { hasCode, KubeError, Unreachable } from './error.ts';

// Server-side apply reports an object that does not fit its schema as a 500.
const schemaMismatch =
  /failed to create typed (patch|live) object|failed to convert new object|unable to convert unstructured|failed to merge config/;
const admission = /admission webhook|ValidatingAdmissionPolicy/;
const passesWithTime =
  /exceeded quota|status unknown for quota|is being terminated|error looking up service account|not yet ready to handle|already allocated|is terminating/;

/** The server would not take this content by server-side apply, though it might by client-side apply. */
export function refusedContent(error: unknown): error is KubeError {
  if (!(error instanceof KubeError)) return false;
  if (error.code === 409) {
    const isConflict = error.details.causes?.some(({ reason }) => reason === 'FieldManagerConflict');
    return isConflict || error.message.includes('uid mismatch: the provided object specified uid');
  }
  return error.code === 400 || error.code === 422 || schemaMismatch.test(error.message);
}

/** A fault of the object itself, which nothing that a rollout does first can mend. */
export function isStaticFault(error: unknown): error is KubeError {
  return refusedContent(error) && !admission.test(error.message) && !passesWithTime.test(error.message);
}

/** Admission, RBAC or a quota said no. */
export function isDenial(error: unknown): error is KubeError {
  if (!(error instanceof KubeError)) return false;
  if (passesWithTime.test(error.message)) return error.message.includes('exceeded quota');
  return error.code === 403 || (admission.test(error.message) && kindOf(error) === 'Permanent');
}

function kindOf(error: KubeError): FailureKind {
  if (passesWithTime.test(error.message)) return 'Transient';
  const isDenied = [403, 405, 413, 415].includes(error.code) || /admission webhook .* denied/.test(error.message);
  return isDenied || refusedContent(error) ? 'Permanent' : 'Transient';
}

/** An error about a Secret may quote all of its data, so only paths and reasons are kept. */
function withoutValues(error: KubeError): string {
  if (error.code !== 400 && error.code !== 413 && error.code !== 422 && !schemaMismatch.test(error.message)) {
    return error.message.replace(/(denied (the )?request).*/s, '$1');
  }
  const reasons = [
    /\.[\w.-]+: (expected \w+|field not declared in schema)/g,
    /illegal base64 data/g,
    /cannot unmarshal \w+ into Go [\w .[\]]+/g,
    /unknown field "[\w.-]+"/g,
    /field is immutable/g,
    /admission webhook "[\w.-]+" denied the request/g,
  ].flatMap((pattern) => error.message.match(pattern) ?? []);
  const causes = (error.details.causes ?? []).filter(({ field }) => field && field !== 'patch');
  const fields = causes.map(({ field, message = '' }) => `${field}: ${message.split(':')[0]}`);
  return [...new Set([...fields, ...reasons])].join('; ') || `refused with status ${error.code}`;
}

function traitOf(error: unknown): FaultTrait | undefined {
  if (error instanceof Unreachable || hasCode(error, 429)) return 'outage';
  return hasCode(error, 400, 403, 404, 413, 422) ? 'refused' : undefined;
}

/** Says what an error means for a release. What is not known to be final is tried again. A lost lock is thrown on. */
export function asReleaseError(error: unknown, object?: ObjectRef): ReleaseError {
  if (error instanceof ReleaseError) return error;
  if (error instanceof LockLost) throw error;
  if (isOwnBug(error)) {
    const message = `a fault in helmq itself, whose log has the stack: ${error.name}: ${error.message}`;
    return Object.assign(new ReleaseError('Crash', message, { trait: 'costly' }), { stack: error.stack });
  }
  const subject = object ? `${describeObject(object)}: ` : '';
  const trait = traitOf(error);
  if (!(error instanceof KubeError))
    return new ReleaseError('Transient', subject + messageOf(error), { object, trait });
  if (error.code === 404 && error.details.kind === 'namespaces') {
    const namespace = { apiVersion: 'v1', kind: 'Namespace', name: error.details.name ?? '' };
    return new ReleaseError('Blocked', subject + error.message, { object: namespace, trait });
  }
  const isSecret = object?.kind === 'Secret' && object.apiVersion === 'v1';
  // A failed patch quotes the whole patched object.
  const words = isSecret
    ? withoutValues(error)
    : error.message.replace(/(patch: Invalid value): "(\\.|[^"\\])*"/, '$1');
  return new ReleaseError(kindOf(error), subject + shortened(words, 20_000), { object, trait });
}
