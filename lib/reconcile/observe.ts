import { concerns, type Dialect, disownAnnotation, heldFinalizers } from '../dialects/dialect.ts';
import { formatKey } from '../release/key.ts';
import { type KubeObject, typeName } from '../release/object.ts';
import type { ResourceFacts } from '../release/observation.ts';

/** What `decide` needs to know of a resource besides its spec. */
export function observeResource(dialect: Dialect, resource: KubeObject, ownsCrd: boolean): ResourceFacts {
  const { metadata } = resource;
  const { namespace = '', name, uid = '', generation } = metadata;
  const held = heldFinalizers(dialect, metadata);
  const isOwnAlone = held.length === 1 && held[0] === dialect.finalizer;
  return {
    key: formatKey({ type: typeName(dialect.type), namespace, name }),
    ...{ uid, generation, kind: resource.kind, presence: 'present' },
    isManaged: concerns(dialect, metadata, ownsCrd),
    isSuspended: dialect.isSuspended(resource),
    isDisowned: metadata.annotations?.[disownAnnotation] === 'true',
    isDeleting: metadata.deletionTimestamp !== undefined,
    finalizer: held.length === 0 ? 'none' : isOwnAlone ? 'own' : 'peer',
    requests: dialect.requests(resource),
    removal: dialect.readRemoval(resource),
    asksForReinstall: dialect.asksForReinstall?.(resource) ?? false,
    mayHaveDependants: dialect.findDependants !== undefined,
    showsInstall: (release) => dialect.showsInstall(resource, release),
    mayAdopt: (revision) => dialect.mayAdopt?.(resource, revision) ?? true,
  };
}
