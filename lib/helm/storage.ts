import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';
import { ReleaseError } from '../failures/failure.ts';
import type { Address, KubeClient } from '../kube/client.ts';
import { configMaps, secrets } from '../kube/types.ts';
import { fromJson, toJson } from '../util/json.ts';
import type { KubeObject, ObjectMeta } from '../release/object.ts';
import type { ReleaseTarget } from '../release/spec.ts';
import type { RevisionStatus } from '../release/state.ts';
import type { HistoryEntry } from '../release/history.ts';
import { type Notes, readNotes, withNotes } from './annotations.ts';
import { describeBulk } from './oversize.ts';
import type { HelmRelease } from './release.ts';

/** What is known of a revision without decoding it. */
export interface StoredRevision extends HistoryEntry {
  metadata: ObjectMeta;
}

export interface LoadedRevision extends StoredRevision {
  release: HelmRelease;
  /** The release as it is stored: compressed, in base64. */
  encoded: string;
}

export type RevisionExtras = Pick<ObjectMeta, 'labels' | 'ownerReferences'>;

const maxStoredBytes = 1024 * 1024;
const maxDecodedBytes = 256 * 1024 * 1024;
// Room for the status and hook times that are written later.
const headroomBytes = 1024;

/** Helm's own release Secrets (or ConfigMaps), for the length of one pass. It remembers the revisions that it has decoded. */
export class ReleaseStore {
  readonly #kube: KubeClient;
  readonly target: ReleaseTarget;
  readonly #loaded = new Map<number, LoadedRevision>();

  constructor(kube: KubeClient, target: ReleaseTarget) {
    this.#kube = kube;
    this.target = target;
  }

  addressOf(number?: number): Address {
    const { driver, storageNamespace, name } = this.target;
    return {
      type: driver === 'secret' ? secrets : configMaps,
      namespace: storageNamespace,
      name: number === undefined ? undefined : `sh.helm.release.v1.${name}.v${number}`,
    };
  }

  /** Oldest first. */
  async history(): Promise<StoredRevision[]> {
    const labelSelector = `owner=helm,name=${this.target.name}`;
    const items = await this.#kube.list(this.addressOf(), { labelSelector, metadataOnly: true });
    const history = items.map(({ metadata }) => summarise(metadata)).sort((a, b) => a.number - b.number);
    for (const number of this.#loaded.keys())
      this.#forgetUnless(
        number,
        history.find((each) => each.number === number),
      );
    return history;
  }

  /** One revision's metadata. It costs less than the history, which has the server look through a whole namespace. */
  async probe(number: number): Promise<StoredRevision | undefined> {
    const metadata = await this.#kube.getMetadata(this.addressOf(number));
    const found = metadata && summarise(metadata);
    this.#forgetUnless(number, found);
    return found;
  }

  async load(number: number): Promise<LoadedRevision | undefined> {
    if (this.#loaded.has(number)) return this.#loaded.get(number);
    const object = await this.#kube.get<KubeObject & { data?: { release?: string } }>(this.addressOf(number));
    if (!object) return undefined;
    const stored = object.data?.release ?? '';
    const encoded = this.target.driver === 'secret' ? Buffer.from(stored, 'base64').toString() : stored;
    const release = await decode(encoded).catch(() => {
      const where = `${this.addressOf().type.kind} ${object.metadata.namespace}/${object.metadata.name}`;
      throw new ReleaseError('Permanent', `${where} does not hold a readable Helm release`, { step: 'history' });
    });
    return this.#remember(object.metadata, release, encoded);
  }

  /** The revision, if it has been read or written whole. It asks nothing. */
  remembered(number: number): LoadedRevision | undefined {
    return this.#loaded.get(number);
  }

  /** Encodes a new revision, and refuses one that its Secret could not hold. Calling the result stores it. */
  async prepare(
    release: HelmRelease,
    { labels, ownerReferences }: RevisionExtras,
  ): Promise<(notes: Notes) => Promise<LoadedRevision>> {
    const encoded = await encode(release);
    if (encoded.length > maxStoredBytes - headroomBytes) {
      const size = `${Math.ceil(encoded.length / 1024)} KiB`;
      const message = `the release takes ${size} compressed, past the 1 MiB limit of its ${this.addressOf().type.kind}: ${await describeBulk(release)}`;
      throw new ReleaseError('Permanent', message, { step: 'store' });
    }
    const { name = '', namespace } = this.addressOf(release.version);
    return async (notes) => {
      const { modifiedAt, ...carried } = labels ?? {};
      const metadata = { name, namespace, ownerReferences, labels: { ...carried, createdAt: unixTime() } };
      const body = this.#objectFor(metadata, release, encoded, notes);
      const created = await this.#kube.create(this.addressOf(), body, { metadataOnly: true });
      return this.#remember(created.metadata, release, encoded);
    };
  }

  /** Fails with a conflict if anyone has written the revision since it was read. */
  async update(current: LoadedRevision, release: HelmRelease, notes: Notes = {}): Promise<LoadedRevision> {
    const { managedFields, ...metadata } = current.metadata;
    const isSame = release === current.release;
    const labels = isSame ? metadata.labels : { ...metadata.labels, modifiedAt: unixTime() };
    const encoded = isSame ? current.encoded : await encode(release);
    const body = this.#objectFor({ ...metadata, labels }, release, encoded, notes);
    const updated = await this.#kube.replace(this.addressOf(current.number), body, { metadataOnly: true });
    return this.#remember(updated.metadata, release, encoded);
  }

  /** Resolves to `undefined` if the revision is gone. */
  async setStatus(number: number, status: RevisionStatus, description?: string): Promise<LoadedRevision | undefined> {
    const current = await this.load(number);
    if (!current || current.status === status) return current;
    const info = { ...current.release.info, status, description: description ?? current.release.info.description };
    return this.update(current, { ...current.release, info }, { checkpoint: null });
  }

  #forgetUnless(number: number, current: StoredRevision | undefined): void {
    if (this.#loaded.get(number)?.resourceVersion !== current?.resourceVersion) this.#loaded.delete(number);
  }

  #remember(metadata: ObjectMeta, release: HelmRelease, encoded: string): LoadedRevision {
    const revision = { ...summarise(metadata), release, encoded };
    this.#loaded.set(revision.number, revision);
    return revision;
  }

  #objectFor(metadata: ObjectMeta, release: HelmRelease, encoded: string, notes: Notes): object {
    const { name, version, info } = release;
    const common = {
      apiVersion: 'v1',
      metadata: {
        ...metadata,
        labels: { ...metadata.labels, name, owner: 'helm', status: info.status, version: String(version) },
        annotations: withNotes(metadata.annotations, notes),
      },
    };
    if (this.target.driver === 'configmap') return { ...common, kind: 'ConfigMap', data: { release: encoded } };
    const data = { release: Buffer.from(encoded).toString('base64') };
    return { ...common, kind: 'Secret', type: 'helm.sh/release.v1', data };
  }
}

function summarise(metadata: ObjectMeta): StoredRevision {
  const { labels, uid = '', resourceVersion = '', ownerReferences = [] } = metadata;
  return {
    number: Number(labels?.version),
    status: labels?.status as RevisionStatus,
    ...{ uid, resourceVersion, ownerUids: ownerReferences.map((owner) => owner.uid) },
    writtenAt: Number(labels?.modifiedAt) * 1000 || Date.parse(metadata.creationTimestamp ?? ''),
    ...readNotes(metadata.annotations),
    metadata,
  };
}

function unixTime(): string {
  return String(Math.floor(Date.now() / 1000));
}

async function encode(release: HelmRelease): Promise<string> {
  const json = toJson(release);
  // The best compression is slow, and only a large release needs it.
  const level = json.length > maxStoredBytes ? constants.Z_BEST_COMPRESSION : constants.Z_DEFAULT_COMPRESSION;
  return (await promisify(gzip)(json, { level })).toString('base64');
}

async function decode(encoded: string): Promise<HelmRelease> {
  const json = await promisify(gunzip)(Buffer.from(encoded, 'base64'), { maxOutputLength: maxDecodedBytes });
  return fromJson(json.toString()) as HelmRelease;
}
