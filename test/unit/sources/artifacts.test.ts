import assert from 'node:assert/strict';
import { test } from 'node:test';
import { artifactOf } from '../../../lib/dialects/flux/artifact.ts';
import { KubeClient } from '../../../lib/kube/client.ts';
import { proxyPathOf, waysTo } from '../../../lib/sources/artifact/download.ts';
import { Sources } from '../../../lib/sources/sources.ts';
import { parseSettings } from '../../../lib/settings/settings.ts';
import { sha256 } from '../../../lib/util/json.ts';
import { packChart, startServer } from '../../support/chart-servers.ts';
import type { Obj } from '../../support/cluster.ts';
import { fails, stopping } from '../../support/sources.ts';

const artifact = { url: 'http://storage.invalid/a.tgz', digest: 'sha256:0', revision: '1' };

test('an artifact is taken only from a current source, and only once an asked-for check has passed', () => {
  const source = (kind: string, verify: object | undefined, conditions: string[], status = {}): Obj => ({
    kind,
    metadata: { generation: 2 },
    spec: { verify },
    status: {
      artifact,
      observedGeneration: 2,
      conditions: conditions.map((text) => {
        const [type, status, generation = 2] = text.split(/[=@]/);
        return { type, status, observedGeneration: Number(generation), message: `about ${type}` };
      }),
      ...status,
    },
  });
  const passed = ['Ready=True', 'SourceVerified=True'];
  const [waiting, unchecked] = [/^waiting for source-controller/, /has not checked its signature/];
  const cases: [Obj, RegExp?][] = [
    [source('Bucket', undefined, ['Ready=True'])],
    [source('Bucket', undefined, ['Ready=False'])],
    [source('Bucket', undefined, ['Ready=False'], { artifact: undefined }), /about Ready/],
    [source('Bucket', undefined, ['Ready=False', 'Stalled=True']), /about Ready/],
    [source('Bucket', undefined, ['Ready=True'], { observedGeneration: 1 }), waiting],
    [source('ExternalArtifact', undefined, [], { observedGeneration: undefined })],
    [source('ExternalArtifact', undefined, ['SourceVerified=False']), /check failed/],
    [source('OCIRepository', {}, passed)],
    [source('OCIRepository', {}, ['Ready=True']), unchecked],
    [source('OCIRepository', {}, ['Ready=True', 'SourceVerified=True@1']), unchecked],
    [source('OCIRepository', {}, ['Ready=False', 'SourceVerified=False']), /check failed: about SourceVerified/],
    [source('OCIRepository', {}, ['Ready=False', 'SourceVerified=True']), /about Ready/],
    [source('HelmChart', {}, [...passed, 'ArtifactOutdated=True']), waiting],
    [
      source('GitRepository', { mode: 'head' }, ['Ready=True', 'SourceVerified=True@1'], {
        sourceVerificationMode: 'HEAD',
      }),
    ],
    [source('GitRepository', { mode: 'Tag' }, passed, { sourceVerificationMode: 'TagAndHEAD' })],
    [source('GitRepository', { mode: 'TagAndHEAD' }, passed, { sourceVerificationMode: 'HEAD' }), unchecked],
  ];
  for (const [object, lacking] of cases) {
    const found: Obj = artifactOf(object);
    if (lacking) assert.match(String(found.lacking), lacking, JSON.stringify(object));
    else assert.deepEqual(found, artifact, JSON.stringify(object));
  }
});

test("the API server's proxy is used only for a Service, and only for the source's own folder", () => {
  const path = (url: string) => proxyPathOf(new URL(url), 'bucket/apps/charts');
  const relayed = '/api/v1/namespaces/flux-system/services/http:source-controller:80/proxy/bucket/apps/charts/a.tar.gz';
  const service = 'http://source-controller.flux-system.svc.cluster.local.';
  assert.equal(path(`${service}/bucket/apps/charts/a.tar.gz`), relayed);
  assert.equal(path('http://source-controller.flux-system.svc/bucket/apps/charts/a.tar.gz?x=1'), relayed);
  for (const rest of [
    '/admin',
    '/bucket/other/charts/a.tar.gz',
    '/bucket/apps/charts/..%2f..%2fa',
    '/bucket/apps/charts/',
  ])
    assert.equal(path(service + rest), undefined, rest);
  assert.equal(path('http://a.b.svcx.example/bucket/apps/charts/a.tar.gz'), undefined);
  assert.deepEqual(
    [waysTo(false, true), waysTo(true, false), waysTo(true, true), waysTo(true, true, 'proxy')],
    [['direct'], ['proxy'], ['direct', 'proxy'], ['proxy', 'direct']],
  );
});

test('an artifact that comes through the proxy is checked against its digest', async (t) => {
  const archive = packChart();
  const server = await stopping(
    t,
    startServer((_, response) => response.end(archive)),
  );
  const reader = KubeClient.connect({ server: server.url, credentials: async () => ({}) });
  t.after(() => reader.close());
  const url = 'http://source-controller.flux-system.svc.cluster.local./helmchart/apps/app/app-0.1.0.tgz';
  const load = async (digest: string) => {
    const sources = new Sources({ settings: parseSettings({}), refuseLoopback: true });
    const origin = { type: 'artifact', folder: 'helmchart/apps/app', ref: { url, digest, revision: '0.1.0' } } as const;
    const [source, context] = [
      { field: 'chart', origin },
      { signal: t.signal, reader },
    ];
    return sources.load(source, await sources.resolve(source, context), context);
  };
  assert.deepEqual((await load(`sha256:${sha256(archive)}`)).archive, archive);
  assert.match(server.requests[0].path, /^\/api\/v1\/namespaces\/flux-system\/services\/.*\/app-0\.1\.0\.tgz$/);
  await fails(load(`sha256:${sha256('other')}`), 'Transient', /has the digest sha256:\w+, and its source says sha256:/);
  await fails(load('blake3:00'), 'Permanent', /cannot check a digest of the type "blake3"/);
});
