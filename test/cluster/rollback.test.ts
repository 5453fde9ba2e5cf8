import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { annotated, deploymentTemplate, echoChart, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { commandsOn } from '../support/commands.ts';
import { afterLooks, conditionsIn, echoed, requestReconcile, useReleases } from '../support/flux.ts';

const cluster = useCluster();
const scene = useReleases(cluster);
const { helmq, json, refused, eventsOf } = commandsOn(cluster);

const hooked = {
  ...echoChart,
  'templates/hook.yaml': jobHook('undo', 'pre-rollback', '{{ .Values.hook | default `job` }}'),
  'templates/extra.yaml': '{{ if .Values.extra }}{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}{{ end }}',
  'templates/fail.yaml': '{{ if .Values.broken }}{{ fail "the chart says no" }}{{ end }}',
};

/** A HelmChart with a revision for each set of values. */
async function revisions(...editions: object[]) {
  const ns = await cluster.namespace();
  const apply = (values: object, spec = {}) =>
    cluster.apply(annotated(helmChart(ns, 'app', hooked, { values, ...spec }), { drift: 'repair' }));
  let resource: Obj;
  for (const values of editions) await cluster.ready((resource = await apply(values)));
  return { ns, apply, resource };
}

describe('helmq rollback', { concurrency: 3 }, () => {
  test('goes to the revision before, with hooks, and holds until the values change', async () => {
    const { ns, apply, resource } = await revisions({ edition: 1 }, { edition: 2, extra: true });
    assert.equal(
      await helmq('rollback', 'app', '-n', ns, '--dry-run'),
      `HelmChart ${ns}/app rolled back to revision 1 (dry run)\n`,
    );
    await refused(
      /revision 7 is not in the history: there are 1 \(superseded\), 2 \(deployed\)/,
      'rollback',
      'app',
      '7',
      '-n',
      ns,
    );
    assert.match(
      await helmq('rollback', 'app', '-n', ns, '--reason', 'slow'),
      /rolled back to revision 1, as revision 3: it holds/,
    );
    assert.deepEqual(
      [await echoed(cluster, ns), await cluster.find('ConfigMap', ns, 'extra')],
      [{ edition: 1 }, undefined],
    );
    assert.ok(await cluster.find('batch/v1/Job', ns, 'app-undo'));
    assert.deepEqual(await eventsOf(resource, 'RollbackRequested'), [
      'A rollback to revision 1 was asked for by admin (slow)',
    ]);
    assert.partialDeepStrictEqual(await cluster.condition(resource), { status: 'False', reason: 'RolledBack' });
    assert.partialDeepStrictEqual(await json('status', 'app', '-n', ns), {
      state: 'RolledBack',
      health: { status: 'Healthy' },
      rollback: { to: 1, revision: 3, by: 'admin' },
    });

    assert.match(await helmq('rollback', 'app', '-n', ns), /holds at revision 1 already/);
    await refused(/holds after a rollback/, 'retry', '--force', 'app', '-n', ns);
    await cluster.settled(
      await apply({ edition: 2, extra: true }, { timeout: '9m' }),
      ({ verdict }) => verdict.reason === 'RolledBack',
    );
    await cluster.patch(
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: ns, name: 'app' } },
      { data: { values: '{}' } },
    );
    await eventually(async () => assert.deepEqual(await echoed(cluster, ns), { edition: 1 }));
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:superseded', '3:deployed']);

    await cluster.ready(await apply({ edition: 3 }), 4);
    assert.equal((await json('status', 'app', '-n', ns)).rollback, null);
  });

  test('stays at the deployed revision after an attempt that stored none, and keeps the cause', async () => {
    const { ns, apply, resource } = await revisions({ edition: 1 }, { edition: 2 });
    await cluster.failed(await apply({ broken: true }), /the chart says no/);
    assert.match(await helmq('rollback', 'app', '-n', ns), /held at revision 2, which is deployed: it holds/);
    assert.match(
      (await cluster.condition(resource)).message,
      /the chart says no.* \| Rolled back to revision 2 by admin/,
    );
    assert.match(await helmq('explain', 'app', '-n', ns), /Rolled back to revision 2 by admin/);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:deployed']);
  });

  test('overtakes a stuck upgrade, and resume tries that again', async () => {
    const { ns, apply } = await scene({ 'templates/a.yaml': deploymentTemplate });
    await cluster.ready(await apply());
    const resource = await apply({ values: { image: 'sim-hang' } });
    await cluster.settled(resource, ({ state }) => state.rollout?.step === 'wait');
    const { code, stderr } = await cluster.helmq('rollback', 'app', '-n', ns);
    assert.equal(code, 0, stderr);
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:failed', '3:deployed']);
    await requestReconcile(cluster, resource);
    await afterLooks(cluster, resource, 1);
    assert.deepEqual((await conditionsIn(cluster, resource)).slice(0, 2), [
      'Stalled=True RolledBack',
      'Ready=False RolledBack',
    ]);

    assert.match(await helmq('resume', 'app', '-n', ns), /resumed, and no longer held after its rollback/);
    const { state } = await cluster.settled(resource, ({ state }) => state.rollout?.revision === 4);
    assert.deepEqual(
      state.revisions[0].triggers.map(({ text }: Obj) => text),
      ['resumed after a rollback', 'spec.values.image changed, by test'],
    );
  });

  test('works while the resource is suspended, its Secret is gone and its repository is too', async () => {
    const { ns, apply, repository } = await scene(echoChart);
    const valuesFrom = [{ kind: 'Secret', name: 'shared' }];
    const shared = (edition: number) => cluster.apply(secret(ns, 'shared', { 'values.yaml': `edition: ${edition}` }));
    await shared(1);
    const resource = await apply({ valuesFrom });
    await cluster.ready(resource, 1);
    const last = await shared(2);
    await cluster.ready(resource, 2);
    await cluster.settled(await apply({ valuesFrom, suspend: true }), ({ state }) => state.hold);
    await Promise.all([cluster.delete(last), cluster.delete(repository)]);
    assert.match(await helmq('rollback', 'app', '-n', ns), /rolled back to revision 1, as revision 3/);
    assert.deepEqual(await echoed(cluster, ns), { edition: 1 });
  });

  test('that fails says why, starts nothing more, and can go further back', async () => {
    const { ns, resource } = await revisions({ edition: 1 }, { edition: 2, hook: 'sim-fail' }, { edition: 3 });
    const { code, stderr } = await cluster.helmq('rollback', 'app', '-n', ns);
    assert.equal(code, 1);
    assert.match(stderr, /^error: .* was not rolled back to revision 2: .*app-undo[^]*simulated failure/m);
    await afterLooks(cluster, resource, 1);
    assert.partialDeepStrictEqual(await json('status', 'app', '-n', ns), {
      state: 'Failed',
      revision: 4,
      failure: { action: 'rollback' },
    });
    await helmq('rollback', 'app', '1', '-n', ns);
    assert.deepEqual(await echoed(cluster, ns), { edition: 1 });
  });

  test('holds on after the loss of its record, and after a restore of the resource from Git', async () => {
    const { ns, apply, resource } = await revisions({ edition: 1 }, { edition: 2 });
    await helmq('rollback', 'app', '-n', ns);
    const holding = () =>
      cluster.settled(resource, ({ state }) => state.rollback?.phase === 'holding' && !state.rollback.isRecovered);
    await cluster.kube.delete(cluster.records.addressOf(await cluster.keyOf(resource)));
    await holding();

    await helmq('pause', 'app', '-n', ns);
    await cluster.kube.delete(await cluster.addressOf(resource));
    await cluster.patch(resource, { metadata: { finalizers: null } });
    await apply({ edition: 2 });
    await holding();
    assert.deepEqual(await cluster.history(ns, 'app'), ['1:superseded', '2:superseded', '3:deployed']);
    await helmq('pause', '--all', '-n', ns);
    await helmq('resume', '--all', '-n', ns, '--keep-holds');
    await afterLooks(cluster, resource, 1);
    assert.partialDeepStrictEqual(await json('status', 'app', '-n', ns), {
      state: 'RolledBack',
      pause: null,
      revision: 3,
    });
    await helmq('resume', 'app', '-n', ns);
    await cluster.ready(resource, 4);
  });

  test("takes no object that is another's by now", async () => {
    const { ns } = await revisions({ extra: true }, { edition: 2 });
    await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace: ns, name: 'extra' } });
    await refused(/ConfigMap \S+extra exists and cannot be imported/, 'rollback', 'app', '-n', ns);
    assert.partialDeepStrictEqual(await json('status', 'app', '-n', ns), { state: 'Ready', revision: 2 });
  });
});

test('helm rollback and upgrade of a HelmRelease need --force-conflicts, and are then left alone', async () => {
  const { ns, apply, server } = await scene(echoChart);
  await cluster.ready(await apply({ values: { edition: 1 } }));
  const resource = await apply({ values: { edition: 2 } });
  await cluster.ready(resource, 2);
  assert.match(
    (await cluster.run('helm', ['rollback', 'app', '1', '-n', ns])).stderr,
    /conflict with "helm-controller"/,
  );
  await cluster.helm('rollback', 'app', '1', '-n', ns, '--force-conflicts');
  await cluster.failed(resource, /someone else wrote revision 4/);
  assert.deepEqual(await echoed(cluster, ns), { edition: 1 });
  const { items } = await json('history', 'app', '-n', ns);
  assert.match(items.at(-1).triggers[0].text, /^rollback to 1 outside helmq, by helm$/i);
  await cluster.ready(await apply({ values: { edition: 3 } }), 5);
  const upgrade = ['upgrade', 'app', ns, '--repo', server.url, '-n', ns, '--set', 'edition=4'];
  assert.match((await cluster.run('helm', upgrade)).stderr, /conflict with "helm-controller"/);
  await cluster.helm(...upgrade, '--force-conflicts');
  await cluster.failed(resource, /someone else wrote revision 7/);
});
