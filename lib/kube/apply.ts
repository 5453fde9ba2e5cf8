import { toJson } from '../util/json.ts';
import type { KubeObject, ObjectMeta, ResourceType } from '../release/object.ts';
import type { Actor, ApplyPolicy } from '../release/spec.ts';
import { refusedContent } from './api-failure.ts';
import { clientSidePatch } from './client-patch.ts';
import type { Address, KubeClient, WriteOptions } from './client.ts';
import { hasCode, KubeError } from './error.ts';
import { foldManagers, helmManagers } from './field-managers.ts';

export interface ApplyOptions extends Pick<ApplyPolicy, 'method' | 'forceConflicts' | 'forceReplace' | 'strictFields'> {
  fieldManager: Actor['fieldManager'];
  /** The object as the last revision had it, for client-side deletions. */
  previous?: () => Promise<KubeObject | undefined>;
  /** Under `forceReplace`, an object that the server will not take whole is patched instead. */
  patchIfIrreplaceable?: boolean;
  dryRun?: boolean;
  /** Resolve with the whole object, and not only its metadata. */
  wholeObject?: boolean;
  onWarning?: (warning: string) => void;
}

export interface Applied {
  object: KubeObject;
  /** Why server-side apply would not take the object, when it was applied client-side for that reason. */
  refusal?: KubeError;
}

export function addressOf(type: ResourceType, { metadata }: KubeObject): Address {
  return { type, namespace: metadata.namespace, name: metadata.name };
}

/** The server refuses to create an object that names a version, so Helm drops it. */
export function asNew(object: KubeObject): KubeObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: undefined } };
}

/** Creates or updates one object as Helm would, falling back to client-side apply where the method allows. */
export async function applyObject(
  kube: KubeClient,
  type: ResourceType,
  object: KubeObject,
  options: ApplyOptions,
): Promise<Applied> {
  if (options.method === 'client') return { object: await applyClientSide(kube, type, object, options) };
  try {
    const write = { ...writeOptions(options), fieldValidation: 'Strict', force: options.forceConflicts } as const;
    return { object: await kube.patch(addressOf(type, object), 'apply', object, write) };
  } catch (refusal) {
    // A manifest that was exported from a cluster may still name the version that the object had there.
    const isStale = hasCode(refusal, 409) && Boolean(object.metadata.resourceVersion);
    if (options.method === 'server' || !(refusal instanceof KubeError) || !(isStale || refusedContent(refusal)))
      throw refusal;
    const applied = await applyClientSide(kube, type, object, { ...options, forceReplace: false }).catch(
      (error: unknown) => {
        // For a wrong type or an unknown field, only the first error gives the whole path.
        throw refusedContent(error) && /: expected |not declared in schema/.test(refusal.message) ? refusal : error;
      },
    );
    return { object: applied, refusal };
  }
}

/** Makes the fields that another Helm manager set this manager's, or server-side apply would never remove them. */
export async function takeOverFields(
  kube: KubeClient,
  address: Address,
  live: ObjectMeta,
  manager: string,
): Promise<void> {
  const others = helmManagers.filter((name) => name !== manager);
  for (let metadata: ObjectMeta | undefined = live, attempt = 1; metadata; attempt++) {
    const managedFields = foldManagers(metadata.managedFields ?? [], manager, others);
    if (!managedFields) return;
    try {
      const body = { metadata: { resourceVersion: metadata.resourceVersion, managedFields } };
      await kube.patch(address, 'merge', body, { fieldManager: manager, metadataOnly: true });
      return;
    } catch (error) {
      if (!(error instanceof KubeError && error.code === 409) || attempt === 5) throw error;
      metadata = await kube.getMetadata(address);
    }
  }
}

function writeOptions({ fieldManager, dryRun, wholeObject, onWarning }: ApplyOptions): WriteOptions {
  return { fieldManager, dryRun, metadataOnly: !wholeObject, onWarning };
}

async function applyClientSide(
  kube: KubeClient,
  type: ResourceType,
  object: KubeObject,
  options: ApplyOptions,
): Promise<KubeObject> {
  const address = addressOf(type, object);
  const live = await kube.get(address);
  const previous = await options.previous?.();
  const patch = live && !options.forceReplace && (await clientSidePatch(kube, type, previous, object, live));
  const send = (fieldValidation: 'Strict' | 'Warn'): Promise<KubeObject> => {
    const write = { ...writeOptions(options), fieldValidation };
    if (!live) return kube.create(address, asNew(object), write);
    if (patch) return kube.patch(address, patch.type, patch.body, write);
    const metadata = { ...object.metadata, resourceVersion: live.metadata.resourceVersion };
    return kube.replace(address, { ...object, metadata }, write);
  };
  const sendStrictly = (): Promise<KubeObject> =>
    send('Strict').catch((error: unknown) => {
      if (error instanceof KubeError && previous && hadUnknownFields(previous, error.message)) return send('Warn');
      throw error;
    });
  return (options.strictFields ? sendStrictly() : send('Warn')).catch((error: unknown) => {
    // A replacement drops what the cluster filled in and holds fixed, such as a claim's volume or a Job's selector.
    const isIrreplaceable = live && options.forceReplace && hasCode(error, 400, 403, 422);
    if (!isIrreplaceable || !options.patchIfIrreplaceable) throw error;
    return applyClientSide(kube, type, object, { ...options, forceReplace: false });
  });
}

/** A release that was deployed with these unknown fields, as Helm 3 allowed, must stay upgradable. */
function hadUnknownFields(previous: KubeObject, message: string): boolean {
  const names = [...message.matchAll(/unknown field "(?:[^"]*\.)?([^".]+)"/g)].map(([, name]) => name);
  const before = toJson(previous);
  return names.length > 0 && names.every((name) => before.includes(`"${name}":`));
}
