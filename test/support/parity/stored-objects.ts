import { parseManifest } from '../../../lib/helm/manifest.ts';
import type { Obj } from '../cluster.ts';
import { byKey, type Snapshot } from './snapshot.ts';

/**
 * Gives each object of a revision's manifest and hooks an entry of its own, such as `revision 2 hook Job migrate`.
 * The revision keeps its text, as a list of documents, so that order and comments are compared too.
 */
export function withStoredObjects(revisions: Snapshot): Snapshot {
  const entries = Object.entries(revisions).flatMap(([key, { release, ...secret }]) => {
    const documents = (release.manifest ?? '').split(/^(?=---\n# Source: )/m);
    const hooks = (release.hooks ?? []).map(({ manifest }: Obj) => manifest);
    return [
      [key, { ...secret, release: { ...release, manifest: documents } }],
      ...entriesOf(`${key} manifest`, documents),
      ...entriesOf(`${key} hook`, hooks),
    ];
  });
  return Object.fromEntries(entries);
}

function entriesOf(prefix: string, documents: string[]) {
  return Object.entries(byKey(documents.flatMap(objectsIn))).map(([key, object]) => [`${prefix} ${key}`, object]);
}

function objectsIn(document: string) {
  try {
    return parseManifest(document).map(({ object }) => object);
  } catch {
    // Helm stores a hook without checking it, and only a hook that runs must be an object. Its text is still compared.
    return [];
  }
}
