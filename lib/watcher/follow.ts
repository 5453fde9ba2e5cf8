import { messageOf } from '../failures/failure.ts';
import { acceptMetadata, type KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/error.ts';
import { watchObjects } from '../kube/watch.ts';
import type { KubeObject, ResourceType } from '../release/object.ts';
import type { Throttle } from './throttle.ts';

export interface WatchedKind {
  type: ResourceType;
  namespace?: string;
  labelSelector?: string;
  /** Unset, only metadata is read. */
  withBodies?: boolean;
}

/** What the watcher keeps of one kind. */
export interface View {
  /** Notes an object as it is now, and returns its ID. */
  put(object: KubeObject): string;
  remove(object: KubeObject): void;
  /** After a list: whatever it did not name is gone. */
  retain(ids: Set<string>): void;
  /** The view is complete up to this version. There is none if the server does not serve the kind. */
  advance(resourceVersion: string | undefined): void;
}

export interface Follower {
  kube: KubeClient;
  view: View;
  signal: AbortSignal;
  onChange(): void;
  /** Called with `undefined` when the kind can be watched again. `isRefused` if trying again will not help. */
  onFault(fault: string | undefined, isRefused?: boolean): void;
  /** Waits before another try, and returns early when a CRD changes. */
  pause(ms: number): Promise<unknown>;
  throttle?: Throttle;
}

const maxPauseMs = 30_000;

/** Keeps the view of one kind current until the signal fires. Its failures are its own. */
export async function follow(
  { type, namespace, labelSelector, withBodies }: WatchedKind,
  follower: Follower,
): Promise<void> {
  const { kube, view, signal, throttle } = follower;
  const address = { type, namespace };
  let resourceVersion: string | undefined;
  let failures = 0;

  const list = async (): Promise<string> => {
    const ids = new Set<string>();
    let version = '';
    for await (const page of kube.pages(address, { labelSelector, metadataOnly: !withBodies })) {
      for (const object of page.items) ids.add(view.put(object));
      version = page.metadata.resourceVersion;
      await throttle?.afterReading(page.items.length, signal);
    }
    view.retain(ids);
    view.advance(version);
    follower.onChange();
    return version;
  };

  while (!signal.aborted) {
    const startedAt = Date.now();
    try {
      resourceVersion ??= await list();
      // A kind that may be listed and not watched stays at fault.
      if (failures === 0) follower.onFault(undefined);
      const options = { resourceVersion, labelSelector, onOpen: () => follower.onFault(undefined) };
      const events: AsyncIterable<{ type: string; object: KubeObject }> = watchObjects(
        kube,
        address,
        options,
        withBodies ? undefined : acceptMetadata,
      );
      for await (const { type: event, object } of events) {
        if (event === 'DELETED') view.remove(object);
        else if (event !== 'BOOKMARK') view.put(object);
        resourceVersion = object.metadata.resourceVersion ?? resourceVersion;
        view.advance(resourceVersion);
        follower.onChange();
        failures = 0;
        await throttle?.afterReading(1, signal);
      }
    } catch (error) {
      if (signal.aborted) return;
      // Too old, or too new after the cluster was restored from a backup.
      if (hasCode(error, 404, 410, 504)) resourceVersion = undefined;
      if (hasCode(error, 404)) {
        view.retain(new Set());
        view.advance(undefined);
        follower.onChange();
      }
      if (!hasCode(error, 410))
        follower.onFault(
          hasCode(error, 404) ? 'the server does not serve it' : messageOf(error),
          hasCode(error, 400, 403, 404, 405),
        );
    }
    // Also after a clean end, in case the server ends every watch at once.
    if (Date.now() - startedAt > maxPauseMs) failures = 0;
    else await follower.pause(Math.min(100 * 2 ** failures++, maxPauseMs));
  }
}
