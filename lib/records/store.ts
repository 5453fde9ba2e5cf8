import type { Address, KubeClient } from '../kube/client.ts';
import type { ReleaseKey } from '../release/key.ts';
import { annotations, pendingRetry } from './published.ts';
import { formatVersion, recordName, type ReleaseRecord, releaseRecords } from './record.ts';

export class RecordStore {
  readonly kube: KubeClient;
  readonly namespace: string;

  constructor(kube: KubeClient, namespace: string) {
    this.kube = kube;
    this.namespace = namespace;
  }

  addressOf(key?: ReleaseKey): Address {
    return { type: releaseRecords, namespace: this.namespace, name: key && recordName(key) };
  }

  async get(key: ReleaseKey): Promise<ReleaseRecord | undefined> {
    const found = await this.kube.get<ReleaseRecord>(this.addressOf(key));
    return found && readable(found);
  }

  /** With `onLater`, records that a newer helmq wrote go there, and do not fail the list. */
  async list(onLater?: (error: LaterFormat) => void): Promise<ReleaseRecord[]> {
    return allReadable(await this.kube.list<ReleaseRecord>(this.addressOf()), onLater);
  }

  /** Takes a dead letter off the list. The failure stays on the release. */
  purgeDeadLetter({ record }: ReleaseRecord): Promise<void> {
    return this.annotate(record.key, { purged: record.state.failure?.deadLetteredAt });
  }

  /** `null` removes an annotation. */
  async annotate(key: ReleaseKey, values: Partial<Record<keyof typeof annotations, string | null>>): Promise<void> {
    const named = Object.entries(values).map(
      ([name, text]) => [annotations[name as keyof typeof annotations], text] as const,
    );
    await this.kube.patch(
      this.addressOf(key),
      'merge',
      { metadata: { annotations: Object.fromEntries(named) } },
      { metadataOnly: true },
    );
  }
}

export function isDeadLetter({ metadata, record }: ReleaseRecord): boolean {
  const since = record.state.failure?.deadLetteredAt;
  return since !== undefined && since !== metadata.annotations?.[annotations.purged] && !pendingRetry(metadata);
}

/** A newer helmq wrote this record. Only that one may touch it, or its release. */
export class LaterFormat extends Error {}

export function readable(found: ReleaseRecord): ReleaseRecord {
  const version = (found as Partial<ReleaseRecord>).record?.formatVersion;
  if (version === formatVersion) return found;
  const message = `ReleaseRecord ${found.metadata.name} has format version ${version}, and this helmq reads ${formatVersion}`;
  throw Number(version) > formatVersion ? new LaterFormat(`${message}: upgrade helmq`) : new Error(message);
}

export function allReadable(all: ReleaseRecord[], onLater?: (error: LaterFormat) => void): ReleaseRecord[] {
  return all.flatMap((found) => {
    try {
      return readable(found);
    } catch (error) {
      if (!onLater || !(error instanceof LaterFormat)) throw error;
      onLater(error);
      return [];
    }
  });
}

/** For `.catch()`: what to resolve with in place of a record that a newer helmq wrote. */
export function ifLater<T>(instead: (error: LaterFormat) => T): (error: unknown) => T {
  return (error) => {
    if (error instanceof LaterFormat) return instead(error);
    throw error;
  };
}
