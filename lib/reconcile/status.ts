import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import { ignoring } from '../kube/error.ts';
import { conditionsOf } from '../release/conditions.ts';
import { type JsonObject, sameJson } from '../util/json.ts';
import { apiVersionOf, type KubeObject } from '../release/object.ts';
import { resourceAddress } from './ownership.ts';
import type { Pass } from './pass.ts';

// Most rollouts are over sooner, and then write their status once.
const progressAfterMs = 2000;

/** Writes the dialect's status, if it would change. */
export function writeStatus(pass: Pass, kube: KubeClient): Promise<void> {
  return send(pass, kube, presentStatus(pass));
}

/** Says that a rollout has begun: at once if the status could pass for current, and otherwise only if the pass lasts. */
export async function showProgress(pass: Pass): Promise<void> {
  await pass.withdrawProgress?.();
  const status = presentStatus(pass);
  if (!isPlainlyBehind(pass.resource)) return send(pass, pass.kube, status);
  let sent: Promise<void> | undefined;
  const timer = setTimeout(() => {
    sent = send(pass, pass.kube, status).catch((error: unknown) =>
      pass.log.warn('cannot write the status', { error: pass.secrets.mask(messageOf(error)) }),
    );
  }, progressAfterMs);
  pass.withdrawProgress = async () => {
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

function presentStatus(pass: Pass): JsonObject {
  pass.observeRevisions();
  return pass.dialect.status(pass.resource, pass.state, Date.now());
}

async function send(pass: Pass, kube: KubeClient, status: JsonObject): Promise<void> {
  const { dialect, resource } = pass;
  if (sameJson(status, resource.status)) return;
  // Without the subresource a status write would raise the generation, and wake the release for ever.
  if (!(await kube.typeOf(apiVersionOf(dialect.type), dialect.type.kind))?.hasStatus) return;
  const patch = [
    { op: 'test', path: '/metadata/uid', value: resource.metadata.uid },
    { op: 'add', path: '/status', value: status },
  ];
  const address = { ...resourceAddress(pass), subresource: 'status' };
  const written = await kube.patch<KubeObject>(address, 'json', patch, { metadataOnly: true }).catch(ignoring(404));
  resource.status = status;
  resource.metadata.resourceVersion = written?.metadata.resourceVersion;
}
