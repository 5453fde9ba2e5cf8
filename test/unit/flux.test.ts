import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fluxDialect } from '../../lib/dialects/flux/dialect.ts';
import { inputsFrom } from '../../lib/inspect/files/inputs.ts';
import { contentDigest, inputsDigest } from '../../lib/release/digests.ts';
import { emptyState } from '../../lib/release/state.ts';
import { type Options, parseSettings } from '../../lib/settings/settings.ts';
import { mergeLayers } from '../../lib/values/merge.ts';
import { secret } from '../support/charts.ts';
import type { Obj } from '../support/cluster.ts';
import * as flux from '../support/flux.ts';

const repository = (spec = {}) => flux.helmRepository('apps', 'charts', 'https://charts.invalid', spec);
const registry = (spec = {}) => flux.ociRepository('apps', 'charts', 'oci://registry.invalid/app', spec);
const git = (spec = {}) => flux.gitRepository('apps', 'charts', 'https://git.invalid/charts', spec);
const chartIn = (source: Obj, spec = {}) =>
  source.kind === 'OCIRepository' ? flux.fromRegistry(source) : flux.fromRepository(source, 'app', spec);
const dialect = (options: Options = {}) => fluxDialect(parseSettings(options));

function read(
  spec: object,
  [source = repository(), ...others]: Obj[] = [],
  options: Options = {},
  status?: object,
): Promise<Obj> {
  const inputs = inputsFrom([source, ...others].map((object) => ({ object, file: 'test.yaml', line: 1 })) as Obj);
  const resource = { ...flux.helmRelease('apps', 'app', { ...chartIn(source), ...spec }), status };
  // helmq installs the CRDs only where Flux is not installed.
  const ownsCrd = async () => !source.metadata.finalizers;
  return dialect(options).readSpec(resource, { ...inputs, files: undefined, ownsCrd });
}

test('what helmq does not honour is refused by its path', async () => {
  const bucket = { kind: 'Bucket', metadata: { name: 'charts' } };
  const [check, oci] = [{ apiVersion: 'a.b/v1', current: 'true' }, { url: 'oci://registry.invalid' }];
  const cases: [string, object, Obj?][] = [
    ['spec.kubeConfig: helmq does not support', { kubeConfig: { secretRef: { name: 'a' } } }],
    ['spec.healthCheckExprs[0].failed: not a valid CEL', { healthCheckExprs: [{ ...check, failed: 'status.(' }] }],
    ['spec.healthCheckExprs[0].current: not a valid CEL', { healthCheckExprs: [{ ...check, current: 'nope(1)' }] }],
    ['spec.healthCheckExprs[1]: an earlier entry', { healthCheckExprs: [check, { ...check, apiVersion: 'a.b/v2' }] }],
    ['spec.dependsOn[0].readyExpr: not a valid CEL', { dependsOn: [{ name: 'a', readyExpr: 'other.ready' }] }],
    ['spec.dependsOn[0].readyExpr: not a valid CEL', { dependsOn: [{ name: 'a', readyExpr: '1 + 1' }] }],
    ['spec.chart.spec.verify: helmq does not support', chartIn(repository(), { verify: {} }), repository(oci)],
    ['spec.chart.spec.verify: source-controller checks', chartIn(repository(), { verify: {} })],
    ['spec.chart.spec.verify: source-controller checks', chartIn(git(), { verify: {} }), git()],
    ['spec.chart.spec.sourceRef.kind: helmq does not support Bucket', chartIn(bucket)],
    ['spec.chartRef.kind: helmq does not support', { chart: null, chartRef: { kind: 'ExternalArtifact', name: 'a' } }],
    ['spec.chart.spec.version: must be a string', chartIn(repository(), { version: 1.1 })],
    ['spec.install.remediation.retry: helmq knows no such field', { install: { remediation: { retry: 1 } } }],
    ['spec.timeout: must be a duration', { timeout: '5 minutes' }],
    ['spec has both', flux.fromRegistry(registry())],
    ['spec has neither', { chart: null }],
    ['OCIRepository spec.verify: helmq does not support', {}, registry({ verify: { provider: 'cosign' } })],
    ['OCIRepository spec.provider: helmq does not support gcp', {}, registry({ provider: 'gcp' })],
    [
      'OCIRepository spec.serviceAccountName: helmq does not',
      {},
      registry({ provider: 'aws', serviceAccountName: 'a' }),
    ],
    ['HelmRepository spec.provider: helmq does not support azure', {}, repository({ ...oci, provider: 'azure' })],
    ['GitRepository spec.url: helmq does not support SSH', {}, git({ url: 'ssh://git@git.invalid/charts' })],
    ['GitRepository spec.verify: helmq does not support', {}, git({ verify: { mode: 'HEAD' } })],
    ['GitRepository spec.include: helmq does not support', {}, git({ include: [{}] })],
  ];
  for (const [start, spec, source] of cases) {
    const { kind, message } = await read(spec, [source]).catch((error) => error);
    assert.deepEqual([kind, message?.slice(0, start.length)], ['Permanent', start]);
  }
});

test('blank fields are unset, and those with no effect get a note', async () => {
  const blank = { targetNamespace: '', install: { remediation: null }, test: null, healthCheckExprs: [] };
  assert.deepEqual(await read(blank), await read({}));
  const { notes } = await read({ waitStrategy: { name: 'legacy' }, rollback: { recreate: true } }, [
    git({ ignore: '/*' }),
  ]);
  assert.deepEqual(notes, ['these have no effect in helmq: spec.rollback.recreate, GitRepository spec.ignore']);
});

test('a HelmRelease has the digests that the first format stored for it', async () => {
  const legacy = { waitStrategy: { name: 'legacy' } };
  const cases: [object, Obj, Options, string][] = [
    [{}, repository(), {}, '70aa2faa6cc590930cacf9ab5b3fc3b4 742151f7e7d7c92848e49bbe63eaffd8'],
    [legacy, repository(), {}, '37bf586eae02c67da3720a38b79debbc 742151f7e7d7c92848e49bbe63eaffd8'],
    [
      { ...legacy, rollback: { recreate: true } },
      git({ ignore: '/*' }),
      {},
      'a2e2d520c808d837a58cc789772fb354 742151f7e7d7c92848e49bbe63eaffd8',
    ],
    [{}, repository(), { useHelm3Defaults: true }, 'c3b42a909f22c2fb05bbe8ac05feff1c c5a32161c5da514bd514c0d00b6b6d1a'],
    [
      { upgrade: { crds: 'CreateReplace' }, commonMetadata: { labels: { a: 'b' } } },
      repository(),
      {},
      'a6c409ea7c0701a2d5e6a925783d3620 e0b9a216ab4a4148a160b22ebfc85ac9',
    ],
  ];
  const identity = { uid: 'uid', generation: 1 };
  for (const [fields, source, options, stored] of cases) {
    const spec = await read(fields, [source], options);
    assert.equal(`${inputsDigest(identity, spec)} ${contentDigest(identity, spec, 'chart')}`, stored);
  }
});

test('every action waits the legacy way if the resource says so, or else under UseHelm3Defaults', async () => {
  const cases: [string | undefined, boolean, boolean][] = [
    [undefined, false, false],
    [undefined, true, true],
    ['legacy', false, true],
    ['poller', true, false],
  ];
  for (const [name, useHelm3Defaults, expected] of cases) {
    const { install, upgrade, rollback } = await read({ waitStrategy: { name } }, [], { useHelm3Defaults });
    assert.deepEqual([install.legacyWait, upgrade.legacyWait, rollback.legacyWait], [expected, expected, expected]);
  }
});

test('an upgrade creates missing CRDs by default, unless the install skips them', async () => {
  const specs = [{}, { install: { crds: 'Skip' } }, { install: { skipCRDs: true }, upgrade: { crds: 'Create' } }];
  const policies = await Promise.all(specs.map(async (spec) => (await read(spec)).upgrade.crds));
  assert.deepEqual(policies, ['create', 'skip', 'create']);
});

test('a targetPath beats inline values only where it does in Flux', async () => {
  const text = (value: string, targetPath: string, more = {}) => [value, { targetPath, ...more }] as const;
  const file = (value: string) => [value, {}] as const;
  const cases: [object, (readonly [string, object])[], object][] = [
    [{ a: { b: 'inline' } }, [text('path', 'a.b')], { a: { b: 'path' } }],
    [{ a: 'inline' }, [text('path', 'a')], { a: 'inline' }],
    [{ a: { b: 'inline' } }, [file('a: { c: 1 }'), text('path', 'a.b')], { a: { b: 'inline', c: 1 } }],
    [{ a: [{ b: 'inline' }] }, [text('path', 'a[0].b')], { a: [{ b: 'path' }] }],
    [{}, [text('path', 'a'), file('a: later')], { a: 'later' }],
    [{}, [text('path', 'a.b'), file('a: later')], { a: 'later' }],
    [{}, [text('{x,y}', 'a'), text('"007"', 'b'), text('7', 'c\\.d')], { a: ['x', 'y'], b: '007', 'c.d': 7 }],
    [{}, [text('x,y={z}', 'a', { literal: true })], { a: 'x,y={z}' }],
    [{}, [file('---\na: 1\n---\nb: 2')], { a: 1 }],
    [{}, [file('\ufeffa: 1\r\n# a comment\r\nb: 2\r\n')], { a: 1, b: 2 }],
  ];
  for (const [values, entries, expected] of cases) {
    const valuesFrom = entries.map(([, entry], key) => ({
      kind: 'Secret',
      name: 'values',
      valuesKey: `${key}`,
      ...entry,
    }));
    const keys = Object.fromEntries(entries.map(([value], key) => [key, value]));
    const spec = await read({ values, valuesFrom }, [repository(), secret('apps', 'values', keys)]);
    assert.deepEqual(mergeLayers(spec.values), expected);
  }
});

test('a value too long for an argument goes to Helm in a file, still as a secret', async () => {
  const valuesFrom = [{ kind: 'Secret', name: 'values', valuesKey: 'a', targetPath: 'a' }];
  const a = 'x'.repeat(200_000);
  const { values } = await read({ valuesFrom }, [repository(), secret('apps', 'values', { a })]);
  assert.deepEqual(values, [{ type: 'data', origin: 'values and valuesFrom', data: { a }, secret: true }]);
});

test("Flux's flags change the defaults, and a resource's own choice still wins", async () => {
  const helm3 = { useHelm3Defaults: true };
  const { install, upgrade, postRender } = await read({}, [], helm3);
  assert.deepEqual([install.method, upgrade.method, postRender.hooks], ['client', 'auto', 'skip']);
  assert.equal((await read({ install: { serverSideApply: true } }, [], helm3)).install.method, 'server');

  const retrying = await read({ install: { strategy: { name: 'RemediateOnFailure' } } }, [], {
    defaultToRetryOnFailure: true,
  });
  const { retries, remedy, retryDelayMs } = retrying.upgrade.onFailure;
  assert.deepEqual([retries, remedy, retryDelayMs, retrying.install.onFailure.retries], [-1, 'none', 300_000, 0]);

  assert.deepEqual((await read({}, [registry()])).chart.versionSuffix, { revision: true });
  assert.equal((await read({}, [registry()], { disableChartDigestTracking: true })).chart.versionSuffix, undefined);
});

test("the tenant flags keep a release to its account, its namespace and away from helmq's AWS identity", async () => {
  const [account, fence] = [{ defaultServiceAccount: 'tenant' }, { noCrossNamespaceRefs: true }];
  assert.deepEqual((await read({}, [], account)).actor.serviceAccount, { namespace: 'apps', name: 'tenant' });
  assert.equal((await read({ serviceAccountName: 'own' }, [], account)).actor.serviceAccount.name, 'own');
  for (const source of [repository(), registry()]) {
    source.metadata.namespace = 'shared';
    await assert.rejects(read({}, [source], fence), {
      step: 'access',
      message: /\.namespace: --no-cross-namespace-refs/,
    });
  }
  for (const source of [
    registry({ provider: 'aws' }),
    repository({ url: 'oci://registry.invalid', provider: 'aws' }),
  ]) {
    assert.equal((await read({}, [source])).chart.origin.access.awsLogin, true);
    for (const flags of [account, fence]) {
      await assert.rejects(read({}, [source], flags), { step: 'access', message: /spec\.provider: .* AWS identity/ });
    }
  }
});

test("a source's proxy, timeout and submodules reach the fetch", async () => {
  const proxy = secret('apps', 'proxy', { address: 'http://proxy.invalid:3128', username: 'me', password: '100%' });
  const { origin } = (
    await read({}, [git({ proxySecretRef: { name: 'proxy' }, timeout: '5s', recurseSubmodules: true }), proxy])
  ).chart;
  assert.deepEqual(
    [origin.access.proxyUrl, origin.access.timeoutMs, origin.submodules],
    ['http://me:100%25@proxy.invalid:3128/', 5000, true],
  );
});

test("a Git chart's dependencies get the logins of the namespace's repositories, past a broken one", async () => {
  const broken = flux.helmRepository('apps', 'broken', 'https://other.invalid', { secretRef: { name: 'absent' } });
  const login = secret('apps', 'login', { username: 'me', password: 'hunter22' });
  const { chart } = await read({}, [git(), broken, repository({ secretRef: { name: 'login' } }), login]);
  assert.deepEqual(
    chart.dependencyAccess.map(({ url, access }: Obj) => [url, access.username]),
    [['https://charts.invalid', 'me']],
  );
});

test('a revision is pinned only while a source-controller stands behind it', async () => {
  const commit = 'a'.repeat(40);
  const refOf = async (metadata: object) => {
    const source = git({ ref: { branch: 'main' } });
    Object.assign(source.metadata, { generation: 1, finalizers: ['finalizers.fluxcd.io'], ...metadata });
    source.status = { observedGeneration: 1, artifact: { revision: `main@sha1:${commit}` } };
    return (await read({}, [source])).chart.origin.ref.commit;
  };
  assert.deepEqual(
    [await refOf({}), await refOf({ generation: 2 }), await refOf({ finalizers: [] })],
    [commit, undefined, undefined],
  );
});

test('a chart with valuesFiles keeps the number that Flux gave it', async () => {
  for (const [lastAttemptedRevision, counter] of [
    ['1.0.0+7', '7'],
    ['1.0.0+0123456789ab.3', '3'],
    ['1.0.0+012345678901', '1'],
  ]) {
    const { chart } = await read(chartIn(repository(), { valuesFiles: ['a.yaml'] }), [], {}, { lastAttemptedRevision });
    assert.equal(chart.versionSuffix.counter, counter);
  }
});

test('what Flux wrote stands until helmq has a revision, and its answered tokens do not act again', () => {
  const history = [{ name: 'app', namespace: 'apps', version: 4, chartVersion: '1.0.0', digest: 'sha256:0' }];
  const status = { history, storageNamespace: 'apps', lastHandledReconcileAt: 'once', lastHandledForceAt: 'once' };
  const resource = { ...flux.helmRelease('apps', 'app', {}), status };
  resource.metadata.annotations = { 'reconcile.fluxcd.io/requestedAt': 'once', 'reconcile.fluxcd.io/forceAt': 'once' };
  const written = dialect().status(resource, emptyState(), 0);
  assert.deepEqual([written.history, written.storageNamespace], [history, 'apps']);
  assert.deepEqual(dialect().requests(resource), {});
  const conditions = [{ type: 'Ready', status: 'True' }];
  const suspended = { ...emptyState(), hold: 'suspended' } as const;
  assert.deepEqual(
    dialect().status({ ...resource, status: { history, conditions } }, suspended, 0).conditions,
    conditions,
  );

  assert.equal(dialect().mayAdopt!(resource, 4), true);
  resource.spec.commonMetadata = { labels: { added: 'since' } };
  assert.equal(dialect().mayAdopt!(resource, 4), false);
});

test('a resource opts in where the CRD is another controller’s, and may opt out where it is not', () => {
  const claims = (managed: string | undefined, ownsCrd: boolean) =>
    dialect().manages({ name: 'app', labels: managed ? { 'helmq.dev/managed': managed } : {} }, ownsCrd);
  assert.deepEqual(
    [claims(undefined, false), claims('true', false), claims(undefined, true), claims('false', true)],
    [false, true, true, false],
  );
});
