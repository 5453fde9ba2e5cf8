// What one change brings with it: values beside a new chart, and a CRD's new field by way of a hook.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { echoChart, helmChart, jobHook } from '../support/charts.ts';
import { eventually, useCluster } from '../support/cluster.ts';
import { configMap, echoed, useReleases } from '../support/flux.ts';
import { crdOf } from '../support/widgets.ts';

const cluster = useCluster({ valuesDelay: '5m' });
const scene = useReleases(cluster);

describe('a changed ConfigMap of a Ready release', { concurrency: 2 }, () => {
  async function delayed() {
    const { ns, apply } = await scene(echoChart);
    const valuesFrom = [{ kind: 'ConfigMap', name: 'values' }];
    await cluster.apply(configMap(ns, 'values', { 'values.yaml': 'tag: old' }));
    const resource = await apply({ valuesFrom });
    await cluster.ready(resource, 1);
    await cluster.apply(configMap(ns, 'values', { 'values.yaml': 'tag: new' }));
    await cluster.settled(resource, ({ state }) => state.delayed);
    return { ns, resource, edit: (values: object) => apply({ valuesFrom, values }) };
  }

  test('is one upgrade together with the edit that follows it, and helmq wait waits for that', async () => {
    const { ns, resource, edit } = await delayed();
    assert.equal((await cluster.condition(resource)).status, 'True');
    const waited = await cluster.helmq('wait', 'app', '-n', ns, '--timeout', '1s');
    assert.equal(waited.code, 2);
    assert.match(waited.stderr, /the values have changed: waiting/);
    await cluster.ready(await edit({ more: 1 }), 2);
    assert.deepEqual(await echoed(cluster, ns), { tag: 'new', more: 1 });
  });

  test('is rolled out at once on helmq retry', async () => {
    const { ns, resource } = await delayed();
    assert.equal((await cluster.helmq('retry', 'app', '-n', ns)).code, 0);
    assert.equal((await cluster.ready(resource, 2)).state.delayed, undefined);
  });
});

describe('preflight', { concurrency: 4 }, () => {
  /** A kind whose `spec` has only the given fields. */
  const strictCrd = (ns: string, ...fields: string[]) => {
    const crd = crdOf(`${ns}.example.com`);
    const spec = { type: 'object', properties: Object.fromEntries(fields.map((name) => [name, { type: 'string' }])) };
    const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
    return { ...crd, spec: { ...crd.spec, versions: [{ ...crd.spec.versions[0], schema }] } };
  };
  const widget = (ns: string, annotations = {}) => ({
    ...{ apiVersion: `${ns}.example.com/v1`, kind: 'Widget' },
    ...{ metadata: { namespace: ns, name: 'main', annotations }, spec: { colour: 'red' } },
  });
  const heldJob = (event: string) => jobHook('crds', event, 'job', {}, { suspend: true });
  const later = (event: string) => ({ 'helm.sh/hook': event, 'helm.sh/hook-weight': '1' });

  async function withOldCrd(job: string, annotations?: object) {
    const ns = await cluster.namespace();
    await cluster.apply(strictCrd(ns, 'size'));
    await eventually(() => cluster.list(`${ns}.example.com/v1/Widget`, ns));
    const files = { 'templates/job.yaml': job, 'templates/widget.yaml': JSON.stringify(widget(ns, annotations)) };
    return { ns, resource: await cluster.apply(helmChart(ns, 'app', files)) };
  }

  const mendable = [
    ['an object', 'pre-install', undefined],
    ['a later hook', 'pre-install', later('pre-install')],
    ['a later post-install hook', 'post-install', later('post-install')],
  ] as const;
  for (const [what, event, annotations] of mendable) {
    test(`lets a ${event} Job add a field to the CRD of ${what}`, async () => {
      const { ns, resource } = await withOldCrd(heldJob(event), annotations);
      const { state } = await cluster.settled(resource, ({ state }) => state.waitingFor ?? state.failure);
      assert.equal(state.failure?.cause, undefined);
      // The node runs no containers, so this does the Job's work.
      await cluster.apply(strictCrd(ns, 'size', 'colour'));
      const strictly = { dryRun: true, fieldValidation: 'Strict' } as const;
      await eventually(async () => cluster.kube.create(await cluster.addressOf(widget(ns)), widget(ns), strictly));
      const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { namespace: ns, name: 'app-crds' } };
      await cluster.patch(job, { spec: { suspend: false } });
      await cluster.ready(resource, 1);
      assert.deepEqual((await cluster.get(widget(ns))).spec, { colour: 'red' });
    });
  }

  test('still refuses the field when the Job comes too late for it', async () => {
    const { ns, resource } = await withOldCrd(heldJob('post-install'));
    assert.equal((await cluster.failed(resource, /\.spec\.colour: field not declared/)).step, 'preflight');
    assert.deepEqual(await cluster.history(ns, 'app'), []);
  });

  test('still refuses an unknown field of a built-in kind, before the Job runs', async () => {
    const ns = await cluster.namespace();
    const typo = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndate: {a: b}';
    const files = { 'templates/job.yaml': heldJob('pre-install'), 'templates/typo.yaml': typo };
    await cluster.failed(await cluster.apply(helmChart(ns, 'app', files)), /\.date: field not declared/);
    assert.deepEqual(await cluster.list('batch/v1/Job', ns), []);
  });
});
