import assert from 'node:assert/strict';
import { join, relative } from 'node:path';
import { test } from 'node:test';
import { loadDialects } from '../../lib/dialects/dialects.ts';
import { parseResources } from '../../lib/inspect/files/documents.ts';
import { readResources } from '../../lib/inspect/files/read.ts';
import { scanFiles } from '../../lib/inspect/scan/files.ts';
import { parseSettings } from '../../lib/settings/settings.ts';
import { echoChart, helmChart } from '../support/charts.ts';
import { helmqBin, type Obj, run } from '../support/cluster.ts';
import {
  fromRegistry,
  fromRepository,
  gitRepository,
  helmRelease,
  helmRepository,
  ociRepository,
  optIn,
  source,
} from '../support/flux.ts';
import { operand, scratchFolder, writeFiles, writeWatches } from '../support/operators.ts';
import { yaml } from '../support/repositories.ts';

const root = scratchFolder();
const nowhere = undefined as never;
const charts = helmRepository('flux-system', 'charts', 'https://charts.example.com');
const release = (name: string, spec: object = {}) =>
  helmRelease('apps', name, { ...fromRepository(charts, 'app'), ...spec });
let count = 0;

async function scanWith(options: object) {
  const settings = parseSettings(options);
  return { settings, dialects: await loadDialects(settings) };
}

/** Resolves with one line for each release: its file, name, support, refused fields and the codes of its notes. */
async function scan(files: Record<string, object[]>, options = {}) {
  const texts = Object.entries(files).map(([path, objects]) => [path, yaml(...objects)]);
  const folder = writeFiles(join(root, String(++count)), Object.fromEntries(texts));
  const { releases } = await scanFiles(await readResources([folder]), await scanWith(options));
  return releases.map(({ file, name, support, refusals, notes }) =>
    [
      relative(folder, file!),
      name,
      support,
      ...refusals.map(({ field }) => field),
      ...notes.map(({ code }) => code),
    ].join(' '),
  );
}

test('a release is unsupported by each field at fault, its own or that of a source in another file', async () => {
  const signed = ociRepository('apps', 'signed', 'oci://registry.example.com/app', { verify: { provider: 'cosign' } });
  const releases = [
    release('plain'),
    release('remote', { kubeConfig: { secretRef: { name: 'a' } }, intervall: '1h' }),
    helmRelease('apps', 'signed', fromRegistry(signed)),
    helmChart('apps', 'old', undefined, { chart: 'stable/app', helmVersion: 'v2' }),
  ];
  assert.deepEqual(await scan({ 'a.yaml': releases, 'sources.yaml': [charts, signed] }), [
    'a.yaml plain supported',
    'a.yaml remote unsupported spec.kubeConfig spec.intervall',
    'a.yaml signed supported needs-source-controller',
    'a.yaml old unsupported spec.helmVersion',
  ]);
  assert.deepEqual(await scan({ 'a.yaml': [release('plain'), charts] }, { noCrossNamespaceRefs: true }), [
    'a.yaml plain unsupported spec.chart.spec.sourceRef.namespace',
  ]);
});

test('a missing source leaves it unknown, and a missing or encrypted Secret does not', async () => {
  const sops = { sops: { mac: 'ENC[x]' } };
  const from = (name: string) => ({ valuesFrom: [{ kind: 'Secret', name }] });
  const documents = [
    helmRelease('apps', 'lost', fromRepository(helmRepository('apps', 'gone', ''), 'app')),
    release('sealed', from('sealed')),
    release('sops', from('sops')),
    { ...release('whole'), ...sops },
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'sops' }, stringData: { 'values.yaml': 'ENC[x]' }, ...sops },
    helmChart('kube-system', 'cni', undefined, { chart: 'https://%{KUBERNETES_API}%/cni.tgz', bootstrap: true }),
  ];
  assert.deepEqual(await scan({ 'a.yaml': [...documents, charts] }), [
    'a.yaml lost unknown missing-input',
    'a.yaml sealed supported missing-input',
    'a.yaml sops supported missing-input',
    'a.yaml whole unknown encrypted',
    'a.yaml cni supported remark remark',
  ]);
});

test('a fragment is known by what it lacks, or by the kustomization that lists it', async () => {
  const patches = [{ path: 'whole.yaml' }, { path: 'source.yaml' }, { patch: 'inline' }];
  const files = {
    'base/app.yaml': [release('app')],
    'base/source.yaml': [charts],
    'prod/kustomization.yaml': [{ apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization', patches }],
    'prod/other.yaml': [release('other')],
    'prod/source.yaml': [{ ...charts, spec: { interval: '1m' } }],
    'prod/version.yaml': [helmRelease('apps', 'app', { chart: { spec: { version: '2.0.0' } } })],
    'prod/whole.yaml': [release('app')],
  };
  assert.deepEqual(await scan(files), [
    'base/app.yaml app supported',
    'prod/other.yaml other supported',
    'prod/version.yaml app fragment fragment',
    'prod/whole.yaml app fragment fragment',
  ]);
});

test('without namespaces, a release takes the source that is nearest in the tree', async () => {
  const source = (spec: object) => ociRepository(nowhere, 'app', 'oci://registry.example.com/app', spec);
  const app = helmRelease(nowhere, 'app', fromRegistry(source({})));
  const files = {
    'a/release.yaml': [app],
    'a/source.yaml': [source({ provider: 'gcp' })],
    'b/release.yaml': [app],
    'b/source.yaml': [{ ...source({}), metadata: { name: 'app', namespace: 'web' } }],
  };
  assert.deepEqual(await scan(files), [
    'a/release.yaml app supported needs-source-controller no-namespace',
    'b/release.yaml app supported no-namespace',
  ]);
});

test('a variable is named, and is never itself the reason for a refusal', async () => {
  const source = helmRepository('${NS}', '${APP}', 'https://${HOST}');
  const documents = [
    helmRelease('${NS}', '${APP}', { ...fromRepository(source, 'app'), timeout: '${WAIT:=5m}' }),
    release('typed', { interval: '${EVERY}', suspend: '${PAUSED}' }),
    release('remote', { interval: '${EVERY}', kubeConfig: { secretRef: { name: '${CLUSTER}' } } }),
    release('escaped', { values: { script: 'echo $${HOME}' } }),
  ];
  assert.deepEqual(await scan({ 'a.yaml': [...documents, source, charts] }), [
    'a.yaml ${APP} supported variables',
    'a.yaml typed unknown variables',
    'a.yaml remote unsupported spec.kubeConfig variables',
    'a.yaml escaped supported',
  ]);
});

test('a kind in the wrong case is named, and not passed over', async () => {
  const resources = parseResources(yaml({ ...release('app'), kind: 'helmrelease' }), 'a.yaml');
  const { skipped } = await scanFiles(resources, await scanWith({}));
  assert.deepEqual(skipped, [
    { file: 'a.yaml', line: 1, reason: 'invalid', message: 'write helmrelease as HelmRelease' },
  ]);
});

test('the command reads standard input, needs no cluster, and prints a table or JSON', async () => {
  const moved: Obj = release('moved', { kubeConfig: {} });
  moved.metadata.labels = optIn;
  const input = `${yaml(charts, release('app'), moved)}---\nbroken: [\n`;
  const helmq = (...args: string[]) => run(process.execPath, [helmqBin, 'scan', '-', ...args], {}, input);
  const [table, json] = await Promise.all([helmq(), helmq('-o', 'json')]);
  assert.equal(table.code, 0, table.stderr);
  assert.match(table.stdout, /^apps +app +HelmRelease +supported +flux +standard input:10 +-$/m);
  assert.match(
    table.stderr,
    /^skipped standard input:\d+: not YAML: .*\n2 releases: 1 supported, 1 unsupported, 0 unknown\n$/,
  );

  const { releases, skipped, warnings, ...rest } = JSON.parse(json.stdout);
  assert.deepEqual(rest, { formatVersion: 1, summary: { supported: 1, unsupported: 1, unknown: 0, fragment: 0 } });
  assert.deepEqual(warnings, []);
  assert.deepEqual(Object.keys(skipped[0]), ['file', 'line', 'reason', 'message']);
  assert.deepEqual(releases[1], {
    ...{ apiVersion: moved.apiVersion, kind: 'HelmRelease', namespace: 'apps', name: 'moved', file: '-', line: 25 },
    support: 'unsupported',
    refusals: [{ field: 'spec.kubeConfig', message: 'helmq does not support releases in another cluster' }],
    notes: [],
    manager: 'helmq',
    takeover: null,
  });
});

test("a release that needs source-controller, acts as Flux's account or installs Flux is named", async () => {
  const bucket = source('Bucket', 'apps', 'charts', {});
  const instance = ociRepository('apps', 'flux', 'oci://registry.example.com/charts/flux-instance', {});
  const ssh = gitRepository('apps', 'ssh', 'ssh://git@git.example.com/charts', { secretRef: { name: 'absent' } });
  const documents = [
    helmRelease('apps', 'bucket', fromRepository(bucket, 'app')),
    helmRelease('apps', 'ssh', fromRepository(ssh, 'app')),
    release('account', { serviceAccountName: 'helm-controller' }),
    helmRelease('apps', 'instance', fromRegistry(instance)),
    helmRelease('apps', 'flux', fromRepository(charts, 'flux2')),
  ];
  assert.deepEqual(await scan({ 'a.yaml': [...documents, bucket, instance, ssh, charts] }), [
    'a.yaml bucket supported needs-source-controller',
    'a.yaml ssh supported missing-input needs-source-controller',
    'a.yaml account supported flux-service-account',
    'a.yaml instance supported flux-itself',
    'a.yaml flux supported flux-itself',
  ]);
});

test('the values of a k3s chart hold no variables', async () => {
  const spec = { valuesContent: 'source: ${DS_PROMETHEUS}', set: { shell: '${HOME}' } };
  const config = {
    apiVersion: 'helm.cattle.io/v1',
    kind: 'HelmChartConfig',
    metadata: { name: 'a' },
    spec: { valuesContent: spec.valuesContent },
  };
  const documents = [
    helmChart('apps', 'a', {}, spec),
    config,
    helmChart('apps', 'b', {}, { ...spec, targetNamespace: '${NS}' }),
  ];
  assert.deepEqual(await scan({ 'a.yaml': documents }), ['a.yaml a supported', 'a.yaml b supported variables']);
});

async function warnings(objects: object[], options = {}, sendsEvents = false) {
  const report = await scanFiles(parseResources(yaml(...objects), 'a.yaml'), {
    ...(await scanWith(options)),
    sendsEvents,
  });
  return report.warnings.map(({ code, message, flags }) => [code, ...(flags.length > 0 ? flags : [message])].join(' '));
}

test('Alerts and metric rules that would go quiet are named, and no others', async () => {
  const alert = (kind: string, spec = {}) => ({
    ...{ apiVersion: 'notification.toolkit.fluxcd.io/v1beta3', kind: 'Alert', metadata: { name: kind } },
    spec: { eventSources: [{ kind, name: '*' }], ...spec },
  });
  const alerts = [alert('HelmRelease'), alert('Kustomization'), alert('HelmRelease', { suspend: true })];
  assert.match(String(await warnings(alerts)), /^alert [^,]* unless helmq has --events-addr$/);
  assert.deepEqual(await warnings(alerts, {}, true), []);

  const expressions = {
    All: 'max(gotk_reconcile_condition{status="False",type="Ready"}) == 1',
    Slow: 'rate(gotk_reconcile_duration_seconds_sum{kind=~"Kustomization|HelmRelease"}[5m]) > 9',
    Errors: 'rate(controller_runtime_reconcile_errors_total{controller="helmrelease"}[5m]) > 0',
    Down: 'absent(up{pod=~"helm-controller-.*"})',
    Job: 'kube_job_status_failed{job_name=~"helm-install-.*"} > 0',
    others: 'gotk_reconcile_condition{kind="Kustomization"} + gotk_suspend_status{kind!="HelmRelease"}',
    status: 'gotk_resource_info{customresource_kind="HelmRelease",ready="False"}',
  };
  const groups = [{ rules: Object.entries(expressions).map(([name, expr]) => ({ alert: name, expr })) }];
  const found = await warnings([release('monitoring', { values: { rules: { groups } } })]);
  assert.deepEqual(found.map((text) => /^metric-rule the rule (\w+)/.exec(text)?.[1]).sort(), [
    'All',
    'Down',
    'Errors',
    'Job',
    'Slow',
  ]);
});

test("helm-controller's gates and tenant flags become helmq's, wherever they are set", async () => {
  const gates = '--feature-gates=UseHelm3Defaults=true,DefaultToRetryOnFailure=false,OOMWatch=true';
  const deployment = (name: string, labels = {}) => ({
    ...{ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, labels } },
    spec: { template: { spec: { containers: [{ args: [gates, '--no-cross-namespace-refs=true'] }] } } },
  });
  const patches = (name: string, value: string) => [
    {
      target: { kind: 'Deployment', name },
      patch: `- {op: add, value: '${value}'}\n# --feature-gates=AllowDNSLookups=true`,
    },
  ];
  const kustomization = (name: string, value: string) => ({
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    patches: patches(name, value),
  });
  const instance = {
    cluster: { multitenant: true },
    distribution: {},
    kustomize: { patches: patches('helm-controller', gates) },
  };
  const cases: [object, RegExp, object?][] = [
    [deployment('helm-controller'), /^controller-flags --use-helm3-defaults --no-cross-namespace-refs$/],
    [deployment('helm-controller'), /^$/, { useHelm3Defaults: true, noCrossNamespaceRefs: true }],
    [deployment('source-controller'), /^$/],
    [
      deployment('helm-controller', { 'app.kubernetes.io/part-of': 'flux' }),
      /,flux-itself Flux manages helm-controller itself/,
    ],
    [
      kustomization('(kustomize|helm)-controller', '--default-service-account=tenant'),
      /^controller-flags --default-service-account=tenant$/,
    ],
    [kustomization('source-controller', gates), /^$/],
    [
      kustomization('helm-controller', '--feature-gates=AllowDNSLookups=true'),
      /^controller-flags helmq has no flag for .* getHostByName/,
    ],
    [
      release('flux', { values: { instance } }),
      /^controller-flags --use-helm3-defaults --default-service-account=default --no-cross-namespace-refs$/,
    ],
    [
      release('flux', { values: { helmController: { container: { additionalArgs: [gates] } } } }),
      /^controller-flags --use-helm3-defaults$/,
    ],
  ];
  for (const [object, expected, options] of cases) assert.match(String(await warnings([object], options)), expected);
});

test("an operator's chart that cannot be loaded or rendered is named", async () => {
  const watches = writeWatches(join(root, 'operator'), {
    Good: { chart: echoChart },
    Refused: { chart: { 'values.schema.json': '{"$ref": "file:///etc/kinds.json"}' } },
    Broken: { chart: { 'templates/a.yaml': '{{ fail "no way" }}' } },
  });
  const operands = ['Good', 'Refused', 'Broken'].map((kind) => operand(kind, 'apps', kind.toLowerCase(), {}));
  assert.deepEqual(await scan({ 'a.yaml': operands }, { watches }), [
    'a.yaml good supported',
    'a.yaml refused unsupported chart',
    'a.yaml broken unknown render',
  ]);
  assert.match(
    String(await warnings([], { watches })),
    /^chart the chart of Refused cannot be used: .*kinds.json" is refused/,
  );
});

test('--strict passes only if there are releases, and each was judged and is supported', async () => {
  const strict = (input: string) => run(process.execPath, [helmqBin, 'scan', '-', '--strict'], {}, input);
  const cases: [string, RegExp?][] = [
    [yaml(charts, release('app'))],
    [yaml(release('app')), /^error: releases that could not be judged: 1$/m],
    [yaml(charts, release('app', { kubeConfig: {} })), /^error: releases that are not supported: 1$/m],
    [`${yaml(charts, release('app'))}---\nbroken: [`, /^error: files that may hide a release: 1$/m],
    ['', /^error: no release was found$/m],
  ];
  for (const [input, error] of cases) {
    const { code, stderr } = await strict(input);
    assert.equal(code, error ? 1 : 0, stderr);
    if (error) assert.match(stderr, error);
  }
});
