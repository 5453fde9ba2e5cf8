import { concerns, type Dialect } from '../dialects/dialect.ts';
import { loadDialects } from '../dialects/dialects.ts';
import { isInScope, watchedNamespaces } from '../dialects/scope.ts';
import { messageOf } from '../failures/failure.ts';
import type { KubeClient } from '../kube/client.ts';
import { installedByHelmq } from '../kube/crds.ts';
import { ignoring } from '../kube/error.ts';
import { crds, namespaces } from '../kube/types.ts';
import { connectQueues, type QueueLocation } from '../queue/queues.ts';
import { ownsCrd } from '../reconcile/references.ts';
import { type Heartbeat, isAlive, readHeartbeat } from '../records/heartbeat.ts';
import { readPauses } from '../records/pauses.ts';
import { fingerprintOf, publishedIn, referenceId } from '../records/published.ts';
import { type ReleaseRecord, releaseRecords } from '../records/record.ts';
import type { RecordStore } from '../records/store.ts';
import { formatKey } from '../release/key.ts';
import { apiVersionOf, type ObjectMeta, type ResourceType, typeName } from '../release/object.ts';
import { counted } from '../util/text.ts';
import type { Settings } from '../settings/settings.ts';
import { pauseFindings } from './pause-findings.ts';
import { permissionFindings } from './permissions.ts';
import { receiverFindings } from './receivers.ts';
import { type Finding, releasesFinding, unservedFindings, watcherFindings, workersFinding } from './vital-signs.ts';
import { servedTypes } from './unserved.ts';

export interface Check extends Finding {
  name:
    | 'cluster'
    | 'install'
    | 'crds'
    | 'watcher'
    | 'workers'
    | 'queues'
    | 'receivers'
    | 'releases'
    | 'pauses'
    | 'permissions';
}

const queuePatienceMs = 10_000;

/** Everything that `helmq doctor` looks at. A check that cannot be made says why, and stops no other. */
export async function checkUp(records: RecordStore, settings: Settings): Promise<Check[]> {
  const { kube } = records;
  const reach = await attempt('cluster', 'error', () => clusterFinding(kube));
  if (reach[0]?.status === 'error') return reach;
  const dialects = await loadDialects(settings);
  const install = await attempt('install', 'warning', () => installFinding(records));
  const permissions = attempt('permissions', 'warning', () => permissionFindings(records, dialects));
  if (install[0]?.status === 'error') return [...reach, ...install, ...(await permissions)];

  const later: Finding[] = [];
  const all = records.list(({ message }) => later.push({ status: 'warning', message }));
  const [heartbeat, pauses] = [readHeartbeat(records), readPauses(records)];
  const rest = await Promise.all([
    attempt('crds', 'warning', () => Promise.all(dialects.map(({ type }) => crdFinding(kube, type)))),
    attempt('watcher', 'error', async () => watcherFindings(await heartbeat, Date.now())),
    attempt('workers', 'error', async () => {
      const unseen = await unseenChanges(kube, dialects, await all, await heartbeat);
      return workersFinding(await all, unseen, Date.now(), await heartbeat);
    }),
    attempt('queues', 'warning', async () => queueFindings(await heartbeat)),
    attempt('receivers', 'warning', async () => receiverFindings(await heartbeat.catch(() => undefined), Date.now())),
    attempt('releases', 'error', async () => {
      // Their own checks report a heartbeat or pauses that cannot be read.
      const unknown = (): undefined => undefined;
      const [found, known, paused] = await Promise.all([all, heartbeat.catch(unknown), pauses.catch(unknown)]);
      return [releasesFinding(found, known, paused), ...unservedFindings(found, known), ...later];
    }),
    attempt('pauses', 'warning', async () => pauseFindings(...(await Promise.all([all, pauses])), Date.now())),
    permissions,
  ]);
  return [...reach, ...install, ...rest.flat()];
}

async function attempt(
  name: Check['name'],
  statusIfUnknown: Finding['status'],
  find: () => Promise<Finding | Finding[]>,
): Promise<Check[]> {
  const findings = await find().catch((error: unknown) => ({ status: statusIfUnknown, message: messageOf(error) }));
  return [findings].flat().map((finding) => ({ name, ...finding }));
}

async function clusterFinding(kube: KubeClient): Promise<Finding> {
  const { gitVersion } = await kube.request<{ gitVersion: string }>({ method: 'GET', path: '/version' });
  return { status: 'ok', message: `Kubernetes ${gitVersion} at ${kube.connection.server}` };
}

async function installFinding({ kube, namespace }: RecordStore): Promise<Finding> {
  const missing = [
    !(await kube.typeOf(apiVersionOf(releaseRecords), releaseRecords.kind)) && `the CRD ${typeName(releaseRecords)}`,
    !(await kube.getMetadata({ type: namespaces, name: namespace })) && `the namespace ${namespace}`,
  ].filter(Boolean);
  if (missing.length > 0) return { status: 'error', message: `missing ${missing.join(' and ')}: run helmq init` };
  return { status: 'ok', message: `records are kept in namespace ${namespace}` };
}

async function crdFinding(kube: KubeClient, type: ResourceType): Promise<Finding> {
  const name = typeName(type);
  const crd = await kube.getMetadata({ type: crds, name });
  if (!crd) return { status: 'warning', message: `${name} is missing: run helmq init` };
  const served = installedByHelmq(crd) ? `every ${type.kind}` : `those that opt in, as the CRD is another controller's`;
  return { status: 'ok', message: `${name}: helmq serves ${served}` };
}

/** When each resource changed that no worker has looked at since. */
async function unseenChanges(
  kube: KubeClient,
  dialects: Dialect[],
  records: ReleaseRecord[],
  heartbeat: Heartbeat | undefined,
): Promise<number[]> {
  const published = new Map(records.map(({ metadata, record }) => [formatKey(record.key), publishedIn(metadata)]));
  const namespaces = watchedNamespaces(heartbeat?.settings);
  const times: number[] = [];
  for (const [name, type] of servedTypes(dialects, heartbeat)) {
    const dialect = dialects.find((candidate) => typeName(candidate.type) === name);
    const isOurs = (await ownsCrd(kube, type).catch(ignoring(403))) ?? false;
    for (const { metadata } of (await kube.list({ type }, { metadataOnly: true }).catch(ignoring(403, 404))) ?? []) {
      const record = published.get(referenceId({ type, ...metadata }));
      const isManaged = dialect
        ? concerns(dialect, metadata, isOurs)
        : !metadata.deletionTimestamp && isInScope(namespaces, metadata.namespace);
      if (isManaged && !record?.locked && record?.seen !== fingerprintOf(metadata, true))
        times.push(changedAt(metadata));
    }
  }
  return times;
}

function changedAt({ creationTimestamp, deletionTimestamp, managedFields = [] }: ObjectMeta): number {
  const times = [creationTimestamp, deletionTimestamp, ...managedFields.map(({ time }) => time)];
  return Math.max(...times.map((time) => Date.parse(time ?? '') || 0));
}

async function queueFindings(heartbeat: Heartbeat | undefined): Promise<Finding[]> {
  if (!heartbeat) return [{ status: 'warning', message: 'unknown until a watcher says where they are' }];
  const queues = connectQueues(heartbeat.queues);
  try {
    const signal = AbortSignal.timeout(queuePatienceMs);
    const [work, dead] = await Promise.all([queues.work.depth(signal), queues.deadLetters.depth(signal)]);
    const counts = `${work.waiting} waiting, ${work.inFlight} in flight, ${work.delayed} delayed`;
    return [
      { status: 'ok', message: `work: ${counts} (${queues.work.url})` },
      {
        status: 'ok',
        message: `dead letters: ${counted(dead.waiting + dead.inFlight, 'message')} (${queues.deadLetters.url})`,
      },
    ];
  } catch (error) {
    if (isLoopback(heartbeat.queues) && isAlive(heartbeat, Date.now())) {
      return [{ status: 'ok', message: "they are inside helmq's own process, on another machine or in a Pod" }];
    }
    return [{ status: 'warning', message: `cannot read ${queues.work.url}: ${messageOf(error)}` }];
  } finally {
    queues.close();
  }
}

function isLoopback({ queueUrl }: QueueLocation): boolean {
  return new URL(queueUrl).hostname === '127.0.0.1';
}
