import type { ObjectRef } from '../release/object.ts';
import type { ResourceEvent } from '../release/observation.ts';
import { timestamp } from '../util/duration.ts';
import { shortened } from '../util/text.ts';
import type { KubeClient } from './client.ts';
import { events } from './types.ts';

export async function createEvent(
  kube: KubeClient,
  involvedObject: ObjectRef & { uid?: string },
  { type, reason, message }: ResourceEvent,
): Promise<void> {
  const { name, namespace = 'default' } = involvedObject;
  const now = timestamp();
  const event = {
    metadata: { generateName: `${name.slice(0, 200).replace(/[.-]+$/, '')}-` },
    ...{ involvedObject, type, reason, message: shortened(message, 2000), source: { component: 'helmq' } },
    ...{ firstTimestamp: now, lastTimestamp: now, count: 1 },
  };
  await kube.create({ type: events, namespace }, event, { metadataOnly: true });
}
