import pMap from 'p-map';
import { evaluate } from '../cel/evaluate.ts';
import { ReleaseError } from '../failures/failure.ts';
import type { KubeObject, ResourceType } from '../release/object.ts';
import type { Settings } from '../settings/settings.ts';
import type { Inputs } from './dialect.ts';

interface Name {
  namespace: string;
  name: string;
}

interface Dependency extends Name {
  /** A condition in CEL over `self` and `dep`, in place of `isReady`. */
  readyExpr?: string;
}

/** How the resources of one kind depend on each other. */
export interface Dependencies {
  type: ResourceType;
  /** What a message calls the place where they are named. */
  field: string;
  /** `of` needs no more than a resource's metadata. */
  isInMetadata?: boolean;
  of(resource: KubeObject): Dependency[];
  /** Judged by the status alone, so it does not matter which controller writes that. */
  isReady(resource: KubeObject): boolean;
}

const maxVisits = 100;
const listReuseMs = 30_000;

const idOf = ({ namespace, name }: Partial<Name>): string => `${namespace}/${name}`;

/** Holds a release back until its dependencies are Ready. A change to any of them wakes it. */
export async function checkDependencies(
  kind: Dependencies,
  resource: KubeObject,
  inputs: Inputs,
  settings: Settings,
): Promise<void> {
  for (const [index, dependency] of kind.of(resource).entries()) {
    const { namespace, name, readyExpr } = dependency;
    const release = await inputs.watch(kind.type, namespace, name);
    if (release && readyExpr) {
      const dep = isHidden(dependency, resource, settings) ? withoutSpec(release) : release;
      await checkExpression(readyExpr, { self: resource, dep }, `${kind.field}[${index}].readyExpr`);
      if (!settings.additiveCelDependencyCheck) continue;
    }
    if (release && kind.isReady(release)) continue;
    const cycle = await findCycle(kind, resource, inputs, settings);
    const fault = cycle
      ? `these releases wait for each other: ${cycle.join(' -> ')}`
      : `dependency '${idOf(dependency)}' ${release ? 'is not ready' : 'does not exist'}`;
    throw new ReleaseError('Blocked', `${kind.field}: ${fault}`, { step: 'dependencies' });
  }
}

async function checkExpression(
  expression: string,
  variables: { self: KubeObject; dep: KubeObject },
  field: string,
): Promise<void> {
  const [answer] = await evaluate([{ expressions: [expression], variables }], field);
  if (answer?.index === 0 && !answer.fault) return;
  const why = answer?.fault ? `the expression cannot be evaluated: ${answer.fault}` : 'the expression is false';
  const fault = `dependency '${idOf(variables.dep.metadata)}' is not ready: ${why}`;
  throw new ReleaseError('Blocked', `${field}: ${fault}`, { step: 'dependencies' });
}

/** A tenant learns whether another's release is Ready, as in Flux, and nothing of its spec. */
function isHidden({ namespace }: Name, from: KubeObject, settings: Settings): boolean {
  return settings.noCrossNamespaceRefs && namespace !== from.metadata.namespace;
}

function withoutSpec({ spec, metadata: { managedFields, ...metadata }, ...release }: KubeObject): KubeObject {
  const { 'kubectl.kubernetes.io/last-applied-configuration': copy, ...annotations } = metadata.annotations ?? {};
  return { ...release, metadata: { ...metadata, annotations } };
}

/**
 * Gives a function that finds the releases that depend on one. When many are deleted together they share one list of all
 * of their kind, as long as that is no older than the resource that asks.
 */
export function dependantsFinder(kind: Dependencies): (resource: KubeObject, inputs: Inputs) => Promise<KubeObject[]> {
  let known: { version: number; expiresAt: number; dependants: Map<string, Name[]> } | undefined;
  return async (resource, inputs) => {
    if (!known || known.expiresAt < Date.now() || known.version < Number(resource.metadata.resourceVersion)) {
      const all = (await inputs.list?.(kind.type, undefined, kind.isInMetadata)) ?? [];
      const version = all.reduce((newest, { metadata }) => Math.max(newest, Number(metadata.resourceVersion)), 0);
      known = { version, expiresAt: Date.now() + listReuseMs, dependants: dependantsIn(kind, all) };
    }
    const names = known.dependants.get(idOf(resource.metadata)) ?? [];
    const found = await pMap(names, ({ namespace, name }) => inputs.watch(kind.type, namespace, name), {
      concurrency: 8,
    });
    return found.filter((release) => release !== undefined);
  };
}

/** By the ID of the release that they depend on. */
function dependantsIn(kind: Dependencies, releases: KubeObject[]): Map<string, Name[]> {
  const dependants = new Map<string, Name[]>();
  for (const release of releases) {
    const { namespace = '', name } = release.metadata;
    for (const id of kind.of(release).map(idOf)) {
      if (id !== idOf(release.metadata)) dependants.set(id, [...(dependants.get(id) ?? []), { namespace, name }]);
    }
  }
  return dependants;
}

/** The shortest way from a release back to itself, through releases that are not Ready. */
async function findCycle(
  kind: Dependencies,
  start: KubeObject,
  inputs: Inputs,
  settings: Settings,
): Promise<string[] | undefined> {
  const own = idOf(start.metadata);
  const visited = new Set([own]);
  const queue = [{ release: start, path: [own] }];
  for (const { release, path } of queue) {
    for (const next of kind.of(release)) {
      const id = idOf(next);
      if (id === own) return [...path, own];
      if (isHidden(next, start, settings) || visited.has(id) || visited.size > maxVisits) continue;
      visited.add(id);
      const found = await inputs.peek(kind.type, next.namespace, next.name);
      if (found && !kind.isReady(found)) queue.push({ release: found, path: [...path, id] });
    }
  }
  return undefined;
}
