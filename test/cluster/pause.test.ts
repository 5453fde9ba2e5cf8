import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { annotated, deploymentTemplate, echoChart, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { cells, commandsOn } from '../support/commands.ts';
import { conditionsIn, echoed, useReleases } from '../support/flux.ts';

const cluster = useCluster();
const scene = useReleases(cluster);
const { helmq, json, refused, eventsOf, waiting } = commandsOn(cluster);

const echo = (ns: string, name: string, edition: number, labels = {}): Obj => {
  const chart = helmChart(ns, name, echoChart, { valuesContent: `edition: ${edition}` });
  return { ...chart, metadata: { ...chart.metadata, labels } };
};
const install = async (resource: Obj) => (await cluster.ready(await cluster.apply(resource)), resource);

describe('a pause', { concurrency: 3 }, () => {
  test('holds back an upgrade, a repair and an uninstall, and says what waits', async () => {
    const ns = await cluster.namespace();
    const app = (edition: number) => annotated(echo(ns, 'app', edition), { drift: 'repair' });
    const resource = await install(app(1));
    const before = await cluster.get(resource);
    assert.equal(await helmq('pause', 'app', '-n', ns, '--dry-run'), `HelmChart ${ns}/app paused (dry run)\n`);
    assert.equal((await json('status', 'app', '-n', ns)).pause, null);
    assert.deepEqual(await eventsOf(resource, 'Paused'), []);

    await helmq('pause', 'app', '-n', ns, '--reason', 'stock\ntaking');
    assert.match((await eventsOf(resource, 'Paused')).join(), /^Paused by admin \(stock taking\)$/);
    assert.match(await helmq('wait', 'app', '-n', ns), /is Ready/);
    assert.deepEqual(await cluster.get(resource), before);

    await cluster.delete(await cluster.find('ConfigMap', ns, 'app').then((found) => ({ ...found, kind: 'ConfigMap' })));
    await waiting(resource, /^a repair: ConfigMap/);
    await cluster.apply(app(2));
    await waiting(resource, /^an upgrade: spec\.valuesContent changed, by test$/);
    assert.partialDeepStrictEqual(await cluster.condition(resource), { status: 'Unknown', reason: 'Paused' });
    const [titles, row] = cells(await helmq('list', '-n', ns));
    assert.deepEqual([row[2], row[titles.indexOf('PAUSED')]], ['Paused', 'yes,waiting']);
    assert.match(row.at(-1)!, /^Paused by admin \(stock taking\)\. Behind it waits an upgrade/);
    assert.equal(row[titles.indexOf('HEALTH')], 'Unhealthy');
    assert.equal((await cluster.helmq('wait', 'app', '-n', ns)).code, 1);
    assert.match(await helmq('retry', '--force', 'app', '-n', ns), /once its pause ends/);

    await cluster.kube.delete(await cluster.addressOf(resource));
    await waiting(resource, /^an uninstall$/);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
    assert.equal(await cluster.find('ConfigMap', ns, 'app'), undefined);

    assert.equal(await helmq('resume', 'app', '-n', ns), `HelmChart ${ns}/app resumed\n`);
    await eventually(async () => !(await cluster.get(resource)));
    assert.deepEqual(await cluster.history(ns, 'app'), []);
    assert.deepEqual(await eventsOf(resource, 'Resumed'), ['Resumed by admin']);
  });

  test('lets a rollout under way end with its hooks, although the inputs change', async () => {
    const ns = await cluster.namespace();
    const chart = { 'templates/a.yaml': deploymentTemplate, 'templates/b.yaml': jobHook('after', 'post-install') };
    const app = (image: string) => annotated(helmChart(ns, 'app', chart, { set: { image } }), { wait: 'true' });
    const resource = await cluster.apply(app('sim-hang'));
    await cluster.settled(resource, ({ state }) => state.rollout?.step === 'wait');
    await helmq('pause', 'app', '-n', ns);
    await cluster.apply(app('next'));
    await cluster.settled(resource, ({ state }) => state.paused && state.rollout?.step === 'wait');
    const image = { spec: { template: { spec: { containers: [{ name: 'main', image: 'mended' }] } } } };
    await cluster.patch({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { namespace: ns, name: 'app' } }, image);
    await waiting(resource, /^an upgrade: spec\.set\.image changed/);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:deployed']);
    assert.ok(await cluster.find('batch/v1/Job', ns, 'app-after'));
  });

  test('of a namespace covers later resources, and resume lets single ones out', async () => {
    const [ns, other] = [await cluster.namespace(), await cluster.namespace()];
    const [a, b] = await Promise.all([install(echo(ns, 'a', 1, { team: 'shop' })), install(echo(ns, 'b', 1))]);
    assert.match(
      await helmq('pause', '--all', '-n', ns),
      /\nthe namespace \S+ paused, with resources that are made later\n$/,
    );
    const later = await cluster.apply(echo(ns, 'later', 1));
    await Promise.all([cluster.apply(echo(ns, 'a', 2, { team: 'shop' })), cluster.apply(echo(ns, 'b', 2))]);
    await Promise.all([
      waiting(later, /^an install: the resource was created, by test$/),
      waiting(a, /upgrade/),
      waiting(b, /upgrade/),
    ]);
    await install(echo(other, 'free', 1));
    const { stdout } = await cluster.helmq('doctor');
    assert.match(
      stdout,
      new RegExp(`the namespace ${ns} is paused by admin since \\S+; 3 releases waiting: .*${ns}/later for an install`),
    );

    assert.match(
      await helmq('resume', '-l', 'team=shop', '-n', ns),
      /^HelmChart \S+\/a resumed, while the namespace \S+ stays paused\n$/,
    );
    await cluster.ready(a, 2);
    const states = async () => (await json('list', '-n', ns)).items.map(({ state }: Obj) => state);
    assert.deepEqual(await states(), ['Ready', 'Paused', 'Paused']);
    await helmq('pause', '--all', '-n', ns);
    assert.deepEqual(await states(), ['Paused', 'Paused', 'Paused']);
    assert.deepEqual([await cluster.history(ns, 'b'), await cluster.history(ns, 'later')], [['1:deployed'], []]);

    await helmq('resume', '--all', '-n', ns);
    await Promise.all([cluster.ready(b, 2), cluster.ready(later, 1)]);
    assert.deepEqual(await states(), ['Ready', 'Ready', 'Ready']);
    assert.equal(await helmq('resume', '--all', '-n', ns), 'None of them is paused.\n');
  });

  test('ends by itself, and a HelmRelease is Reconciling meanwhile', async () => {
    const { ns, apply } = await scene(echoChart);
    await cluster.apply(secret(ns, 'shared', { 'values.yaml': 'edition: 1' }));
    const resource = await apply({ valuesFrom: [{ kind: 'Secret', name: 'shared' }] });
    await cluster.ready(resource);
    await helmq('pause', 'app', '-n', ns, '--for', '1h');
    await cluster.apply(secret(ns, 'shared', { 'values.yaml': 'edition: 2' }));
    const { dueAt, state } = await waiting(resource, /^an upgrade: Secret \S+shared changed, by test$/);
    assert.equal(dueAt, state.paused.pause.until);
    assert.deepEqual((await conditionsIn(cluster, resource)).slice(0, 2), [
      'Reconciling=True Progressing',
      'Ready=Unknown Paused',
    ]);
    await helmq('pause', 'app', '-n', ns, '--for', '2s');
    await cluster.ready(resource, 2);
    assert.deepEqual(await echoed(cluster, ns), { edition: 2 });
    assert.equal((await json('status', 'app', '-n', ns)).state, 'Ready');
  });

  test('is refused without a clear choice of releases', async () => {
    await refused(/say what to pause: a NAME, -l SELECTOR or --all/, 'pause');
    await refused(/only one of NAME, -l and --all/, 'resume', 'web', '--all');
    await refused(/the selector is empty/, 'rollback', '-l', ' ', '-A');
    await refused(/invalid label selector/, 'disown', '-l', 'a in b');
    await refused(/must be a duration/, 'pause', '--all', '--for', 'soon');
  });

  test('does not keep disown from letting go of many', async () => {
    const ns = await cluster.namespace();
    const [a, b] = await Promise.all(
      ['a', 'b', 'c'].map((name) => install(echo(ns, name, 1, { goes: String(name !== 'c') }))),
    );
    await helmq('pause', '--all', '-n', ns);
    assert.equal(cells(await helmq('disown', '-l', 'goes=true', '-n', ns, '--dry-run')).length, 2);
    assert.equal((await cluster.get(a)).metadata.annotations, undefined);
    await helmq('disown', '-l', 'goes=true', '-n', ns, '--reason', 'moving');
    assert.deepEqual(
      (await json('list', '-n', ns)).items.map(({ state }: Obj) => state),
      ['Disowned', 'Disowned', 'Paused'],
    );
    assert.deepEqual(await eventsOf(b, 'DisownRequested'), ['Disowned by admin (moving)']);
  });
});
