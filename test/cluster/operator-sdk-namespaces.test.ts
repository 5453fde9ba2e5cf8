import assert from 'node:assert/strict';
import { join } from 'node:path';
import { before, describe, test } from 'node:test';
import { stringify } from 'yaml';
import { buildCrd, openObject } from '../../lib/kube/crds.ts';
import { untilServed } from '../../lib/kube/served.ts';
import { echoChart, helmChart, jobHook } from '../support/charts.ts';
import { eventually, helmqBin, type Obj, run, useCluster } from '../support/cluster.ts';
import { startHelmq } from '../support/helmq-process.ts';
import { operand, operatorGroup, scratchFolder, sdk, writeFiles, writeWatches } from '../support/operators.ts';

const folder = scratchFolder();
const hook = `{{ if .Values.hook }}\n${jobHook('check', 'post-install', '{{ .Values.hook }}')}\n{{ end }}`;
const watches = writeWatches(folder, {
  App: { chart: { ...echoChart, 'templates/hook.yaml': hook } },
  Global: { chart: echoChart },
});
const cluster = useCluster(false);

async function installCrds() {
  const type = { group: operatorGroup, version: 'v1', kind: 'Global', plural: 'globals', namespaced: false };
  const crd = buildCrd({ type, hasStatus: true, schema: openObject('') });
  await untilServed(cluster.kube, [await cluster.apply(crd)]);
  await cluster.init({ watches });
}

function scan(WATCH_NAMESPACE: string | undefined, ...args: string[]) {
  const env = { KUBECONFIG: cluster.sandbox.kubeconfig, WATCH_NAMESPACE };
  return run(process.execPath, [helmqBin, 'scan', '--watches', watches, '--no-render', '-o', 'json', ...args], env);
}

async function scanned(...args: Parameters<typeof scan>) {
  const { stdout, stderr } = await scan(...args);
  assert.equal(stderr, '');
  return JSON.parse(stdout).releases.map(({ name }: Obj) => name);
}

describe('the namespaces of operator-sdk resources', () => {
  before(installCrds);

  test('WATCH_NAMESPACE confines the namespaced kinds of watches.yaml, and no others', async (t) => {
    const [one, two, other] = [await cluster.namespace(), await cluster.namespace(), await cluster.namespace()];
    const outside = await cluster.apply(operand('App', other, 'outside', {}));
    const served = [
      await cluster.apply(operand('App', one, 'one', {})),
      await cluster.apply(operand('App', two, 'two', {})),
      await cluster.apply(operand('Global', undefined, 'global', {})),
      await cluster.apply(helmChart(other, 'chart', echoChart)),
    ];
    const { resourceVersion } = (await cluster.get(outside)).metadata;
    const env = { KUBECONFIG: cluster.sandbox.kubeconfig, WATCH_NAMESPACE: ` ${one}, ,${two},` };
    const helmq = startHelmq(['run', '--watches', watches], env);
    t.after(() => helmq.stop());
    for (const resource of served) await cluster.ready(resource, 1);
    assert.equal((await cluster.get(outside)).metadata.resourceVersion, resourceVersion);
    assert.deepEqual([await cluster.record(outside), await cluster.history(other, 'outside')], [undefined, []]);

    // A scan follows the running helmq, unless it is told otherwise.
    const all = ['chart', 'global', 'one', 'outside', 'two'];
    assert.deepEqual((await scanned(undefined)).sort(), ['chart', 'global', 'one', 'two']);
    assert.deepEqual((await scanned('')).sort(), all);
    assert.deepEqual((await scanned(one, '--watch-namespace', other)).sort(), ['chart', 'global', 'outside']);
    assert.match((await cluster.helmq('doctor')).stdout, /^workers +ok .* none waiting/m);
    const waited = await cluster.helmq('wait', 'outside', '-n', other);
    assert.match(waited.stderr, /^error: App \S+ is outside the namespaces in which helmq serves its kind/);
  });

  test('a scan of files leaves out other namespaces, and a list that is none is refused', async () => {
    const documents = [operand('App', 'a', 'in', {}), operand('App', 'b', 'out', {}), operand('App', undefined, 'any')];
    const file = join(
      writeFiles(folder, { 'apps.yaml': documents.map((d) => stringify(d)).join('---\n') }),
      'apps.yaml',
    );
    assert.deepEqual(await scanned('a', file), ['in', 'any']);
    assert.match((await scan('a b', file)).stderr, /^error: WATCH_NAMESPACE: must be names of namespaces/);
    assert.match((await scan('a', '--watch-namespace=A;B', file)).stderr, /^error: --watch-namespace: must be names/);
  });

  test('what helmq had in a namespace that it no longer serves is left as it is, until it serves it again', async () => {
    const ns = await cluster.namespace();
    await cluster.runHelmq({ watches });
    const edited = await cluster.apply(operand('App', ns, 'edited', {}));
    const deleted = await cluster.apply(operand('App', ns, 'deleted', {}));
    const halfway = await cluster.apply(operand('App', ns, 'halfway', { hook: 'sim-hang' }));
    await cluster.ready(edited, 1);
    await cluster.ready(deleted, 1);
    await cluster.settled(halfway, ({ state }) => state.rollout?.step === 'post-hooks');
    await cluster.stopHelmq();

    await cluster.apply(operand('App', ns, 'edited', { step: 2 }));
    for (const resource of [deleted, halfway]) await cluster.kube.delete(await cluster.addressOf(resource));
    const snapshot = async () => [
      ...(await cluster.list(`${operatorGroup}/v1/App`, ns)),
      ...(await cluster.list('Secret', ns)),
      ...(await cluster.list('ConfigMap', ns, `${sdk}/chart`)),
    ];
    const before = await snapshot();
    assert.equal(before.length, 9);
    await cluster.runHelmq({ watches, watchNamespace: 'default' });
    for (const resource of [edited, deleted, halfway]) await eventually(async () => !(await cluster.record(resource)));
    assert.deepEqual(await snapshot(), before);

    await cluster.runHelmq({ watches, watchNamespace: ns });
    await cluster.ready(edited, 2);
    await eventually(async () => !(await cluster.get(deleted)));
    assert.deepEqual(await cluster.history(ns, 'deleted'), []);
  });
});
