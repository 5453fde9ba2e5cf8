import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { fluxCrds } from '../../lib/dialects/flux/crds.ts';
import { untilServed } from '../../lib/kube/served.ts';
import { chartYaml, packChart, startRepository } from '../support/chart-servers.ts';
import { echoChart, helmChart, secret } from '../support/charts.ts';
import { type Obj, useCluster } from '../support/cluster.ts';
import { configMap, fromRepository, helmRelease, helmRepository } from '../support/flux.ts';
import { installK3sCrds, managedBy, wranglerFinalizer } from '../support/k3s-crds.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { readerKubeconfig } from '../support/reader.ts';

const cluster = useCluster(false);
const folder = scratchFolder();
const ns = 'apps';
const files = {
  ...echoChart,
  'templates/more.yaml': `{{ if .Values.fail }}{{ fail (print "no " .Values.fail) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-{{ .Values.part | default "one" }} }`,
};

function held(resource: Obj, finalizer: string) {
  return cluster.apply({ ...resource, metadata: { ...resource.metadata, finalizers: [finalizer] } });
}

async function scan(...args: string[]): Promise<Record<string, Obj>> {
  const { code, stdout, stderr } = await cluster.helmq('scan', '-o', 'json', ...args);
  assert.equal(code, 0, stderr);
  assert.doesNotMatch(stdout, /top-secret/);
  return Object.fromEntries(JSON.parse(stdout).releases.map((release: Obj) => [release.name, release]));
}

describe('helmq scan on a cluster', () => {
  let repository: Awaited<ReturnType<typeof startRepository>>;
  let found: Record<string, Obj>;
  const resources: Record<string, Obj> = {};

  before(async () => {
    repository = await startRepository();
    repository.add(packChart({ ...files, 'Chart.yaml': chartYaml('app', '0.2.0') }));
    const archive = repository.add(packChart(files));
    await installK3sCrds(cluster);
    const crds = fluxCrds().map((crd) => cluster.apply({ ...crd, metadata: { name: crd.metadata.name } }));
    await untilServed(cluster.kube, await Promise.all(crds));
    await cluster.namespace(ns);
    await Promise.all(
      ['same', 'edited', 'newer', 'flux'].map((name) =>
        cluster.helm('install', name, archive, '-n', ns, '--set', 'a=1'),
      ),
    );

    await cluster.apply(secret(ns, 'values', { v: 'fail: top-secret-word' }));
    const charts = {
      same: { values: { a: 1 } },
      edited: { values: { a: 1, part: 'two' } },
      fresh: {},
      broken: { valuesSecrets: [{ name: 'values', keys: ['v'] }] },
      waiting: { valuesSecrets: [{ name: 'absent', keys: ['v'] }] },
    };
    for (const [name, spec] of Object.entries(charts))
      resources[name] = await held(helmChart(ns, name, files, spec), wranglerFinalizer);
    const source = await cluster.apply(helmRepository(ns, 'charts', repository.url));
    const releases = {
      flux: fromRepository(source, 'app', { version: '0.1.0' }),
      newer: fromRepository(source, 'app'),
      remote: { ...fromRepository(source, 'app'), kubeConfig: { secretRef: { name: 'a' } }, releaseName: 'fresh' },
    };
    for (const [name, spec] of Object.entries(releases))
      resources[name] = await held(helmRelease(ns, name, { ...spec, values: { a: 1 } }), 'finalizers.fluxcd.io');
    found = await scan('--kubeconfig', await readerKubeconfig(cluster, folder));
  });
  after(() => repository.stop());

  test('with nothing of helmq installed and only the right to read, it judges every release', () => {
    assert.deepEqual(
      Object.values(found).map(
        ({ name, support, manager, takeover }) => `${name} ${support} ${manager} ${takeover?.action}`,
      ),
      [
        'broken supported k3s fail',
        'edited supported k3s upgrade',
        'flux supported flux adopt',
        'fresh supported k3s install',
        'newer supported flux upgrade',
        'remote unsupported flux undefined',
        'same supported k3s adopt',
        'waiting supported k3s blocked',
      ],
    );
    assert.match(found.broken.takeover.message, /more\.yaml.*: no /);
    assert.match(found.newer.takeover.message, /^app 0.1.0 is deployed, and the resource asks for app 0.2.0/);
    assert.match(found.fresh.notes[0].message, /^HelmRelease apps\/remote also names the Helm release apps\/fresh/);
    assert.deepEqual(
      found.edited.takeover.changes.map(({ type, object, paths }: Obj) => [type, object.name, paths]),
      [
        ['update', 'edited', [['data', 'values']]],
        ['create', 'edited-two', []],
        ['delete', 'edited-one', []],
      ],
    );
  });

  test('--no-render fetches no chart', async () => {
    const requests = repository.requests.length;
    const { stdout } = await cluster.helmq('scan', '--no-render', '-n', ns);
    assert.match(stdout, /^apps +remote +HelmRelease +unsupported +flux +- +spec.kubeConfig: helmq does not support/m);
    assert.equal(repository.requests.length, requests);
  });

  test("it names an adoption whose next render would differ, and Flux's flags", async () => {
    const own = await cluster.namespace();
    const lookup = '{{ (lookup "v1" "ConfigMap" .Release.Namespace "seed").data | default dict | toJson }}';
    const chart = (data: string) => ({
      'templates/a.yaml': `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, data: ${data} }`,
    });
    const charts = {
      looking: chart(lookup),
      random: chart('{a: x{{ randAlphaNum 20 }}, at: "{{ now | unixEpoch }}"}'),
    };
    for (const [name, content] of Object.entries(charts)) {
      await cluster.helm(
        'install',
        name,
        join(writeFiles(folder, { 'own.tgz': packChart(content) }), 'own.tgz'),
        '-n',
        own,
      );
      await held(helmChart(own, name, content), wranglerFinalizer);
    }
    await cluster.apply(configMap(own, 'seed', { a: 'b' }));
    const found = await scan('-n', own);
    assert.deepEqual(
      Object.values(found).map(({ takeover, notes }) => [
        takeover.action,
        takeover.changes.length,
        notes.map((note: Obj) => note.code),
      ]),
      [
        ['adopt', 1, ['next-render']],
        ['adopt', 0, []],
      ],
    );

    const labels = { app: 'helm-controller', 'kustomize.toolkit.fluxcd.io/name': 'flux-system' };
    const containers = [{ name: 'manager', image: 'app', args: ['--feature-gates=UseHelm3Defaults=true'] }];
    const spec = {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
    };
    await cluster.apply({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { namespace: own, name: 'helm-controller', labels },
      spec,
    });
    const { code, stderr } = await cluster.helmq('scan', '--no-render', '--strict', '-n', ns);
    assert.equal(code, 1);
    assert.match(
      stderr,
      /^warning: Deployment \S+: .* give helmq --use-helm3-defaults\nwarning: .* Flux manages helm-controller itself/,
    );
    for (const name of Object.keys(charts))
      await cluster.patch(helmChart(own, name, {}), { metadata: { finalizers: null } });
    for (const name of Object.keys(charts)) await cluster.delete(helmChart(own, name, {}));
  });

  test('helmq then does what the scan foretold, and is named as the manager', async () => {
    await cluster.init();
    await cluster.runHelmq();
    const optIn = { metadata: { annotations: { [managedBy]: 'helmq' }, labels: { 'helmq.dev/managed': 'true' } } };
    const foretold = Object.values(found).filter(({ takeover }) => /adopt|upgrade|install/.test(takeover?.action));
    for (const { name } of foretold) await cluster.patch(resources[name], optIn);
    for (const { name, takeover } of foretold)
      await cluster.ready(resources[name], takeover.action === 'adopt' ? takeover.revision : takeover.revision + 1);
    const managed = Object.values(await scan('--no-render')).filter(({ manager }) => manager === 'helmq');
    assert.deepEqual(
      managed.map(({ name }) => name),
      ['edited', 'flux', 'fresh', 'newer', 'same'],
    );
  });
});
