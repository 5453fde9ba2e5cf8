// The last poll of a source, kept apart from the records so that a poll with no news touches none of them.
import type { KubeClient } from '../kube/client.ts';
import { configMaps } from '../kube/types.ts';
import type { ObjectMeta } from '../release/object.ts';
import type { Poll } from '../release/polls.ts';
import { prunableMetadata } from '../sources/state/store.ts';

const annotation = 'helmq.dev/poll';

export function pollIn({ annotations }: ObjectMeta): Poll | undefined {
  try {
    return JSON.parse(annotations?.[annotation] ?? '') as Poll;
  } catch {
    return undefined;
  }
}

export function pollName(source: string): string {
  return `poll-${source}`;
}

export async function readPoll(kube: KubeClient, namespace: string, source: string): Promise<Poll | undefined> {
  const metadata = await kube.getMetadata({ type: configMaps, namespace, name: pollName(source) });
  return metadata && pollIn(metadata);
}

export async function writePoll(kube: KubeClient, namespace: string, poll: Poll): Promise<void> {
  const name = pollName(poll.source);
  const metadata = prunableMetadata(name, { [annotation]: JSON.stringify(poll) });
  const options = { fieldManager: 'helmq', force: true, metadataOnly: true };
  await kube.patch(
    { type: configMaps, namespace, name },
    'apply',
    { apiVersion: 'v1', kind: 'ConfigMap', metadata },
    options,
  );
}
