import assert from 'node:assert/strict';
import { existsSync, readdirSync } from 'node:fs';
import { describe, test } from 'node:test';
import { applyPatch } from 'diff';
import { changedPaths } from '../../lib/util/json-diff.ts';
import { canonicalJson } from '../../lib/util/json.ts';
import { describeObject } from '../../lib/release/object.ts';
import { formatYaml, parseYamlDocuments } from '../../lib/yaml/yaml.ts';
import { caseChart, casesFolder, caseValues, echoChart, helmChart, jobHook } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { configMap } from '../support/failure-reports.ts';
import { useReleases } from '../support/flux.ts';
import { asFile, diff, explain, helmqReading, placesOf } from '../support/inspect.ts';
import { scratchFolder, writeFiles } from '../support/operators.ts';
import { readerKubeconfig } from '../support/reader.ts';

const cluster = useCluster();
const scene = useReleases(cluster);
const folder = scratchFolder();
const upgradeCases = readdirSync(casesFolder).filter((name) => existsSync(`${casesFolder}${name}/values-2.yaml`));

/** Without what the server and the Deployment controller write. */
function content(object: Obj) {
  if (!object) return undefined;
  const { status, metadata, ...rest } = JSON.parse(canonicalJson(object));
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...kept } = metadata;
  delete kept.annotations?.['deployment.kubernetes.io/revision'];
  return { ...rest, metadata: kept };
}

async function read(refs: Obj[]) {
  const objects = await Promise.all(refs.map((ref) => cluster.get({ ...ref, metadata: ref })));
  return new Map<string, Obj>(refs.map((ref, index) => [describeObject(ref), objects[index]]));
}

/** Diffs a resource, applies it, and holds the diff to what happened to the objects of both revisions. */
async function predicts(resource: Obj) {
  const known = (await cluster.record(resource))?.state.inventory ?? [];
  const before = await read(known);
  const predicted = await diff(cluster, resource);
  await cluster.apply(resource);
  const { state } = await cluster.settled(resource, ({ verdict }) => verdict.status !== 'Unknown');
  assert.equal(predicted.failure?.cause, state.failure?.cause);
  if (predicted.failure) assert.deepEqual(placesOf(predicted.failure), placesOf(await explain(cluster, resource)));

  const after = await read([...known, ...state.inventory]);
  const happened = [...after].flatMap(([name, object]) => {
    const [old, next] = [content(before.get(name)), content(object)];
    const paths = old && next ? changedPaths(old, next) : [];
    if (old && next ? paths.length === 0 : !old && !next) return [];
    return { name, type: !old ? 'create' : next ? 'update' : 'delete', paths: paths.sort() };
  });
  const byName = (a: Obj, b: Obj) => a.name.localeCompare(b.name);
  // CRDs from crds/ are in no inventory.
  const changes = predicted.changes.filter(({ object }) => object.kind !== 'CustomResourceDefinition');
  assert.deepEqual(
    changes
      .map(({ object, type, paths }) => ({ name: describeObject(object), type, paths: paths.sort() }))
      .sort(byName),
    happened.sort(byName),
  );
  for (const { object, type, diff: hunks } of changes) {
    if (type !== 'update' || object.kind === 'Secret') continue;
    const { status, metadata, ...old } = before.get(describeObject(object));
    const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...kept } = metadata;
    const patched = applyPatch(formatYaml(JSON.parse(canonicalJson({ ...old, metadata: kept }))), `${hunks}\n`);
    assert.deepEqual(content(parseYamlDocuments(patched || '')[0]), content(after.get(describeObject(object))));
  }
  return predicted;
}

describe('diff predicts the upgrade of', { concurrency: 4 }, () => {
  for (const name of upgradeCases) {
    test(name, async () => {
      await cluster.namespace(name);
      const step = (file: string) =>
        helmChart(name, 'case', caseChart(name), { valuesContent: caseValues(name, file) });
      await cluster.settled(await cluster.apply(step('values.yaml')), ({ verdict }) => verdict.status !== 'Unknown');
      if (name === 'aggregated-clusterrole') {
        const role = () => cluster.find('rbac.authorization.k8s.io/v1/ClusterRole', undefined, `${name}-whole`);
        await eventually(async () => (await role()).rules?.length > 0);
      }
      const { action } = await predicts(step('values-2.yaml'));
      assert.equal(action, name === 'template-error' ? 'install' : 'upgrade');
    });
  }
});

describe('diff', { concurrency: 4 }, () => {
  const optional = {
    'templates/a.yaml': configMap('  level: {{ .Values.level }}', 'a'),
    'templates/b.yaml': configMap('  k: v', '{{ .Values.second }}'),
  };

  test('prints additions, changes and prunes, exits as kubectl does, and writes nothing', async () => {
    const ns = await cluster.namespace('printed');
    const resource = await cluster.apply(helmChart(ns, 'web', optional, { set: { level: 'low', second: 'old' } }));
    await cluster.ready(resource);
    const versions = async () =>
      [...(await cluster.list('ConfigMap', ns)), ...(await cluster.list('Secret', ns)), await cluster.get(resource)]
        .concat(await cluster.records.get(await cluster.keyOf(resource)))
        .map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
    const untouched = await versions();

    const next = helmChart(ns, 'web', optional, { set: { level: 'high', second: 'new' } });
    const { code, stdout, stderr } = await helmqReading(cluster, ['diff'], next);
    assert.deepEqual([code, stderr], [1, 'HelmChart printed/web: upgrade, with 1 to add, 1 to change, 1 to prune\n']);
    assert.deepEqual(
      stdout.split('\n').filter((line) => /^(---|\+\+\+|[-+] +(level|name):)/.test(line)),
      [
        ...['--- live ConfigMap printed/a', '+++ next ConfigMap printed/a', '-  level: low', '+  level: high'],
        ...['--- /dev/null', '+++ next ConfigMap printed/new', '+  name: new'],
        ...['--- live ConfigMap printed/old', '+++ /dev/null', '-  name: old'],
      ],
    );
    const same = await cluster.helmq('diff', 'web', '-n', ns);
    assert.deepEqual([same.code, same.stdout], [0, '']);
    assert.deepEqual(await versions(), untouched);
  });

  test('a random render is no difference, and drift is', async () => {
    const ns = await cluster.namespace();
    const resource = helmChart(ns, 'web', { 'templates/a.yaml': configMap('  r: {{ randAlpha 9 }}x\n  k: v') });
    await cluster.ready(await cluster.apply(resource));
    assert.deepEqual(await diff(cluster, resource), {
      action: 'none',
      comparedWith: 'cluster',
      changes: [],
      hooks: [],
      limits: [],
    });
    await cluster.patch(
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: resource.metadata },
      { data: { k: 'edited' } },
    );
    const { action, changes } = await diff(cluster, resource);
    assert.deepEqual([action, changes.map(({ paths }) => paths)], ['none', [[['data', 'k']]]]);
  });

  test('predicts an install whose CRD and namespace are still to come, and names its hooks', async () => {
    const ns = await cluster.namespace();
    const withCrd = await predicts(helmChart(ns, 'case', caseChart('crds-with-cr')));
    assert.equal(withCrd.changes[0]?.object.kind, 'CustomResourceDefinition');
    assert.match(withCrd.limits.join(), /CRD of \w+ is not installed yet/);

    const chart = { ...echoChart, 'templates/job.yaml': jobHook('seed', 'post-install') };
    const { changes, hooks } = await diff(
      cluster,
      helmChart(ns, 'web', chart, { targetNamespace: 'later', createNamespace: true }),
    );
    assert.deepEqual(
      changes.map(({ object }) => describeObject(object)),
      ['Namespace later', 'ConfigMap later/web'],
    );
    assert.deepEqual(hooks, [{ event: 'post-install', kind: 'Job', name: 'web-seed' }]);
  });

  test('predicts the removal of a field that the Helm CLI set client-side', async () => {
    const [name, ns] = ['field-removed-on-upgrade', await cluster.namespace()];
    const folder = `${casesFolder}${name}`;
    await cluster.helm(
      'install',
      'case',
      `${folder}/chart`,
      '-f',
      `${folder}/values.yaml`,
      '-n',
      ns,
      '--server-side=false',
    );
    const step = (file: string) =>
      helmChart(ns, 'case', caseChart(name), { valuesContent: caseValues(name, file), serverSide: 'true' });
    assert.deepEqual(await diff(cluster, step('values.yaml')), {
      action: 'adopt',
      comparedWith: 'cluster',
      changes: [],
      hooks: [],
      limits: [],
    });
    await cluster.ready(await cluster.apply(step('values.yaml')), 1);
    assert.notDeepEqual((await predicts(step('values-2.yaml'))).changes, []);
  });

  test("acts as the release's ServiceAccount", async () => {
    const { ns, release } = await scene(echoChart);
    const rbac = 'rbac.authorization.k8s.io';
    const metadata = { namespace: ns, name: 'tenant' };
    await cluster.apply({
      apiVersion: `${rbac}/v1`,
      kind: 'Role',
      metadata,
      rules: [{ apiGroups: [''], resources: ['secrets', 'configmaps'], verbs: ['get', 'list'] }],
    });
    await cluster.apply({
      apiVersion: `${rbac}/v1`,
      kind: 'RoleBinding',
      metadata,
      roleRef: { apiGroup: rbac, kind: 'Role', name: 'tenant' },
      subjects: [{ kind: 'ServiceAccount', ...metadata }],
    });
    assert.equal((await diff(cluster, release())).changes.length, 1);
    await eventually(async () => {
      const { failure } = await diff(cluster, release({ serviceAccountName: 'tenant' }));
      assert.equal(
        failure?.hint,
        `let the ServiceAccount ${ns}/tenant patch configmaps, then run helmq retry`,
        failure?.cause,
      );
    });
  });
});

test('an account that may only read gets the difference from the stored revision, and no failure', async () => {
  const { ns, apply, release } = await scene({ ...echoChart, 'templates/hook.yaml': jobHook('hook', 'pre-upgrade') });
  await cluster.ready(await apply({ values: { size: 1 } }));
  const diffAs = async (kubeconfig: string, spec: object) => {
    const file = `${writeFiles(folder, { 'release.yaml': asFile(release(spec)) })}/release.yaml`;
    const { code, stdout } = await cluster.helmq('diff', file, '-o', 'json', '--kubeconfig', kubeconfig);
    const [{ failure, comparedWith, action, changes, hooks, limits }] = JSON.parse(stdout).items;
    assert.equal(failure, null);
    return {
      outcome: [code, comparedWith, action, changes.map(({ paths }: Obj) => String(paths)), hooks.length],
      limits,
    };
  };
  const reader = await readerKubeconfig(cluster, folder);
  assert.deepEqual((await diffAs(reader, { values: { size: 1 } })).outcome, [0, 'stored', 'none', [], 0]);
  for (const more of [{}, { serviceAccountName: 'tenant' }]) {
    const { outcome, limits } = await diffAs(reader, { values: { size: 2 }, ...more });
    assert.deepEqual(outcome, [1, 'stored', 'upgrade', ['data,values'], 1]);
    assert.match(
      limits[0],
      /^compared with the stored revision, because .* cannot (patch|impersonate) .* Not checked: drift/,
    );
  }
  const blind = await diffAs(await readerKubeconfig(cluster, folder, ns, ['helmreleases', 'helmrepositories']), {
    values: { size: 2 },
  });
  assert.deepEqual(blind.outcome.slice(0, 2), [2, null]);
  assert.match(blind.limits[0], /^not compared, because \S+ cannot (get|list) /);
});
