import type { Inputs } from '../../dialects/dialect.ts';
import { ReleaseError } from '../../failures/failure.ts';
import { groupOf, type KubeObject, type ResourceType } from '../../release/object.ts';
import { placeOf, type ResourceDocument } from './documents.ts';

export function isOfType({ apiVersion, kind }: KubeObject, type: ResourceType): boolean {
  return kind === type.kind && groupOf(apiVersion) === type.group;
}

/**
 * A resource's inputs from documents, and from `fallback` where they lack one or hold it encrypted. Of two documents
 * for one object the last counts, as with kubectl. One without a namespace stands in for any.
 */
export function inputsFrom(documents: ResourceDocument[], fallback?: Inputs): Inputs {
  async function read(type: ResourceType, namespace: string, name: string): Promise<KubeObject | undefined> {
    const named = documents.filter(({ object }) => object.metadata.name === name && isOfType(object, type));
    const found =
      named.findLast(({ object }) => object.metadata.namespace === namespace) ??
      named.findLast(({ object }) => !object.metadata.namespace);
    if (found && !found.encrypted) return { ...found.object, metadata: { ...found.object.metadata, namespace } };
    const live = await fallback?.peek(type, namespace, name);
    if (live || !found) return live;
    throw new ReleaseError('Blocked', `${type.kind} ${namespace}/${name} is encrypted with SOPS (${placeOf(found)})`);
  }
  return {
    watch: read,
    peek: read,
    async list(type, namespace) {
      const here = documents
        .map(({ object }) => object)
        .filter((object) => isOfType(object, type) && (object.metadata.namespace ?? namespace) === namespace);
      return [...here.reverse(), ...((await fallback?.list?.(type, namespace)) ?? [])];
    },
    ownsCrd: (type) => fallback?.ownsCrd(type) ?? Promise.resolve(true),
    apiServer: fallback?.apiServer,
    files: fallback ? 'over-cluster' : 'alone',
  };
}
