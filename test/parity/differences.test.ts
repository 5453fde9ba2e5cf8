import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { ReleaseStore } from '../../lib/helm/storage.ts';
import { helmChart } from '../support/charts.ts';
import { useCluster } from '../support/cluster.ts';
import { type Case, configMap, documents, hook, inSteps, job, object } from '../support/parity/case.ts';

const cluster = useCluster();

const keep = { annotations: { 'helm.sh/resource-policy': 'keep' } };
const namesIn = async (namespace: string) =>
  (await cluster.list('ConfigMap', namespace, 'app.kubernetes.io/managed-by')).map(({ metadata }) => metadata.name);

async function deploy(namespace: string, { chart, steps }: Case, step: number) {
  const resource = await cluster.apply(helmChart(namespace, 'app', chart, { valuesContent: steps[step - 1].values }));
  await cluster.ready(resource, step);
  return resource;
}

/** Makes revision 1 what an older cluster would have left: one API has moved on, and one is gone. */
async function dateManifest(namespace: string) {
  const store = new ReleaseStore(cluster.kube, {
    name: 'app',
    namespace,
    storageNamespace: namespace,
    driver: 'secret',
  });
  const revision = await store.load(1);
  const gone = documents(object('policy/v1beta1', 'PodSecurityPolicy', 'gone'));
  const manifest = `${revision.release.manifest.replaceAll('policy/v1', 'policy/v1beta1')}---\n${gone}`;
  await store.update(revision, { ...revision.release, manifest });
}

const budget = (name: string, minAvailable: number) =>
  object('policy/v1', 'PodDisruptionBudget', name, { spec: { minAvailable } });
const budgets = inSteps({ renders: [budget('stays', 1), budget('goes', 1)] }, { renders: [budget('stays', 2)] });
const budgetsIn = async (namespace: string) =>
  (await cluster.list('policy/v1/PodDisruptionBudget', namespace)).map(({ metadata, spec }) => [
    metadata.name,
    spec.minAvailable,
  ]);

describe('where helmq parts from Helm on purpose', { concurrency: 4 }, () => {
  test('a stored manifest that names removed APIs can be upgraded', async () => {
    const ns = await cluster.namespace();
    await deploy(ns, budgets, 1);
    await dateManifest(ns);
    await deploy(ns, budgets, 2);
    assert.deepEqual(await budgetsIn(ns), [['stays', 2]]);
  });

  test('a stored manifest that names removed APIs can be uninstalled, which Helm refuses', async () => {
    const ns = await cluster.namespace();
    const resource = await deploy(ns, budgets, 1);
    await dateManifest(ns);
    assert.match((await cluster.run('helm', ['uninstall', 'app', '-n', ns])).stderr, /failed to delete release/);
    await cluster.delete(resource);
    assert.deepEqual([await budgetsIn(ns), await cluster.history(ns, 'app')], [[], []]);
  });

  test('an uninstall spares what is marked to be kept, in a List or by hand, and what another release took', async () => {
    const ns = await cluster.namespace();
    const list = { apiVersion: 'v1', kind: 'List', items: [configMap('in-list', {}, keep), configMap('plain')] };
    const resource = await deploy(ns, inSteps({ renders: [list, configMap('by-hand'), configMap('taken')] }), 1);
    await cluster.patch(configMap('by-hand', {}, { namespace: ns }), { metadata: keep });
    const annotations = { 'meta.helm.sh/release-name': 'other' };
    await cluster.patch(configMap('taken', {}, { namespace: ns }), { metadata: { annotations } });
    await cluster.delete(resource);
    assert.deepEqual(await namesIn(ns), ['by-hand', 'in-list', 'taken']);
  });

  test('an uninstall spares an object that a failed install never came to take over', async () => {
    const ns = await cluster.namespace();
    const theirs = await cluster.apply(configMap('theirs', { by: 'them' }, { namespace: ns }));
    const chart = {
      'templates/all.yaml': documents(configMap('theirs'), job('check', { image: 'sim-fail' }, hook('pre-install'))),
    };
    const resource = await cluster.apply(
      helmChart(ns, 'app', chart, { takeOwnership: true, failurePolicy: 'abort', timeout: '2s' }),
    );
    await cluster.failed(resource, /pre-install hook Job/);
    await cluster.delete(resource);
    assert.deepEqual((await cluster.get(theirs)).data, { by: 'them' });
  });

  test('an object that becomes a hook is not pruned, which Helm does', async () => {
    const ns = await cluster.namespace();
    const subject = inSteps(
      { renders: [configMap('main')] },
      { renders: [configMap('main', { by: 'hook' }, hook('pre-upgrade'))] },
    );
    await deploy(ns, subject, 1);
    await deploy(ns, subject, 2);
    assert.deepEqual((await cluster.find('ConfigMap', ns, 'main')).data, { by: 'hook' });
  });

  test('an upgrade replaces an object that has only a generateName', async () => {
    const ns = await cluster.namespace();
    const renders = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { generateName: 'made-' } }];
    const subject = inSteps({ renders }, { renders });
    await deploy(ns, subject, 1);
    const [first] = await namesIn(ns);
    await deploy(ns, subject, 2);
    const names = await namesIn(ns);
    assert.match(names.join(), /^made-\w{5}$/);
    assert.notEqual(names[0], first);
  });
});
