import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseYamlDocuments } from '../../lib/yaml/yaml.ts';
import { metadataOf, startRepository } from '../support/chart-servers.ts';
import { type Obj, run, useCluster } from '../support/cluster.ts';
import { fluxPath } from '../support/flux-controllers.ts';
import { startRegistry } from '../support/registry-server.ts';
import { stopping } from '../support/sources.ts';

const cluster = useCluster();

test('the releases of flux2-kustomize-helm-example install, with only their sources changed', async (t) => {
  const [repository, registry] = [await stopping(t, startRepository()), await stopping(t, startRegistry())];
  for (const file of readdirSync(fluxPath('EXAMPLE_CHARTS'))) {
    const archive = readFileSync(join(fluxPath('EXAMPLE_CHARTS'), file));
    repository.add(archive);
    registry.push(metadataOf(archive).name, archive);
  }
  const onLoopback = ({ kind, spec }: Obj) => {
    if (kind === 'HelmRepository') spec.url = repository.url;
    if (kind === 'OCIRepository')
      Object.assign(spec, { url: `oci://${registry.host}/${spec.url.split('/').at(-1)}`, insecure: true });
  };

  for (const folder of ['infrastructure/controllers', 'apps/staging', 'apps/production']) {
    const { code, stdout, stderr } = await run('kustomize', ['build', join(fluxPath('EXAMPLE'), folder)]);
    assert.equal(code, 0, stderr);
    const objects: Obj[] = parseYamlDocuments(stdout);
    objects.forEach(onLoopback);
    for (const object of objects) await cluster.apply(object);
    const releases = objects.filter(({ kind }) => kind === 'HelmRelease');
    assert.ok(releases.length > 0);
    for (const release of releases) t.diagnostic(`${folder}: ${(await cluster.ready(release)).verdict.message}`);
  }
  const [route] = await cluster.list('gateway.networking.k8s.io/v1/HTTPRoute', 'podinfo');
  assert.deepEqual(route.spec.hostnames, ['podinfo.production']);
});
