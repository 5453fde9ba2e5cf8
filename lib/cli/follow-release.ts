import { setTimeout as sleep } from 'node:timers/promises';
import { loadDialects } from '../dialects/dialects.ts';
import { isInScope, watchedNamespaces } from '../dialects/scope.ts';
import { matchesName, parseReleaseName } from '../inspect/release-name.ts';
import { releaseView } from '../inspect/release-view.ts';
import { lookAt, type Sighting, type Sought } from '../inspect/sighting.ts';
import { hasCode, ignoring } from '../kube/error.ts';
import { ownsCrd } from '../reconcile/references.ts';
import { describeObject, typeName } from '../release/object.ts';
import { type Cluster, heartbeatOf, keysNamed, onlyKeyIn } from './cluster.ts';
import { refuseUnserved } from './releases.ts';
import { servedTypes } from '../inspect/unserved.ts';

/** A resource that is helmq's, whether or not a worker has seen it yet. */
export interface Resource extends Sought {
  title: string;
}

const pollMs = { first: 150, longest: 2000 };

export async function findResource(cluster: Cluster, text: string): Promise<Resource> {
  const { kube, namespace } = cluster;
  const wanted = parseReleaseName(text);
  const [recorded, heartbeat, dialects] = await Promise.all([
    keysNamed(cluster, text),
    heartbeatOf(cluster),
    loadDialects(cluster.settings),
  ]);
  const resources: Resource[] = [];
  const namespaces = watchedNamespaces(heartbeat?.settings);
  let refusal: string | undefined;
  for (const [name, type] of servedTypes(dialects, heartbeat)) {
    const key = { type: name, namespace: type.namespaced ? namespace : '', name: wanted.name };
    if (!matchesName(wanted, key, type.kind)) continue;
    const address = { type, namespace, name: key.name };
    const isRecorded = recorded.some((other) => other.type === name && other.namespace === key.namespace);
    // A person may have rights on one kind only.
    const metadata = await kube.getMetadata(address).catch(isRecorded ? ignoring() : ignoring(403));
    if (!metadata) continue;
    const title = describeObject({ apiVersion: '', kind: type.kind, ...metadata });
    const dialect = dialects.find((candidate) => typeName(candidate.type) === name);
    // Who may not read the CRD waits to see whether helmq takes the resource.
    const mayOwn = async (): Promise<boolean> => (await ownsCrd(kube, type).catch(ignoring(403))) ?? true;
    if (dialect && !dialect.manages(metadata, await mayOwn()))
      refusal = `${title} is another controller's: it has not opted in to helmq`;
    else if (!dialect && !isInScope(namespaces, metadata.namespace))
      refusal = `${title} is outside the namespaces in which helmq serves its kind: WATCH_NAMESPACE is ${namespaces?.join(',')}`;
    else resources.push({ key, address, title, dialects });
  }
  const key = onlyKeyIn(
    namespace,
    resources.map(({ key }) => key),
  );
  const resource = resources.find((candidate) => candidate.key === key);
  if (resource) return resource;
  const recordedKey = onlyKeyIn(namespace, recorded);
  const found = recordedKey && (await cluster.records.get(recordedKey));
  if (found) refuseUnserved([releaseView(found, heartbeat)]);
  if (refusal) throw new Error(refusal);
  const elsewhere = recorded.filter((other) => other.namespace !== namespace).map((other) => `-n ${other.namespace}`);
  const advice = elsewhere.length > 0 ? `: try ${[...new Set(elsewhere)].slice(0, 5).join(' or ')}` : '';
  throw new Error(`there is no resource "${text}" of a kind that helmq serves in namespace ${namespace}${advice}`);
}

/**
 * Looks at a release again and again until the time is up, through any short outage of the API server.
 * It fails if helmq is restarted meanwhile without the release's kind.
 */
export async function* sightings(cluster: Cluster, resource: Resource, timeoutMs: number): AsyncIterable<Sighting> {
  for await (const isLast of looks(timeoutMs)) {
    const [sighting, heartbeat] = await Promise.all([lookAt(cluster.records, resource), heartbeatOf(cluster)]).catch(
      (error: unknown) => {
        if (isLast || hasCode(error, 401, 403)) throw error;
        return [];
      },
    );
    if (sighting?.found) refuseUnserved([releaseView(sighting.found, heartbeat)]);
    if (sighting) yield sighting;
  }
}

/** Paces the looks of a wait, ever further apart. It yields true for the last, which is when the time is up. */
export async function* looks(timeoutMs: number): AsyncIterable<boolean> {
  const startedAt = Date.now();
  const left = (): number => startedAt + timeoutMs - Date.now();
  for (let isLast = false; !isLast;) {
    isLast = left() <= 0;
    yield isLast;
    const pause = Math.min(Math.max(pollMs.first, (Date.now() - startedAt) / 20), pollMs.longest);
    await sleep(Math.max(0, Math.min(pause, left())));
  }
}
