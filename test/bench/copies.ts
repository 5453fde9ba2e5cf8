// Many settled releases, made far sooner than installs would make them.
import pMap from 'p-map';
import { nextFollowed } from '../../lib/records/followed.ts';
import { annotations, fingerprintOf, publishedIn } from '../../lib/records/published.ts';
import { recordName } from '../../lib/records/record.ts';
import { contentOf, sightingOf } from '../../lib/records/sightings.ts';
import { formatKey } from '../../lib/release/key.ts';
import { annotated, deploymentTemplate, helmChart } from '../support/charts.ts';
import type { Obj, TestCluster } from '../support/cluster.ts';

const object = (apiVersion: string, kind: string, suffix: string, body: object) =>
  JSON.stringify({ apiVersion, kind, metadata: { name: `{{ .Release.Name }}${suffix}` }, ...body });

const objects = [
  `${deploymentTemplate}  replicas: 0`,
  object('v1', 'Service', '', { spec: { clusterIP: 'None', ports: [{ port: 80 }] } }),
  object('v1', 'ServiceAccount', '', {}),
  object('v1', 'Secret', '', { stringData: { password: 'secret' } }),
  object('rbac.authorization.k8s.io/v1', 'Role', '', { rules: [] }),
  object('networking.k8s.io/v1', 'NetworkPolicy', '', { spec: { podSelector: {} } }),
  ...['a', 'b', 'c', 'd'].map((suffix) => object('v1', 'ConfigMap', `-${suffix}`, { data: { key: 'value' } })),
];

export const objectsEach = objects.length;

/** The release that is copied. Its objects are of seven kinds, and its drift is repaired. */
export const tenObjects = annotated(helmChart('default', 'model', { 'templates/all.yaml': objects.join('\n---\n') }), {
  drift: 'repair',
});

/** Copies its resource, its objects, its release Secret's metadata and its record. No watcher may be running. */
export async function copySettledRelease(cluster: TestCluster, count: number) {
  const model = (await cluster.records.get(await cluster.keyOf(tenObjects)))!;
  const [stored] = await cluster.list('Secret', 'default', 'owner=helm,name=model');
  const originals = await pMap(model.record.state.inventory, (ref) => cluster.get({ ...ref, metadata: ref }));
  const create = async (body: Obj): Promise<Obj> => cluster.kube.create(await cluster.addressOf(body), body);

  async function copy(name: string) {
    const renamed = (value: unknown): Obj => JSON.parse(JSON.stringify(value).replace(/\bmodel\b/g, name));
    const fresh = ({ status, metadata: { name, namespace, labels, annotations }, ...body }: Obj) =>
      renamed({ ...body, metadata: { name, namespace, labels, annotations } });
    const { metadata } = await create(fresh(tenObjects));
    const secret = await create(fresh({ apiVersion: 'v1', kind: 'Secret', metadata: stored.metadata }));
    const sightings = await pMap(originals, async (original) => {
      const live = await create(fresh(original));
      const { type } = await cluster.addressOf(live);
      return { ...sightingOf({ type, ref: live.metadata }, live), content: contentOf(type, live) };
    });
    const body = renamed(model.record);
    const look = { sightings, checksDrift: true, isHealthOnly: false, isWoken: false, hasWritten: true };
    const published = {
      ...renamed(publishedIn(model.metadata)),
      key: formatKey(body.key),
      seen: fingerprintOf(metadata, true),
      objects: nextFollowed(undefined, look, Date.now()),
    };
    published.references[`secrets/default/${secret.metadata.name}`] = secret.metadata.resourceVersion;
    const recordMetadata = {
      name: recordName(body.key),
      namespace: cluster.records.namespace,
      annotations: { [annotations.published]: JSON.stringify(published) },
    };
    await create({ ...model, metadata: recordMetadata, record: body });
  }
  await pMap(
    Array.from({ length: count }, (_, index) => `app-${index}`),
    copy,
    { concurrency: 4 },
  );
}
