import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { echoChart } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import * as flux from '../support/flux.ts';
import { widgetCrd } from '../support/widgets.ts';

const cluster = useCluster();
const scene = flux.useReleases(cluster);

const widget = (name: string, annotations = {}) =>
  JSON.stringify({ apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name, annotations } });
const files = { 'templates/widget.yaml': widget('app') };
const check = {
  apiVersion: 'example.com/v2',
  kind: 'Widget',
  inProgress: 'status.?busy.orValue(false)',
  failed: "status.phase == 'broken'",
  current: "status.phase == 'up' && status.copies >= 2",
};

async function setStatus(ns: string, name: string, status: object) {
  const live = await eventually(async () => (await cluster.find('example.com/v1/Widget', ns, name)) ?? false);
  await cluster.patch(live, { status });
}
const waiting = (release: Obj, name: string) =>
  cluster.settled(release, ({ verdict }) => verdict.status === 'Unknown' && verdict.message.includes(name));

describe('healthCheckExprs', { concurrency: 4 }, () => {
  before(() => cluster.apply(widgetCrd));

  test('a rollout waits until current is true, whatever the built-in rules say', async () => {
    const { ns, apply } = await scene(files);
    const release = await apply({ healthCheckExprs: [{ apiVersion: 'example.com/v1', current: 'false' }, check] });
    await waiting(release, `Widget ${ns}/app`);
    const conditions = [{ type: 'Ready', status: 'False' }];
    await setStatus(ns, 'app', { phase: 'up', copies: 2, conditions });
    await cluster.ready(release, 1);
  });

  test('failed ends the wait at once, unless inProgress is true', async () => {
    const { ns, apply } = await scene(files);
    const release = await apply({ healthCheckExprs: [check] });
    await setStatus(ns, 'app', { phase: 'broken', busy: true });
    await waiting(release, `Widget ${ns}/app`);
    await setStatus(ns, 'app', { busy: false });
    await cluster.failed(release, /^Widget .*\/app failed: failed in spec\.healthCheckExprs is true/, 'Unhealthy');
  });

  test('a field that never appears is named at the timeout', async () => {
    const { apply } = await scene(files);
    const healthCheckExprs = [{ apiVersion: 'example.com/v1', current: "metadata.nmae == 'app'" }];
    const release = await apply({ timeout: '2s', healthCheckExprs });
    await cluster.failed(release, /not ready within 2s: current in .* cannot be evaluated: No such key: nmae/);
  });

  test('a hook of the kind is awaited too', async () => {
    const hook = widget('first', { 'helm.sh/hook': 'pre-install' });
    const { ns, apply } = await scene({ ...echoChart, 'templates/hook.yaml': hook });
    const release = await apply({ healthCheckExprs: [check] });
    await waiting(release, `Widget ${ns}/first`);
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);
    await setStatus(ns, 'first', { phase: 'up', copies: 3 });
    await cluster.ready(release, 1);
  });

  test('an expression that never ends fails its own release, and holds up no other', async () => {
    const { apply } = await scene(files);
    const current = `'${'a'.repeat(60)}!'.matches('^(a+)+$')`;
    const release = await apply({ healthCheckExprs: [{ ...check, inProgress: '', failed: '', current }] });
    await cluster.ready(await (await scene(echoChart)).apply());
    await cluster.failed(release, /^spec\.healthCheckExprs: the expression passed the time limit of 10s/, 'Permanent');
  });
});

test("readyExpr takes the place of a dependency's Ready condition, and its change wakes the release", async () => {
  const { ns, apply, chart } = await scene(echoChart);
  const backend = await apply(chart('9.9.9'), 'backend');
  const readyExpr = "dep.metadata.labels['tier'] == self.spec.values.tier";
  const release = await apply({ values: { tier: 'two' }, dependsOn: [{ name: 'backend', readyExpr }] });
  await cluster.failed(
    release,
    /^spec\.dependsOn\[0\]\.readyExpr: .* cannot be evaluated: No such key: labels/,
    'Blocked',
  );
  await cluster.patch(backend, { metadata: { labels: { tier: 'one' } } });
  await cluster.failed(release, new RegExp(`dependency '${ns}/backend' is not ready: the expression is false`));
  await cluster.patch(backend, { metadata: { labels: { tier: 'two' } } });
  await cluster.ready(release, 1);
});
