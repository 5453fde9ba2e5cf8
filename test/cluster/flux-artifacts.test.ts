// The test writes what source-controller would. test/peers/flux-artifacts.test.ts has the real one.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { fluxCrds } from '../../lib/dialects/flux/crds.ts';
import { writeTar } from '../../lib/sources/chart/tar.ts';
import { sha256 } from '../../lib/util/json.ts';
import { chartYaml, type Files, packChart, startServer } from '../support/chart-servers.ts';
import { echoChart } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import * as flux from '../support/flux.ts';

const cluster = useCluster(false);
const stored = new Map<string, Buffer>();
const storage = await startServer(({ url = '' }, response) =>
  response.writeHead(stored.has(url) ? 200 : 404).end(stored.get(url)),
);
after(() => storage.stop());

const app = (version: string, files: Files = {}) => ({
  ...echoChart,
  'Chart.yaml': chartYaml('app', version),
  ...files,
});
const tarball = (files: Files) =>
  gzipSync(writeTar(Object.entries(files).map(([path, data]) => ({ name: `app/${path}`, data: Buffer.from(data) }))));
const ready = { type: 'Ready', status: 'True' };
const verified = { type: 'SourceVerified', status: 'True' };
const refused = { type: 'SourceVerified', status: 'False', message: 'no matching signatures' };

async function setStatus(source: Obj, conditions: object[], status: object = {}) {
  await cluster.patch(source, { metadata: { finalizers: ['finalizers.fluxcd.io'] } });
  const observedGeneration = (await cluster.get(source)).metadata.generation;
  const whole = {
    observedGeneration,
    conditions: conditions.map((one) => ({ ...one, observedGeneration })),
    ...status,
  };
  await cluster.kube.patch({ ...(await cluster.addressOf(source)), subresource: 'status' }, 'merge', { status: whole });
}

function artifact(body: Buffer, revision = `sha256:${sha256(body)}`) {
  stored.set(`/${sha256(body)}`, body);
  return { artifact: { url: `${storage.url}/${sha256(body)}`, digest: `sha256:${sha256(body)}`, revision } };
}

const release = (ns: string, spec: object) => {
  const resource = flux.helmRelease(ns, 'app', spec);
  return cluster.apply({ ...resource, metadata: { ...resource.metadata, labels: flux.optIn } });
};
const runs = (resource: Obj, version: string) =>
  cluster.settled(
    resource,
    ({ verdict, state }) => verdict.status === 'True' && state.revisions[0].chartVersion === version,
  );

describe("source-controller's artifacts", { concurrency: 4 }, () => {
  before(async () => {
    const bucket = JSON.stringify(fluxCrds().at(-1));
    const external = JSON.parse(
      bucket.replaceAll('Bucket', 'ExternalArtifact').replaceAll('bucket', 'externalartifact'),
    );
    for (const crd of [...fluxCrds(), external]) await cluster.apply({ ...crd, metadata: { name: crd.metadata.name } });
    await cluster.init();
    await cluster.runHelmq();
  });

  test('a chart in a Bucket is upgraded for a new version, and not for other files', async () => {
    const ns = await cluster.namespace();
    const bucket = await cluster.apply(flux.source('Bucket', ns, 'charts', { bucketName: 'charts' }));
    const resource = await release(ns, flux.fromRepository(bucket, './app', { valuesFiles: ['app/prod.yaml'] }));
    await cluster.failed(
      resource,
      /^Bucket .*: waiting for source-controller .* spec\.chart\.spec\.sourceRef\.kind/,
      'Blocked',
    );
    const publish = (version: string, text: string) => {
      const { artifact: next } = artifact(tarball(app(version, { 'prod.yaml': `from: ${text}` })));
      const isSeen = ({ state }: Obj) => state.chart?.revision === next.revision;
      return setStatus(bucket, [ready], { artifact: next }).then(() => cluster.settled(resource, isSeen));
    };
    await publish('1.0.0', 'first');
    await runs(resource, '1.0.0+1');
    await publish('1.0.0', 'second');
    assert.deepEqual(await flux.echoed(cluster, ns), { from: 'first' });
    await publish('1.1.0', 'third');
    await runs(resource, '1.1.0+1');
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);
  });

  test('nothing is installed or upgraded while a signature check fails, and what runs stays Ready', async () => {
    const ns = await cluster.namespace();
    const source = await cluster.apply(flux.ociRepository(ns, 'app', 'oci://127.0.0.1:1/app', { verify: {} }));
    const resource = await release(ns, flux.fromRegistry(source));
    await setStatus(source, [refused], artifact(packChart(app('1.0.0')), `1.0.0@sha256:${'a'.repeat(64)}`));
    await cluster.failed(resource, /^OCIRepository .*: its signature check failed: no matching signatures/, 'Blocked');
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    await setStatus(source, [ready, verified]);
    await runs(resource, '1.0.0+aaaaaaaaaaaa');

    await setStatus(source, [refused], artifact(packChart(app('2.0.0')), `2.0.0@sha256:${'b'.repeat(64)}`));
    await cluster.patch(resource, { metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': 'now' } } });
    await cluster.failed(resource, /signature check failed/);
    const { status, message } = await cluster.condition(resource);
    assert.deepEqual([status, /signature check failed/.test(message)], ['True', true]);
    await cluster.patch(resource, { spec: { values: { more: true } } });
    await cluster.failed(resource, /signature check failed/);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
  });

  test('an ExternalArtifact that does not match its digest is not installed', async () => {
    const ns = await cluster.namespace();
    const source = await cluster.apply(flux.source('ExternalArtifact', ns, 'app', {}));
    const good = artifact(packChart(app('3.0.0')), '3.0.0');
    await setStatus(source, [], {
      artifact: { ...good.artifact, url: artifact(packChart(app('6.6.6'))).artifact.url },
    });
    const resource = await release(ns, flux.fromRegistry(source));
    await cluster.failed(resource, /has the digest sha256:\w+, and its source says/);
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    await setStatus(source, [], good);
    await runs(resource, '3.0.0');
  });

  test("a registry that needs a cloud's login gets a HelmChart, which is kept in line and deleted with the release", async () => {
    const ns = await cluster.namespace();
    const source = flux.helmRepository(ns, 'charts', 'oci://127.0.0.1:1/charts', { type: 'oci', provider: 'azure' });
    const template = (version: string) => flux.fromRepository(source, 'app', { version });
    await cluster.apply(source);
    const resource = await release(ns, template('4.0.0'));
    const chart = flux.sourceChart(ns, `${ns}-app`, {});
    for (const version of ['4.0.0', '4.1.0']) {
      await cluster.patch(resource, { spec: template(version) });
      await eventually(async () => (await cluster.get(chart))?.spec.version === version);
      await setStatus(chart, [ready], artifact(packChart(app(version)), version));
      await runs(resource, version);
    }
    assert.equal((await cluster.get(resource)).status.helmChart, `${ns}/${ns}-app`);
    await cluster.delete(resource);
    assert.ok((await cluster.get(chart)).metadata.deletionTimestamp);
  });

  test("a Service's URL goes through the API server, whose answer is the cause", async () => {
    const ns = await cluster.namespace();
    await cluster.apply({
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { namespace: ns, name: 'storage' },
      spec: { ports: [{ name: 'http', port: 80 }] },
    });
    await cluster.apply({ apiVersion: 'v1', kind: 'Endpoints', metadata: { namespace: ns, name: 'storage' } });
    const source = await cluster.apply(flux.source('ExternalArtifact', ns, 'app', {}));
    const url = `http://storage.${ns}.svc.cluster.local./externalartifact/${ns}/app/a.tgz`;
    await setStatus(source, [], { artifact: { ...artifact(packChart()).artifact, url } });
    const resource = await release(ns, flux.fromRegistry(source));
    await cluster.failed(
      resource,
      /through the API server's proxy: 503 no endpoints available for service "storage"/,
      'Transient',
    );
    await cluster.delete(resource);
  });
});
