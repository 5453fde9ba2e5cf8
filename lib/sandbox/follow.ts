import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { type KubeClient, pathOf } from '../kube/client.ts';
import type { ObjectMeta, ResourceType } from '../release/object.ts';

/** Brings one object in line. Resolves to the milliseconds after which to look at it again, if there is need. */
export type Sync<T> = (object: T, firstSeenAt: number) => Promise<number | void>;

interface Tracked<T> {
  object: T;
  firstSeenAt: number;
  busy?: boolean;
  timer?: NodeJS.Timeout;
}

const retryMs = 500;
const watchSeconds = 3600;

/** Calls `sync` with the latest state of each object of a kind, one call at a time for each, until `signal` aborts. */
export async function follow<T extends { metadata: ObjectMeta }>(
  client: KubeClient,
  type: ResourceType,
  signal: AbortSignal,
  sync: Sync<T>,
): Promise<void> {
  const tracked = new Map<string | undefined, Tracked<T>>();

  async function visit(uid: string | undefined): Promise<void> {
    const entry = tracked.get(uid);
    if (!entry || entry.busy || signal.aborted) return;
    clearTimeout(entry.timer);
    const { object } = entry;
    entry.busy = true;
    const delay = await sync(object, entry.firstSeenAt).catch(() => retryMs);
    entry.busy = false;
    if (entry.object !== object) return visit(uid);
    if (delay !== undefined) entry.timer = setTimeout(() => void visit(uid), delay).unref();
  }

  async function watch(): Promise<void> {
    // From version 0 the server first sends every object there is, so a new watch needs no list.
    const query = { watch: true, resourceVersion: 0, timeoutSeconds: watchSeconds };
    const silenceMs = watchSeconds * 1000;
    const input = await client.open({ method: 'GET', path: pathOf({ type }), query, signal, silenceMs });
    for await (const line of createInterface({ input })) {
      const { type: change, object } = JSON.parse(line) as { type: string; object: T };
      const { uid } = object.metadata;
      if (change === 'DELETED') tracked.delete(uid);
      if (change !== 'ADDED' && change !== 'MODIFIED') continue;
      tracked.set(uid, Object.assign(tracked.get(uid) ?? { firstSeenAt: Date.now() }, { object }));
      void visit(uid);
    }
  }

  while (!signal.aborted) {
    // Tests pause and end the API server on purpose.
    await watch().catch(() => undefined);
    await sleep(retryMs, undefined, { ref: false });
  }
}
