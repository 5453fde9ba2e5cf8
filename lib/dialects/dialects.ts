import type { KubeClient } from '../kube/client.ts';
import type { ObjectMeta, ResourceType } from '../release/object.ts';
import type { Settings } from '../settings/settings.ts';
import { type Dialect, heldFinalizers } from './dialect.ts';
import { fluxDialect } from './flux/dialect.ts';
import { k3sDialect } from './k3s/dialect.ts';
import { dialectOf, operatorSdkDialects, operatorSdkFinalizers } from './operator-sdk/dialect.ts';

/** With `kube`, the kinds that a watches.yaml names get the plural and scope that the server has for them. */
export async function loadDialects(settings: Settings, kube?: KubeClient): Promise<Dialect[]> {
  return [k3sDialect(settings), fluxDialect(settings), ...(await operatorSdkDialects(settings, kube))];
}

/** For a kind that helmq served from a watches.yaml which is not at hand. It takes every resource, and can only let go. */
export function dialectWithoutWatches(type: ResourceType, settings: Settings): Dialect {
  return dialectOf(type, settings);
}

/** Whether a resource has a finalizer that helmq removes. It needs no watches.yaml, which the CLI may not have. */
export function waitsForHelmq(dialects: Dialect[], metadata: ObjectMeta): boolean {
  return (
    dialects.some((dialect) => heldFinalizers(dialect, metadata).length > 0) ||
    operatorSdkFinalizers.some((name) => metadata.finalizers?.includes(name))
  );
}
