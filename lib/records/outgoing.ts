// What waits to be sent out of the cluster. A worker only stores it, so no receiver can hold up a release.
import { randomBytes } from 'node:crypto';
import type { KubeClient } from '../kube/client.ts';
import { configMaps } from '../kube/types.ts';
import type { Notice } from '../release/notice.ts';
import type { KubeObject } from '../release/object.ts';
import { type JsonObject, valueAt } from '../util/json.ts';

interface About {
  at: string;
  /** The release's key. A receiver gets one release's messages in order. */
  release: string;
}

export interface OutgoingNotice extends About {
  type: 'notice';
  notice: Notice;
  /** Notices with the same group may share a message. */
  group: string;
  /** With bad news, the release as `helmq list -o json` shows it, by which its cause is compared with others. */
  subject?: object;
}

export interface OutgoingEvent extends About {
  type: 'event';
  /** As Flux's notification-controller takes it. */
  event: JsonObject;
}

export type Outgoing = OutgoingNotice | OutgoingEvent;

/** How far one receiver has got. It never holds the receiver's address. */
export interface Progress {
  /** The names of the messages that it has accepted, for as long as they wait for another receiver. */
  sent: string[];
  /** Nobody sends to it before this: someone is doing so now, or the last attempt failed. */
  notBefore?: string;
  fault?: { reason: string; since: string; attempts: number };
}

const formatVersion = '1';
const labels = { 'helmq.dev/kind': 'outgoing' };

/** Selects the messages and the receivers' progress, so that one watch sees the changes to both in order. */
export const outgoingSelector = 'helmq.dev/kind=outgoing';

function configMapOf(name: string, key: 'message' | 'progress', content: object, resourceVersion?: string): object {
  const data = { formatVersion, [key]: JSON.stringify(content) };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, labels, resourceVersion }, data };
}

function contentOf(object: KubeObject, key: 'message' | 'progress'): unknown {
  const text = valueAt(object, ['data', key]);
  if (valueAt(object, ['data', 'formatVersion']) !== formatVersion || typeof text !== 'string') return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function outgoingIn(object: KubeObject): Outgoing | undefined {
  return contentOf(object, 'message') as Outgoing | undefined;
}

export function progressIn(object: KubeObject): Progress | undefined {
  return contentOf(object, 'progress') as Progress | undefined;
}

export async function storeOutgoing(kube: KubeClient, namespace: string, message: Outgoing): Promise<void> {
  const body = configMapOf(`${message.type}-${randomBytes(6).toString('hex')}`, 'message', message);
  await kube.create({ type: configMaps, namespace }, body, { metadataOnly: true });
}

export function progressName(receiverId: string): string {
  return `receiver-${receiverId}`;
}

/** A compare-and-swap on `version`, which is unset for the first write. Resolves with the new version. */
export async function writeProgress(
  kube: KubeClient,
  { namespace, name, version }: { namespace: string; name: string; version?: string },
  progress: Progress,
): Promise<string | undefined> {
  const address = { type: configMaps, namespace, name };
  const body = configMapOf(name, 'progress', progress, version);
  const options = { metadataOnly: true };
  const written = await (version ? kube.replace(address, body, options) : kube.create(address, body, options));
  return written.metadata.resourceVersion;
}
