import type { KubeObject, ResourceType } from '../release/object.ts';
import { changedPaths } from '../util/json-diff.ts';
import { type JsonObject, sameJson } from '../util/json.ts';
import { addressOf, type ApplyOptions, applyObject } from './apply.ts';
import { isCustomType } from './client-patch.ts';
import type { KubeClient } from './client.ts';
import { hasCode, KubeError } from './error.ts';
import { patchSchemaOf } from './patch-schema.ts';
import { overlay, withChoiceRestored, withKeysRestored } from './repair-body.ts';
import { crds } from './types.ts';

export interface Repair {
  /** Where the live object differs. Empty if it has not drifted. */
  paths: string[][];
  carryOut(): Promise<KubeObject>;
}

const bookkeeping = ['managedFields', 'resourceVersion', 'generation'];

/** Finds out by dry runs what would put an object back. It fails with a 409 if anyone writes the object meanwhile. */
export function planRepair(
  kube: KubeClient,
  type: ResourceType,
  objects: { live: KubeObject; wanted: KubeObject },
  options: ApplyOptions,
): Promise<Repair> {
  return (isCustomType(type) ? planOverlay : planApply)(kube, type, objects, options);
}

const planOverlay: typeof planRepair = async (kube, type, { live, wanted }, { fieldManager }) => {
  const { uid, resourceVersion } = live.metadata;
  // A manifest that was exported from a cluster may still have these.
  const own = {
    ...wanted,
    status: undefined,
    metadata: { ...wanted.metadata, uid, resourceVersion, managedFields: undefined },
  };
  const body = overlay(live, own) as KubeObject;
  const write = (dryRun: boolean): Promise<KubeObject> =>
    kube.replace(addressOf(type, live), body, { fieldManager, dryRun });
  return { paths: sameJson(body, live) ? [] : differences(live, await write(true)), carryOut: () => write(false) };
};

const planApply: typeof planRepair = async (kube, type, { live, wanted }, options) => {
  const apply = async (dryRun: boolean): Promise<KubeObject> =>
    (await applyObject(kube, type, wanted, { ...options, dryRun, wholeObject: true })).object;
  const tried = await apply(true).catch((error: unknown) => {
    if (hasCode(error, 422)) return error;
    throw error;
  });
  const isRefused = tried instanceof KubeError;
  if (!isRefused && tried.metadata.resourceVersion !== live.metadata.resourceVersion)
    throw new KubeError(409, { message: 'someone keeps writing it' });
  const plain = { paths: isRefused ? [] : differences(live, tried), carryOut: () => apply(false) };
  if (!isRefused && plain.paths.length === 0) return plain;

  let mended: JsonObject =
    type.group === crds.group ? live : withKeysRestored(await patchSchemaOf(kube, type), live, wanted);
  if (isRefused && sameJson(mended, live)) {
    for (const { field = '' } of tried.details.causes ?? []) mended = withChoiceRestored(mended, wanted, field);
  }
  const paths = differences(live, mended);
  if (paths.length === 0) {
    if (isRefused) throw tried;
    return plain;
  }
  return {
    paths,
    async carryOut() {
      await kube.replace(addressOf(type, live), mended, { fieldManager: options.fieldManager, metadataOnly: true });
      return apply(false);
    },
  };
};

function differences(live: JsonObject, repaired: JsonObject): string[][] {
  return changedPaths(live, repaired).filter(
    ([top, field = '']) => top !== 'status' && !(top === 'metadata' && bookkeeping.includes(field)),
  );
}
