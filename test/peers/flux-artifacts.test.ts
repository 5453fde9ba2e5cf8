import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, type KeyObject, sign } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { chartYaml, type Files, packChart } from '../support/chart-servers.ts';
import { echoChart, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { freeAddresses, installFluxCrds, startFluxControllers } from '../support/flux-controllers.ts';
import * as flux from '../support/flux.ts';
import { startGitServer } from '../support/git-server.ts';
import { peerPath, startPeer } from '../support/peers.ts';
import { startRegistry } from '../support/registry-server.ts';
import { folderWith } from '../support/sources.ts';

const cluster = useCluster(false);
const [registry, git] = [await startRegistry(), await startGitServer()];
let controllers: Awaited<ReturnType<typeof startFluxControllers>>;
after(() => Promise.all([controllers?.stop(), registry.stop(), git.stop()]));

const often = { interval: '2s' };
const app = (version: string): Files => ({ ...echoChart, 'Chart.yaml': chartYaml('app', version) });
const inFolder = (files: Files) =>
  Object.fromEntries(Object.entries(files).map(([path, data]) => [`app/${path}`, data]));
const release = (ns: string, spec: object, labels: object = flux.optIn) => {
  const resource = flux.helmRelease(ns, 'app', spec);
  return cluster.apply({ ...resource, metadata: { ...resource.metadata, labels } });
};
const runs = (resource: Obj, version: RegExp) =>
  cluster.settled(
    resource,
    ({ verdict, state }) => verdict.status === 'True' && version.test(state.revisions[0].chartVersion),
  );

/** What `cosign sign --key` pushes. */
function cosign(name: string, digest: string, key: KeyObject) {
  const critical = {
    identity: { 'docker-reference': `${registry.host}/${name}` },
    image: { 'docker-manifest-digest': digest },
    type: 'cosign container image signature',
  };
  const payload = Buffer.from(JSON.stringify({ critical, optional: null }));
  const annotations = { 'dev.cosignproject.cosign/signature': sign('sha256', payload, key).toString('base64') };
  const layers = { 'application/vnd.dev.cosign.simplesigning.v1+json': payload };
  registry.pushLayers(name, `${digest.replace(':', '-')}.sig`, layers, {}, { annotations });
}

describe("the real source-controller's artifacts", { concurrency: 4 }, () => {
  before(async () => {
    await installFluxCrds(cluster.sandbox.kubeconfig);
    await cluster.init();
    await cluster.runHelmq();
    controllers = await startFluxControllers(cluster.sandbox.kubeconfig);
  });

  test('a release that Flux made from a Bucket is adopted, upgraded and handed back', async (t) => {
    const [ns, [endpoint], root] = [await cluster.namespace(), await freeAddresses(1), folderWith(t)];
    const upload = (version: string) => {
      for (const [path, data] of Object.entries(inFolder(app(version)))) {
        mkdirSync(dirname(join(root, 'charts', path)), { recursive: true });
        writeFileSync(join(root, 'charts', path), data);
      }
    };
    upload('1.0.0');
    const flags = [`--addr=${endpoint}`, '--auth-key=dummy,dummy-secret', '--dir-cache-time=0s'];
    const s3 = await startPeer(peerPath('RCLONE'), ['serve', 's3', root, ...flags], {}, 'Starting s3 server');
    t.after(() => s3.stop());
    await cluster.apply(secret(ns, 's3', { accesskey: 'dummy', secretkey: 'dummy-secret' }));
    const spec = { bucketName: 'charts', endpoint, insecure: true, region: 'us-east-1', secretRef: { name: 's3' } };
    const bucket = await cluster.apply(flux.source('Bucket', ns, 'charts', { ...spec, ...often }));
    const chart = flux.fromRepository(bucket, './app', { reconcileStrategy: 'Revision' });

    const other = await cluster.namespace();
    await runs(await release(other, chart), /^1\.0\.0\+[0-9a-f]{12}$/);

    const resource = await release(ns, chart, {});
    await eventually(async () => (await cluster.condition(resource))?.status === 'True');
    await release(ns, chart);
    await cluster.ready(resource, 1);
    upload('1.1.0');
    await runs(resource, /^1\.1\.0\+/);
    await release(ns, chart, {});
    const token = await flux.requestReconcile(cluster, resource);
    await eventually(async () => (await cluster.get(resource)).status.lastHandledReconcileAt === token);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);
    await cluster.patch(bucket, { spec: { suspend: true } });
  });

  for (const kind of ['OCIRepository', 'HelmRepository']) {
    test(`a chart in a ${kind} is installed only once it has the right signature`, async () => {
      const ns = await cluster.namespace();
      const [trusted, stranger] = [1, 2].map(() => generateKeyPairSync('ec', { namedCurve: 'P-256' }));
      await cluster.apply(
        secret(ns, 'keys', { 'cosign.pub': String(trusted.publicKey.export({ type: 'spki', format: 'pem' })) }),
      );
      const verify = { provider: 'cosign', secretRef: { name: 'keys' } };
      const [name, url] = [`${ns}/app`, `oci://${registry.host}/${ns}`];
      const digest = registry.push(name, packChart(app('1.0.0')));
      cosign(name, digest, stranger.privateKey);
      const source = await cluster.apply(
        kind === 'OCIRepository'
          ? flux.ociRepository(ns, 'app', `${url}/app`, { ref: { semver: '1.x' }, verify, ...often })
          : flux.helmRepository(ns, 'charts', url, { type: 'oci', insecure: true }),
      );
      const template = flux.fromRepository(source, 'app', { version: '1.x', verify, ...often });
      const resource = await release(ns, kind === 'OCIRepository' ? flux.fromRegistry(source) : template);
      await cluster.failed(resource, /its signature check failed: .*no matching signatures/, 'Blocked');
      assert.deepEqual(await cluster.history(ns, 'app'), []);

      cosign(name, digest, trusted.privateKey);
      await runs(resource, /^1\.0\.0/);
      registry.push(name, packChart(app('1.1.0')));
      await cluster.failed(resource, /its signature check failed/, 'Blocked');
      assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
      assert.equal((await cluster.condition(resource)).status, 'True');
    });
  }

  test('a check that is added to a GitRepository holds the release until a commit is signed', async (t) => {
    const [ns, key] = [await cluster.namespace(), join(folderWith(t), 'key')];
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
    await cluster.apply(secret(ns, 'keys', { 'author.sshpub': readFileSync(`${key}.pub`, 'utf8') }));
    const repository = git.repository(ns);
    repository.commit(inFolder(app('1.0.0')));
    const source = await cluster.apply(
      flux.gitRepository(ns, 'charts', repository.url, { ref: { branch: 'master' }, ...often }),
    );
    await eventually(async () => (await cluster.get(source)).status?.artifact !== undefined);
    await cluster.patch(source, { spec: { verify: { mode: 'HEAD', secretRef: { name: 'keys' } } } });
    const resource = await release(ns, flux.fromGit(source, 'app'));
    await cluster.failed(resource, /its signature check failed/, 'Blocked');
    assert.deepEqual(await cluster.history(ns, 'app'), []);

    for (const setting of [
      ['gpg.format', 'ssh'],
      ['user.signingkey', key],
      ['commit.gpgsign', 'true'],
    ])
      repository.git('config', ...setting);
    repository.commit(inFolder({ ...app('1.0.0'), 'values.yaml': 'signed: true' }));
    await runs(resource, /^1\.0\.0$/);
    assert.deepEqual(await flux.echoed(cluster, ns), { signed: true });

    await cluster.patch(source, { spec: { interval: '3s' } });
    await cluster.patch(resource, { spec: { values: { edited: true } } });
    await cluster.ready(resource, 2);
  });
});
