import { after, before } from 'node:test';
import { chartYaml, type Files, packChart, startRepository } from './chart-servers.ts';
import { eventually, type Obj, type TestCluster } from './cluster.ts';

export const optIn = { 'helmq.dev/managed': 'true' };

/** A HelmRelease. Give it a chart with `fromRepository`, `fromGit` or `fromRegistry`. */
export function helmRelease(namespace: string, name: string, spec: object, version = 'v2'): Obj {
  return {
    apiVersion: `helm.toolkit.fluxcd.io/${version}`,
    kind: 'HelmRelease',
    metadata: { namespace, name },
    spec: { interval: '1h', ...spec },
  };
}

export function source(kind: string, namespace: string, name: string, spec: object): Obj {
  return {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind,
    metadata: { namespace, name },
    spec: { interval: '1h', ...spec },
  };
}

export const helmRepository = (namespace: string, name: string, url: string, spec: object = {}) =>
  source('HelmRepository', namespace, name, { url, ...spec });

export const gitRepository = (namespace: string, name: string, url: string, spec: object = {}) =>
  source('GitRepository', namespace, name, { url, ...spec });

/** Over plain HTTP, as the registries of tests are. */
export const ociRepository = (namespace: string, name: string, url: string, spec: object = {}) =>
  source('OCIRepository', namespace, name, { url, insecure: true, ...spec });

export const sourceChart = (namespace: string, name: string, spec: object) =>
  source('HelmChart', namespace, name, spec);

const referenceTo = ({ kind, metadata }: Obj) => ({ kind, name: metadata.name, namespace: metadata.namespace });

/** The `chart` of a HelmRelease's spec, for a chart's name in a HelmRepository or its path in a GitRepository. */
export function fromRepository(repository: Obj, chart: string, spec: object = {}) {
  return { chart: { spec: { chart, sourceRef: referenceTo(repository), ...spec } } };
}

export const fromGit = fromRepository;

/** The `chartRef` of a HelmRelease's spec, for an OCIRepository or a HelmChart. */
export const fromRegistry = (repository: Obj) => ({ chartRef: referenceTo(repository) });

export function configMap(namespace: string, name: string, data: Record<string, string>) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name }, data };
}

/** What `flux reconcile hr` writes, with `force` or `reset` if asked. Resolves with the token. */
export async function requestReconcile(cluster: TestCluster, resource: Obj, also?: 'force' | 'reset') {
  const token = crypto.randomUUID();
  const annotations = {
    'reconcile.fluxcd.io/requestedAt': token,
    ...(also && { [`reconcile.fluxcd.io/${also}At`]: token }),
  };
  await cluster.patch(resource, { metadata: { annotations } });
  return token;
}

/** A Helm repository for the tests of a file, and the short way to a HelmRelease of a chart in it. */
export function useReleases(cluster: TestCluster) {
  let server: Awaited<ReturnType<typeof startRepository>>;
  before(async () => void (server = await startRepository()));
  after(() => server.stop());

  /** In a namespace of its own, after which the chart is named. `apply` writes the release `app`, again if need be. */
  return async function scene(files: Files) {
    const ns = await cluster.namespace();
    const publish = (version: string, content = files, name = ns) =>
      server.add(packChart({ 'Chart.yaml': chartYaml(name, version), ...content }));
    publish('1.0.0');
    const repository = await cluster.apply(helmRepository(ns, 'charts', server.url));
    const chart = (version = '1.0.0', spec: object = {}) => fromRepository(repository, ns, { version, ...spec });
    const release = (spec: object = {}, name = 'app') => helmRelease(ns, name, { ...chart(), ...spec });
    const apply = (spec: object = {}, name = 'app') => cluster.apply(release(spec, name));
    return { ns, server, repository, publish, chart, release, apply };
  };
}

/** Each of Flux's own conditions of a resource, as `Ready=True InstallSucceeded`. */
export async function conditionsIn(cluster: TestCluster, resource: Obj): Promise<string[]> {
  const { conditions = [] } = (await cluster.get(resource)).status ?? {};
  return conditions
    .filter(({ type }: Obj) => type !== 'Healthy')
    .map(({ type, status, reason }: Obj) => `${type}=${status} ${reason}`);
}

/** Has the release swept that many times, and resolves with its record. */
export async function afterLooks(cluster: TestCluster, resource: Obj, looks: number) {
  const key = await cluster.keyOf(resource);
  let record = await cluster.settled(resource, () => true);
  for (let look = 0; look < looks; look++) {
    // One that meets another pass is dropped, so it is sent until a whole pass has ended.
    record = await eventually(async () => {
      const present = await cluster.settled(resource, () => true);
      if (present.dueAt !== record.dueAt) return present;
      await cluster.controller!.services.queues.work.send({ type: 'work', key, dueAt: record.dueAt });
      return false;
    });
  }
  return record;
}

/** The values that a release of `echoChart` was given. */
export async function echoed(cluster: TestCluster, namespace: string, name = 'app') {
  return JSON.parse((await cluster.find('ConfigMap', namespace, name)).data.values);
}
