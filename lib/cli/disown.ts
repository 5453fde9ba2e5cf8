import type { Command } from 'commander';
import pMap from 'p-map';
import { disownAnnotation } from '../dialects/dialect.ts';
import { loadDialects, waitsForHelmq } from '../dialects/dialects.ts';
import { messageOf } from '../failures/failure.ts';
import { releaseView, titleOf } from '../inspect/release-view.ts';
import { progressOf } from '../inspect/sighting.ts';
import { isUnserved, servedTypes } from '../inspect/unserved.ts';
import { createEvent } from '../kube/events.ts';
import { markDisowned } from '../operate/disown.ts';
import { newOrder, writesAtOnce } from '../operate/order.ts';
import { apiVersionOf } from '../release/object.ts';
import { describeOrder, type Order } from '../release/orders.ts';
import { formatDuration } from '../util/duration.ts';
import { plainText } from '../util/text.ts';
import { type Cluster, openCluster, warnUnlessRunning } from './cluster.ts';
import { findResource, type Resource, sightings } from './follow-release.ts';
import { dryRunSuffix, warnOfEvents } from './orders.ts';
import { remark } from './output.ts';
import { refuseUnserved } from './releases.ts';
import type { SelectionOptions } from './selection-options.ts';
import { checkSelection, selectReleases } from './selection.ts';
import { print } from './terminal.ts';
import { timedOut } from './exit-codes.ts';

export async function disown(names: string[], command: Command): Promise<void> {
  const { timeout, reason, dryRun } = command.opts<SelectionOptions & { timeout: number }>();
  const { cluster, resources } = await selectResources(names, command);
  const order = await newOrder(cluster.kube, reason);
  if (dryRun) return resources.forEach(({ title }) => print(plainText(`${title} disowned${dryRunSuffix(dryRun)}`)));

  // One resource that fails stops no other.
  const fail = (error: unknown): undefined => {
    remark(`error: ${messageOf(error)}`);
    process.exitCode ||= 1;
  };
  const annotated = await pMap(resources, (resource) => annotate(cluster, resource, order).catch(fail), {
    concurrency: writesAtOnce,
  });
  const asked = annotated.filter((each) => each !== undefined);
  warnOfEvents(asked);
  await warnUnlessRunning(cluster);
  const deadline = Date.now() + timeout;
  await pMap(asked, (each) => awaitLettingGo(cluster, each, deadline, timeout).catch(fail), {
    concurrency: writesAtOnce,
  });
  const [{ key } = { key: undefined }] = resources;
  if (!key || process.exitCode || asked.every(({ isDeleting }) => isDeleting)) return;
  const named =
    resources.length > 1
      ? 'KIND NAME -n NAMESPACE'
      : `${key.type} ${key.name}${key.namespace && ` -n ${key.namespace}`}`;
  remark(`To adopt ${resources.length > 1 ? 'one' : 'it'} again: kubectl annotate ${named} ${disownAnnotation}-`);
}

/** A name also finds a resource that no worker has seen. */
async function selectResources(
  names: string[],
  command: Command,
): Promise<{ cluster: Cluster; resources: Resource[] }> {
  checkSelection(names, command);
  if (names.length > 0) {
    const cluster = openCluster(command);
    return { cluster, resources: await Promise.all(names.map((name) => findResource(cluster, name))) };
  }
  const { cluster, releases, heartbeat } = await selectReleases(names, command);
  refuseUnserved(
    releases.filter((found) => isUnserved(found, heartbeat)).map((found) => releaseView(found, heartbeat)),
  );
  const dialects = await loadDialects(cluster.settings);
  const types = servedTypes(dialects, heartbeat);
  const resources = releases.map((found) => {
    const { key } = found.record;
    const [type, title] = [types.get(key.type), titleOf(releaseView(found))];
    if (!type) throw new Error(`cannot tell the version of ${title} without the watcher's heartbeat`);
    return { key, title, dialects, address: { type, namespace: key.namespace, name: key.name } };
  });
  return { cluster, resources };
}

interface Asked {
  resource: Resource;
  isDeleting: boolean;
  eventFault?: string;
}

async function annotate({ kube }: Cluster, resource: Resource, order: Order): Promise<Asked> {
  const { address } = resource;
  const metadata = await markDisowned(kube, address);
  const { name, namespace, uid } = metadata;
  const about = { apiVersion: apiVersionOf(address.type), kind: address.type.kind, name, namespace, uid };
  const event = { type: 'Normal', reason: 'DisownRequested', message: `Disowned ${describeOrder(order)}` } as const;
  const eventFault = await createEvent(kube, about, event).then(() => undefined, messageOf);
  return { resource, isDeleting: metadata.deletionTimestamp !== undefined, eventFault };
}

async function awaitLettingGo(
  cluster: Cluster,
  { resource, isDeleting }: Asked,
  deadline: number,
  timeout: number,
): Promise<void> {
  const { title, dialects } = resource;
  let progress = '';
  for await (const sighting of sightings(cluster, resource, deadline - Date.now())) {
    const { metadata, found, isCurrent } = sighting;
    if (isDeleting && !(metadata && waitsForHelmq(dialects, metadata))) {
      const others = metadata?.finalizers?.join(', ');
      const outcome = others
        ? `helmq has let go of ${title}, whose deletion still waits for ${others}`
        : `${title} is deleted`;
      return print(plainText(`${outcome}: whatever its uninstall had not removed stays installed`));
    }
    if (!metadata)
      throw new Error(`${title} was deleted meanwhile: helm list shows whether its release is still there`);
    if (metadata.annotations?.[disownAnnotation] !== 'true') {
      throw new Error(`something has removed ${disownAnnotation} from ${title}: set it where the resource comes from`);
    }
    if (!isDeleting && isCurrent && found?.record.state.hold === 'disowned')
      return print(plainText(`${title} disowned: its release stays installed`));
    progress = progressOf(sighting);
  }
  process.exitCode = timedOut;
  throw new Error(
    `helmq has not let go of ${title} after ${formatDuration(timeout)}, so do not delete it yet: ${progress}`,
  );
}
