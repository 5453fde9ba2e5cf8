// The annotation that ties a resource to a CloudFormation stack, and what each request does to the resource.
import * as z from 'zod';
import { type Content, declaredAnnotations } from '../dialects/declared.ts';
import { declarationAnnotation } from '../dialects/dialect.ts';
import { objectField } from '../dialects/fields.ts';
import type { KubeObject } from '../release/object.ts';
import { fromJson, isJsonObject, type JsonObject, sameJson, toJson } from '../util/json.ts';
import { isOwnPhysicalId } from './physical-id.ts';
import type { Declarer, StackRequest } from './steps.ts';

export interface Declaration extends Declarer {
  v: 1;
  /** When it took the resource. Until a later deployment has gone through, that may still be rolled back. */
  since: string;
  /** The last few that wrote the resource, newest first. */
  requests: string[];
  /** What it found: nothing, a Helm release, or a resource. Of that one's spec, only the fields that differ are kept. */
  before?: 'release' | Declared;
}

export interface Declared extends Content {
  declaration?: Declaration;
}

export type Withdrawal =
  | { do: 'nothing'; because: string }
  | { do: 'uninstall' }
  /** The resource goes, and the release stays. */
  | { do: 'disown' }
  | { do: 'restore'; declared: Declared };

const requestsKept = 8;

const declarationSchema: z.ZodType<Declaration> = z.object({
  v: z.literal(1),
  ...{ stack: z.string(), logicalId: z.string(), physicalId: z.string(), since: z.string() },
  requests: z.array(z.string()),
  before: z
    .literal('release')
    .or(
      z.object({
        spec: objectField,
        annotations: z.record(z.string(), z.string()),
        declaration: z.lazy(() => declarationSchema).optional(),
      }),
    )
    .optional(),
});

/** An annotation that cannot be read names nobody, so no Delete acts on its resource. */
export function declaredIn({ spec, metadata: { annotations = {} } }: KubeObject): Declared {
  let declaration: Declaration | undefined;
  try {
    declaration = declarationSchema.parse(fromJson(annotations[declarationAnnotation] ?? ''));
  } catch {
    declaration = undefined;
  }
  const own = Object.entries(annotations).filter(([name]) => declaredAnnotations.includes(name));
  return { spec: isJsonObject(spec) ? spec : {}, annotations: Object.fromEntries(own), declaration };
}

/** The resource with its declared parts replaced. Its labels, finalizers and other annotations stay. */
export function withDeclared(resource: KubeObject, { spec, annotations, declaration }: Declared): KubeObject {
  const others = Object.entries(resource.metadata.annotations ?? {}).filter(
    ([name]) => name !== declarationAnnotation && !declaredAnnotations.includes(name),
  );
  const all = { ...Object.fromEntries(others), ...annotations };
  if (declaration) all[declarationAnnotation] = toJson(declaration);
  return { ...resource, metadata: { ...resource.metadata, annotations: all }, spec };
}

/** What a Create or an Update writes. Undefined if it has come before, since a later one may have followed it. */
export function planDeclaration(
  found: Declared | 'release' | undefined,
  wanted: Content,
  request: StackRequest,
  now: string,
): Declared | undefined {
  const known = typeof found === 'object' ? found.declaration : undefined;
  if (known?.requests.includes(request.id)) return undefined;
  const own = known?.physicalId === request.physicalId ? known : undefined;
  const present = typeof found === 'object' ? withoutSpentHistory(found, request) : found;
  const original = own && typeof present === 'object' ? originalOf(present) : present;
  const { stack, logicalId, physicalId } = request;
  const declaration: Declaration = {
    ...{ v: 1, stack, logicalId, physicalId, since: own?.since ?? now },
    requests: [request.id, ...(known?.requests ?? [])].slice(0, requestsKept),
    before: typeof original === 'object' ? { ...original, spec: changesTo(original.spec, wanted.spec) } : original,
  };
  return { ...wanted, declaration };
}

/** What a Delete does. `hasOlderObjects` says that the install went over objects which were already running. */
export function planWithdrawal(found: Declared, request: StackRequest, hasOlderObjects: boolean): Withdrawal {
  const { declaration } = found;
  if (!declaration) return { do: 'nothing', because: 'no stack declares it' };
  if (!isDeclaredBy(declaration, request)) {
    return { do: 'nothing', because: `${declaration.logicalId} (${declaration.physicalId}) declares it now` };
  }
  const isSettled = hasGoneThrough(declaration, request);
  if (isSettled && request.isRollingBack) return { do: 'nothing', because: 'an earlier deployment declared it' };
  if (isSettled && !request.wasNeverCreated) return { do: 'uninstall' };

  const original = originalOf(found);
  if (typeof original !== 'object') return { do: original || hasOlderObjects ? 'disown' : 'uninstall' };
  // With these, a late copy of the Create that is being undone takes nothing again.
  const restored = original.declaration && { ...original.declaration, requests: declaration.requests };
  return { do: 'restore', declared: { ...original, declaration: restored } };
}

function isDeclaredBy(declaration: Declaration, request: StackRequest): boolean {
  if (declaration.stack !== request.stack || declaration.logicalId !== request.logicalId) return false;
  return isOwnPhysicalId(request.physicalId)
    ? declaration.physicalId === request.physicalId
    : !hasGoneThrough(declaration, request);
}

function hasGoneThrough({ stack, since }: Declaration, request: StackRequest): boolean {
  return stack === request.stack && Date.parse(request.completedAt ?? '') > Date.parse(since);
}

/** Once a deployment has gone through, what it found is never put back. */
function withoutSpentHistory(declared: Declared, request: StackRequest): Declared {
  const { declaration } = declared;
  if (!declaration || !hasGoneThrough(declaration, request)) return declared;
  return { ...declared, declaration: { ...declaration, before: undefined } };
}

function originalOf({ spec, declaration }: Declared): Declaration['before'] {
  const before = declaration?.before;
  if (typeof before !== 'object') return before;
  const fields = Object.entries({ ...spec, ...before.spec }).filter(([, value]) => value !== null);
  return { ...before, spec: Object.fromEntries(fields) };
}

/** The fields that turn `from` into `spec`, with null for one to remove. */
function changesTo(spec: JsonObject, from: JsonObject): JsonObject {
  const names = Object.keys({ ...spec, ...from }).filter((name) => !sameJson(spec[name], from[name]));
  return Object.fromEntries(names.map((name) => [name, spec[name] ?? null]));
}
