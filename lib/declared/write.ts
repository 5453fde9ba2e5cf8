// Carries a request from CloudFormation out on the resource. Every write names the version that it was planned from.
import { contentFor, declaredType } from '../dialects/declared.ts';
import { disownAnnotation } from '../dialects/dialect.ts';
import { ReleaseStore } from '../helm/storage.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { createEvent } from '../kube/events.ts';
import { namespaces } from '../kube/types.ts';
import { planRetry } from '../operate/retry.ts';
import type { Services } from '../reconcile/services.ts';
import { RecordStore } from '../records/store.ts';
import { sinceLastUninstall } from '../release/history.ts';
import { apiVersionOf, type KubeObject, refOf } from '../release/object.ts';
import { timestamp } from '../util/duration.ts';
import { toJson } from '../util/json.ts';
import { declaredIn, planDeclaration, planWithdrawal, withDeclared } from './declaration.ts';
import { resourceOf, titleOf } from './resource.ts';
import type { Awaited, Progress, ReleaseStep, StackRequest, Target } from './steps.ts';

// Strict, since k3s's own CRD would silently drop a field that it is too old for.
const writing = { fieldManager: 'cloudformation', fieldValidation: 'Strict' } as const;
// Kubernetes allows 256 KiB for all of an object's annotations.
const maxDeclarationBytes = 200 * 1024;

export async function declare(services: Services, step: ReleaseStep & { do: 'declare' }): Promise<Progress> {
  const { kube } = services;
  const { target, request, release, movedFrom } = step;
  const { address } = resourceOf(services, target);
  if (movedFrom && request.isRollingBack) await withdraw(services, movedFrom, request);

  const live = await kube.get(address);
  if (live?.metadata.deletionTimestamp) {
    return { outcome: 'stalled', message: `an earlier ${titleOf(target)} is still being uninstalled` };
  }
  const found = live ? declaredIn(live) : (await hasHistory(kube, target)) ? 'release' : undefined;
  const declared = planDeclaration(found, contentFor(release), request, timestamp());
  if (!declared) return awaiting(services, target, { until: 'ready' });
  if (Buffer.byteLength(toJson(declared.declaration)) > maxDeclarationBytes) {
    const message = `${titleOf(target)} exists, and differs by more than helmq could put back after a rollback: declare it with its present chart and values first, and change them in the next deployment`;
    return { outcome: 'failed', message };
  }

  if (live) {
    const written = await kube.replace(address, withDeclared(live, declared), writing);
    if (written.metadata.generation === live.metadata.generation) await retryIfFailed(services, target, request);
  } else {
    const fault = await provideNamespace(kube, target.namespace, release.createNamespace);
    if (fault) return fault;
    const blank = { apiVersion: apiVersionOf(declaredType), kind: declaredType.kind, metadata: { ...target } };
    await kube.create(address, withDeclared(blank, declared), writing);
  }
  if (movedFrom && !request.isRollingBack) await noteMove(services, movedFrom, target, request);
  return awaiting(services, target, { until: 'ready' });
}

export async function withdraw(services: Services, target: Target, request: StackRequest): Promise<Progress> {
  const { kube, settings } = services;
  const { key, address } = resourceOf(services, target);
  let live = await kube.get(address);
  if (!live) return { outcome: 'done', message: `there is no ${titleOf(target)}` };
  const found = await new RecordStore(kube, settings.systemNamespace).get(key);
  const hasOlderObjects = found?.record.state.revisions.some(({ wasLive }) => wasLive) ?? false;
  const plan = planWithdrawal(declaredIn(live), request, hasOlderObjects);
  if (plan.do === 'nothing') return { outcome: 'done', message: `${titleOf(target)} stays, since ${plan.because}` };

  const { uid, deletionTimestamp } = live.metadata;
  if (deletionTimestamp) return awaiting(services, target, { until: 'gone', uid });
  if (plan.do === 'restore') {
    await kube.replace(address, withDeclared(live, plan.declared), writing);
    return awaiting(services, target, { until: 'ready' });
  }
  if (plan.do === 'disown') {
    const annotations = { ...live.metadata.annotations, [disownAnnotation]: 'true' };
    live = await kube.replace<KubeObject>(address, { ...live, metadata: { ...live.metadata, annotations } }, writing);
    await leaveEvent(services, live, `It was there before ${request.logicalId}, whose creation is being undone`);
  }
  await kube.delete(address, { preconditions: { uid, resourceVersion: live.metadata.resourceVersion } });
  return awaiting(services, target, { until: 'gone', uid });
}

/** The watcher would send the release too, but in a new stack or with `everyMinute` only a minute later. */
async function awaiting(services: Services, target: Target, awaited: Awaited): Promise<Progress> {
  await services.queues.work.send({ type: 'work', key: resourceOf(services, target).key });
  return { outcome: 'working', awaited, message: 'waiting for a worker' };
}

async function hasHistory(kube: KubeClient, target: Target): Promise<boolean> {
  const store = new ReleaseStore(kube, { ...target, storageNamespace: target.namespace, driver: 'secret' });
  return sinceLastUninstall(await store.history()).length > 0;
}

/** The resource lives in the release's namespace, so that has to be there before the install would make it. */
async function provideNamespace(kube: KubeClient, name: string, mayCreate = false): Promise<Progress | undefined> {
  if (await kube.getMetadata({ type: namespaces, name })) return undefined;
  if (!mayCreate) {
    return { outcome: 'failed', message: `the namespace ${name} does not exist, and createNamespace is false` };
  }
  await kube.create({ type: namespaces }, { metadata: { name, labels: { name } } }, writing).catch(ignoring(409));
  return undefined;
}

/** Deploying again what has failed is a new attempt, as it is with Helm. */
async function retryIfFailed(services: Services, target: Target, request: StackRequest): Promise<void> {
  const records = new RecordStore(services.kube, services.settings.systemNamespace);
  const found = await records.get(resourceOf(services, target).key);
  if (!found?.record.state.failure?.deadLetteredAt || found.record.state.otherWriter || request.isRollingBack) return;
  const { annotations } = planRetry(found, { by: `CloudFormation, for ${request.logicalId}`, at: timestamp() });
  if (annotations) await records.annotate(found.record.key, annotations);
}

async function noteMove(services: Services, from: Target, to: Target, { logicalId }: StackRequest): Promise<void> {
  const left = await services.kube.get(resourceOf(services, from).address);
  if (left)
    await leaveEvent(services, left, `${logicalId} now declares ${titleOf(to)}. Delete this one to uninstall it`);
}

async function leaveEvent({ kube, log }: Services, resource: KubeObject, message: string): Promise<void> {
  const { namespace = '', name, uid } = resource.metadata;
  log.warn(`${titleOf({ namespace, name })} stays installed: ${message}`);
  const event = { type: 'Warning', reason: 'ReleaseLeftInstalled', message } as const;
  await createEvent(kube, { ...refOf(resource), uid }, event).catch(ignoring(403));
}
