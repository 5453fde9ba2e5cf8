import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { type Condition, conditionsOf, withTransitionTimes } from '../release/conditions.ts';
import { shownHealth } from '../release/health.ts';
import { type JsonObject, sameJson } from '../util/json.ts';
import { apiVersionOf, type KubeObject } from '../release/object.ts';
import type { ReleaseState } from '../release/state.ts';
import type { Worker } from './worker.ts';

// Most rollouts are over sooner, and then write their status once.
const progressAfterMs = 2000;
const healthy = 'Healthy';

/** Writes the dialect's status, if it would change. */
export function writeStatus(worker: Worker, kube: KubeClient, state: ReleaseState): Promise<void> {
  return send(worker, kube, presentStatus(worker, state));
}

/** Says that a rollout has begun: at once if the status could pass for current, and otherwise only if the pass lasts. */
export async function showProgress(worker: Worker, state: ReleaseState): Promise<void> {
  await worker.withdrawProgress?.();
  const status = presentStatus(worker, state);
  if (!isPlainlyBehind(worker.resource)) return send(worker, worker.kube, status);
  let sent: Promise<void> | undefined;
  const timer = setTimeout(() => {
    sent = send(worker, worker.kube, status).catch((error: unknown) =>
      worker.log.warn('cannot write the status', { error: worker.secrets.mask(messageOf(error)) }),
    );
  }, progressAfterMs);
  worker.withdrawProgress = async () => {
    clearTimeout(timer);
    await sent;
  };
}

/** kubectl, Flux and dependent releases all wait on a resource with no conditions, or with those of an earlier generation. */
function isPlainlyBehind(resource: KubeObject): boolean {
  const conditions = conditionsOf(resource);
  const seen = conditions.find(({ type }) => type === 'Ready')?.observedGeneration;
  return conditions.length === 0 || (seen !== undefined && seen !== resource.metadata.generation);
}

/** Every kind of resource has the same `Healthy` condition, after its own. */
function presentStatus({ dialect, resource }: Worker, state: ReleaseState): JsonObject {
  const now = Date.now();
  const status = dialect.status(resource, state, now);
  const own = conditionsOf({ ...resource, status }).filter(({ type }) => type !== healthy);
  const health = shownHealth(state);
  if (!health) return { ...status, conditions: own };
  const condition: Condition = {
    type: healthy,
    status: health.status === 'Healthy' ? 'True' : health.status === 'Unhealthy' ? 'False' : 'Unknown',
    reason: health.status,
    message: health.message,
    observedGeneration: state.resource?.generation,
  };
  return { ...status, conditions: [...own, ...withTransitionTimes([condition], resource, now)] };
}

/** The controller that gets a resource back would keep helmq's last word on its health for ever. */
export async function withdrawHealth({ resource, resourceAddress }: Worker, kube: KubeClient): Promise<void> {
  const index = conditionsOf(resource).findIndex(({ type }) => type === healthy);
  if (index < 0) return;
  const path = `/status/conditions/${index}`;
  const patch = [
    { op: 'test', path: `${path}/type`, value: healthy },
    { op: 'remove', path },
  ];
  await kube
    .patch({ ...resourceAddress, subresource: 'status' }, 'json', patch, { metadataOnly: true })
    .catch(ignoring(404, 422));
}

async function send(worker: Worker, kube: KubeClient, status: JsonObject): Promise<void> {
  const { dialect, resource } = worker;
  if (sameJson(status, resource.status)) return;
  // Without the subresource a status write would raise the generation, and wake the release for ever.
  if (!(await kube.typeOf(apiVersionOf(dialect.type), dialect.type.kind))?.hasStatus) return;
  const patch = [
    { op: 'test', path: '/metadata/uid', value: resource.metadata.uid },
    { op: 'add', path: '/status', value: status },
  ];
  const address = { ...worker.resourceAddress, subresource: 'status' };
  const written = await kube.patch<KubeObject>(address, 'json', patch, { metadataOnly: true }).catch(ignoring(404));
  resource.status = status;
  resource.metadata.resourceVersion = written?.metadata.resourceVersion;
}
