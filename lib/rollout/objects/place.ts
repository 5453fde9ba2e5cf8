import { ReleaseError } from '../../failures/failure.ts';
import { type ManifestObject, parseManifest } from '../../helm/manifest.ts';
import { addressOf } from '../../kube/apply.ts';
import type { Address, KubeClient } from '../../kube/client.ts';
import { digestOf } from '../../util/json.ts';
import { presentGroup, identityOf, type ObjectRef, refOf, type ResourceType } from '../../release/object.ts';

/** An object of a manifest, with its name and namespace as the server will have them. */
export interface Placed extends ManifestObject {
  type: ResourceType;
  ref: ObjectRef;
  address: Address;
  /** Its name was made from `generateName`. */
  isGenerated?: boolean;
}

export interface Placing {
  namespace: string;
  /** Makes up the names of `generateName` objects, so that a resumed step finds what it created. */
  seed: string;
  /** What to do with a kind that the server does not serve in that version. */
  unserved: 'refuse' | 'skip' | 'any-version';
}

/** Finds each object's kind on the server. Of two objects with one name, the last counts. */
export async function place(
  kube: KubeClient,
  manifest: string,
  { namespace, seed, unserved }: Placing,
): Promise<Placed[]> {
  const placed = new Map<string, Placed>();
  for (const [index, { object: written, source, listAnnotations }] of parseManifest(manifest).entries()) {
    const { apiVersion, kind, metadata } = written;
    let type = await kube.typeOf(apiVersion, kind);
    if (unserved === 'any-version') type ??= await kube.typeInGroup(presentGroup(written), kind);
    if (!type && unserved !== 'refuse') continue;
    if (!type) {
      const message = `no matches for kind "${kind}" in version "${apiVersion}" (${source ?? metadata.name})`;
      throw new ReleaseError('Blocked', message, { object: { apiVersion, kind, name: '' } });
    }
    const name =
      metadata.name || (metadata.generateName && metadata.generateName.slice(0, 58) + nameSuffix(seed, index));
    if (!name) throw new ReleaseError('Permanent', `${source ?? 'the chart'}: a ${kind} has no metadata.name`);
    const scope = type.namespaced ? metadata.namespace || namespace : undefined;
    const object = { ...written, metadata: { ...metadata, name, namespace: scope } };
    const ref = refOf(object);
    placed.set(identityOf(ref), {
      object,
      type,
      ref,
      address: addressOf(type, object),
      source,
      listAnnotations,
      isGenerated: !metadata.name,
    });
  }
  return [...placed.values()];
}

/** Five characters from the alphabet that the server uses for `generateName`. */
function nameSuffix(seed: string, index: number): string {
  const alphabet = 'bcdfghjklmnpqrstvwxz2456789';
  return [...Buffer.from(digestOf([seed, index], 10), 'hex')].map((byte) => alphabet[byte % alphabet.length]).join('');
}
