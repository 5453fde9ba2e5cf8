import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sameJson } from '../../../lib/util/json.ts';
import { defaultSystemNamespace } from '../../../lib/settings/settings.ts';
import { metadataOf, startRepository } from '../chart-servers.ts';
import { helmChart } from '../charts.ts';
import type { Obj, TestCluster } from '../cluster.ts';
import {
  byKey,
  helmFields,
  isReleaseSecret,
  listObjects,
  managersOf,
  type Snapshot,
  storedRevisions,
  withoutBookkeeping,
} from './snapshot.ts';

export interface Deployment {
  archive: Buffer;
  values: string;
}

export interface Installer {
  deploy(deployment: Deployment): Promise<void>;
  uninstall(): Promise<void>;
  stop?(): Promise<void>;
}

const release = 'parity';
const namespace = 'parity';
const patienceMs = 10 * 60_000;

export async function withHelm(cluster: TestCluster): Promise<Installer> {
  const [chart, valuesFile] = ['chart.tgz', 'values.yaml'].map((name) => join(cluster.sandbox.directory, name));
  return {
    async deploy({ archive, values }) {
      await writeFile(chart, archive);
      await writeFile(valuesFile, values);
      await cluster.helm('upgrade', '--install', '--reset-values', release, chart, '-n', namespace, '-f', valuesFile);
    },
    async uninstall() {
      await cluster.helm('uninstall', release, '-n', namespace);
    },
  };
}

/** With the default limits, through a HelmChart and a Helm repository. */
export async function withHelmq(cluster: TestCluster): Promise<Installer> {
  const repository = await startRepository();
  let resource: Obj;
  return {
    async deploy({ archive, values }) {
      repository.add(archive);
      const { name, version } = metadataOf(archive);
      const spec = { repo: repository.url, chart: name, version, targetNamespace: namespace, valuesContent: values };
      resource = await cluster.apply(helmChart(defaultSystemNamespace, release, undefined, spec));
      const isOver = ({ verdict, state }: Obj) => verdict.status === 'True' || state.failure?.deadLetteredAt;
      const { verdict } = await cluster.settled(resource, isOver, patienceMs);
      assert.equal(verdict.status, 'True', verdict.message);
    },
    uninstall: () => cluster.delete(resource),
    async stop() {
      if (resource) await cluster.delete(resource);
      await repository.stop();
    },
  };
}

/** Installs, upgrades and uninstalls, and resolves with what the cluster holds after each. It leaves nothing behind. */
export async function runChart(cluster: TestCluster, installerFor: typeof withHelm, deployments: Deployment[]) {
  const before = await chartObjects(cluster);
  await cluster.namespace(namespace);
  const installer = await installerFor(cluster);
  try {
    const untouched = new Set(before.map(versionOf));
    const snapshots: Snapshot[] = [];
    for (const deployment of [...deployments, undefined]) {
      await (deployment ? installer.deploy(deployment) : installer.uninstall());
      snapshots.push({
        ...(await atRest(cluster, untouched)),
        ...(await storedRevisions(cluster, namespace, release)),
      });
    }
    return snapshots;
  } finally {
    await installer.stop?.();
    await removeAllBut(cluster, new Set(before.map(({ metadata }) => metadata.uid)));
  }
}

/** Hooks, CRDs and kept objects outlast an uninstall, and would be found by the next run. */
async function removeAllBut(cluster: TestCluster, uids: Set<string>) {
  const left = (await chartObjects(cluster)).filter(({ metadata }) => !uids.has(metadata.uid));
  const [inNamespaces, outside] = [true, false].map((wanted) =>
    left.filter(({ metadata }) => Boolean(metadata.namespace) === wanted),
  );
  // A custom resource must go before its CRD. Nothing here runs the operators that would remove finalizers.
  for (const objects of [inNamespaces, outside]) {
    await Promise.all(
      objects.map(async (object) => {
        if (object.metadata.finalizers) await cluster.patch(object, { metadata: { finalizers: null } });
        await cluster.delete(object);
      }),
    );
  }
}

const versionOf = ({ metadata }: Obj) => `${metadata.uid}/${metadata.resourceVersion}`;

/** Every object of every kind, but for helmq's own and those that the control plane derives, such as Pods. */
async function chartObjects(cluster: TestCluster, kinds?: Set<string>) {
  const all = await listObjects(
    cluster,
    ({ kind }) => kinds?.has(kind) ?? (kind !== 'Event' && kind !== 'ComponentStatus'),
  );
  const isDerived = (object: Obj) =>
    object.kind !== 'Namespace' &&
    !managersOf(object).includes('helm') &&
    (object.metadata.ownerReferences ||
      object.spec?.claimRef ||
      managersOf(object).every((name) => name.startsWith('kube-')));
  return all.filter(
    (object) => object.metadata.namespace !== defaultSystemNamespace && !isReleaseSecret(object) && !isDerived(object),
  );
}

/** Waits until the controllers have had their say. Status is theirs, and is left out. */
async function atRest(cluster: TestCluster, untouched: Set<string>): Promise<Snapshot> {
  let last: Snapshot | undefined;
  let kinds: Set<string> | undefined;
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(1000)) {
    const objects = (await chartObjects(cluster, kinds)).filter((object) => !untouched.has(versionOf(object)));
    kinds = new Set(objects.map(({ kind }) => kind));
    const entries = Object.entries(byKey(objects)).map(([key, object]) => {
      const { status, ...content } = withoutBookkeeping(object);
      return [key, { ...content, fields: helmFields(object) }];
    });
    const snapshot = Object.fromEntries(entries);
    if (sameJson(snapshot, last) && !objects.some(({ metadata }) => metadata.deletionTimestamp)) return snapshot;
    last = snapshot;
  }
  throw new Error('the objects never came to rest');
}
