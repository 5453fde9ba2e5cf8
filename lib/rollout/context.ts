import type { HelmRelease } from '../helm/release.ts';
import { ReleaseStore } from '../helm/storage.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { describeObject, type ObjectMeta, type ObjectRef } from '../release/object.ts';
import type { Named } from '../release/observation.ts';
import { type Actor, type ReleaseTarget, userOf } from '../release/spec.ts';
import type { Settings } from '../settings/settings.ts';
import type { Secrets } from '../values/secrets.ts';
import type { Placed, Placing } from './objects/place.ts';
import type { SeenObjects } from './objects/seen.ts';

/** The clients and caches with which one pass works on one Helm release. It holds none of the release's state. */
export interface RolloutContext {
  /** Acts with the release's rights. */
  kube: KubeClient;
  store: ReleaseStore;
  fieldManager: Actor['fieldManager'];
  settings: Settings;
  signal: AbortSignal;
  secrets: Secrets;
  /** Metadata of the objects that this pass has read, by identity; `undefined` for a missing one. */
  live: Map<string, ObjectMeta | undefined>;
  /** The objects of the manifests that this pass has read, by how unserved kinds were treated. */
  manifests: Map<HelmRelease, Partial<Record<Placing['unserved'], Placed[]>>>;
  seenReady: Set<Placed>;
  seen: SeenObjects;
  /** The release's namespace or its rights are going away, so what is refused is left. */
  isDismantling?: boolean;
}

export function newContext(
  shared: Pick<RolloutContext, 'kube' | 'settings' | 'signal' | 'secrets'>,
  target: ReleaseTarget,
  actor: Actor,
): RolloutContext {
  const { settings, signal, secrets } = shared;
  const kube = shared.kube.scoped({ impersonate: userOf(actor) });
  const caches = {
    live: new Map(),
    manifests: new Map(),
    seenReady: new Set<Placed>(),
    seen: { objects: new Map(), sightings: [] },
  };
  return {
    kube,
    settings,
    signal,
    secrets,
    store: new ReleaseStore(kube, target),
    fieldManager: actor.fieldManager,
    ...caches,
  };
}

/** For `.catch()`. */
export function ignoringRefusals({ isDismantling }: RolloutContext): (error: unknown) => undefined {
  return isDismantling ? ignoring(403) : ignoring();
}

/** An object as a failure may name it. A chart can name one after a secret. */
export function named({ secrets }: RolloutContext, ref: ObjectRef): Named {
  const object = { ...ref, name: secrets.mask(ref.name) };
  return { object, text: describeObject(object) };
}
