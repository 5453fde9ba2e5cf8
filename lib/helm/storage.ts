import { promisify } from 'node:util';
import { constants, gunzip, gzip } from 'node:zlib';
import { ReleaseError } from '../failures/failure.ts';
import type { Address, KubeClient } from '../kube/client.ts';
import { configMaps, secrets } from '../kube/types.ts';
import { fromJson, toJson } from '../util/json.ts';
import type { KubeObject, ObjectMeta } from '../release/object.ts';
import type { ReleaseTarget } from '../release/spec.ts';
import type { RevisionStatus } from '../release/state.ts';
import type { HelmRelease } from './release.ts';

/** What is known of a revision without decoding it. */
export interface StoredRevision {
  number: number;
  status: RevisionStatus;
  /** The rollout that wrote it last. Helm drops the annotation whenever it writes. */
  rolloutId?: string;
  metadata: ObjectMeta;
}

export interface LoadedRevision extends StoredRevision {
  release: HelmRelease;
}

export type RevisionExtras = Pick<ObjectMeta, 'labels' | 'ownerReferences'> & { rolloutId?: string };

const rolloutAnnotation = 'helmq.dev/rollout';
const maxStoredBytes = 1024 * 1024;
const maxDecodedBytes = 256 * 1024 * 1024;
// Room for the status and hook times that are written later.
const headroomBytes = 1024;

/** Helm's own release Secrets (or ConfigMaps), for the length of one pass. It remembers what it read and wrote. */
export class ReleaseStore {
  readonly #kube: KubeClient;
  readonly target: ReleaseTarget;
  readonly #loaded = new Map<number, LoadedRevision>();
  #history?: StoredRevision[];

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
    this.#history ??= (await this.#kube.list(this.addressOf(), { labelSelector, metadataOnly: true })).map((item) =>
      summarise(item.metadata),
    );
    return this.#history.toSorted((a, b) => a.number - b.number);
  }

  /** Asks the server, whatever is remembered. */
  async probe(number: number): Promise<StoredRevision | undefined> {
    const metadata = await this.#kube.getMetadata(this.addressOf(number));
    return metadata && summarise(metadata);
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
    return this.#remember(object.metadata, release);
  }

  /** The revision, if it has been read or written whole. It asks nothing. */
  remembered(number: number): LoadedRevision | undefined {
    return this.#loaded.get(number);
  }

  /** Encodes a new revision, and refuses one that its Secret could not hold. Calling the result stores it. */
  async prepare(
    release: HelmRelease,
    { labels, ownerReferences, rolloutId }: RevisionExtras,
  ): Promise<() => Promise<LoadedRevision>> {
    const encoded = await encode(release);
    if (encoded.length > maxStoredBytes - headroomBytes) {
      const size = `${Math.ceil(encoded.length / 1024)} KiB`;
      throw new ReleaseError('Permanent', `the release takes ${size} compressed, past the 1 MiB limit of its Secret`);
    }
    const { name = '', namespace } = this.addressOf(release.version);
    const ownLabels = { ...labels, modifiedAt: undefined, createdAt: unixTime() };
    const body = this.#objectFor({ name, namespace, ownerReferences }, ownLabels, release, encoded, rolloutId);
    return async () => {
      const created = await this.#kube.create(this.addressOf(), body, { metadataOnly: true });
      return this.#remember(created.metadata, release);
    };
  }

  /** Fails with a conflict if anyone has written the revision since it was read. */
  async update(current: StoredRevision, release: HelmRelease, rolloutId = current.rolloutId): Promise<LoadedRevision> {
    const { managedFields, ...metadata } = current.metadata;
    const labels = { ...metadata.labels, modifiedAt: unixTime() };
    const body = this.#objectFor(metadata, labels, release, await encode(release), rolloutId);
    const updated = await this.#kube.replace(this.addressOf(current.number), body, { metadataOnly: true });
    return this.#remember(updated.metadata, release);
  }

  async setStatus(number: number, status: RevisionStatus, description?: string): Promise<void> {
    const current = await this.load(number);
    if (!current || current.status === status) return;
    const { info } = current.release;
    await this.update(current, {
      ...current.release,
      info: { ...info, status, description: description ?? info.description },
    });
  }

  async delete(number: number): Promise<void> {
    await this.#kube.delete(this.addressOf(number));
    this.#loaded.delete(number);
    this.#history = this.#history?.filter((revision) => revision.number !== number);
  }

  /** For when someone else has written. */
  forget(): void {
    this.#loaded.clear();
    this.#history = undefined;
  }

  #remember(metadata: ObjectMeta, release: HelmRelease): LoadedRevision {
    const revision = { ...summarise(metadata), release };
    this.#loaded.set(revision.number, revision);
    this.#history = this.#history?.filter(({ number }) => number !== revision.number).concat(revision);
    return revision;
  }

  #objectFor(metadata: ObjectMeta, labels: object, release: HelmRelease, encoded: string, rolloutId?: string): object {
    const { name, version, info } = release;
    const common = {
      apiVersion: 'v1',
      metadata: {
        ...metadata,
        labels: { ...labels, name, owner: 'helm', status: info.status, version: String(version) },
        annotations: { ...metadata.annotations, [rolloutAnnotation]: rolloutId },
      },
    };
    if (this.target.driver === 'configmap') return { ...common, kind: 'ConfigMap', data: { release: encoded } };
    const data = { release: Buffer.from(encoded).toString('base64') };
    return { ...common, kind: 'Secret', type: 'helm.sh/release.v1', data };
  }
}

function summarise(metadata: ObjectMeta): StoredRevision {
  return {
    number: Number(metadata.labels?.version),
    status: metadata.labels?.status as RevisionStatus,
    rolloutId: metadata.annotations?.[rolloutAnnotation],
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
