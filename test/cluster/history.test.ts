import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { echoChart, helmChart, jobHook, secret } from '../support/charts.ts';
import { type Obj, useCluster } from '../support/cluster.ts';
import { cells, commandsOn } from '../support/commands.ts';
import { configMap, useReleases } from '../support/flux.ts';

const cluster = useCluster();
const scene = useReleases(cluster);
const { helmq, json, eventsOf } = commandsOn(cluster);

const triggersIn = ({ items }: Obj) =>
  items.map(({ triggers }: Obj) => triggers.map(({ text }: Obj) => text).join('; '));

describe('the history', { concurrency: 3 }, () => {
  test('names what triggered each revision, and who wrote it', async () => {
    const { ns, apply, publish, chart } = await scene({
      ...echoChart,
      'templates/hook.yaml': jobHook('up', 'pre-upgrade'),
    });
    const shared = await cluster.apply(secret(ns, 'shared', { 'values.yaml': 'token: first-token', unused: 'a' }));
    const plain = await cluster.apply(configMap(ns, 'plain', { 'values.yaml': 'colour: red' }));
    const spec = {
      maxHistory: 10,
      valuesFrom: [shared, plain].map(({ kind, metadata: { name } }) => ({ kind, name })),
    };
    const resource = await apply({ ...spec, values: { image: { tag: 'a', name: 'web' } } });
    await cluster.ready(resource, 1);

    // These change nothing that is rolled out, and must not be blamed for the next revision.
    await cluster.apply(secret(ns, 'shared', { 'values.yaml': 'token: first-token', unused: 'b' }));
    await cluster.ready(await apply({ ...spec, interval: '2h', values: { image: { tag: 'a', name: 'web' } } }), 1);
    await cluster.patch(resource, { spec: { values: { image: { tag: 'b' } } } });
    await cluster.ready(resource, 2);
    await cluster.kube.patch(
      await cluster.addressOf(shared),
      'merge',
      { stringData: { 'values.yaml': 'token: second-token' } },
      { fieldManager: 'vault' },
    );
    await cluster.ready(resource, 3);
    publish('1.1.0');
    await cluster.patch(resource, { spec: chart('1.1.0') });
    await cluster.ready(resource, 4);
    const { uid } = (await cluster.find('batch/v1/Job', ns, 'app-up')).metadata;
    assert.equal(
      await helmq('retry', '--force', 'app', '-n', ns, '--reason', 'once more'),
      `HelmRelease ${ns}/app will be applied again\n`,
    );
    await cluster.ready(resource, 5);
    assert.notEqual((await cluster.find('batch/v1/Job', ns, 'app-up')).metadata.uid, uid);
    assert.deepEqual(await eventsOf(resource, 'RetryRequested'), [
      'A forced upgrade was asked for by admin (once more)',
    ]);
    await helmq('rollback', 'app', '2', '-n', ns);

    const history = await json('history', 'app', '-n', ns);
    assert.deepEqual(triggersIn(history), [
      'the resource was created, by test',
      'spec.values.image.tag changed, by test-patch',
      `Secret ${ns}/shared changed, by vault`,
      'spec.chart.spec.version changed, by test-patch; chart 1.0.0 became 1.1.0',
      'forced by admin (once more)',
      'rollback to 2 by admin',
    ]);
    assert.partialDeepStrictEqual(history.items[2].triggers, [
      { type: 'input', object: `Secret ${ns}/shared`, manager: 'vault' },
    ]);
    assert.deepEqual(
      cells(await helmq('history', 'app', '-n', ns))
        .at(-1)!
        .slice(0, 3),
      ['6', 'deployed', 'rollback'],
    );

    const { code, stdout } = await cluster.helmq('diff', 'app', '-n', ns, '--revisions', '1..4');
    assert.equal(code, 1);
    assert.match(stdout, /^-\S+ 1\.0\.0\n\+\S+ 1\.1\.0$/m);
    assert.match(stdout, /^-image\.tag: "a"\n\+image\.tag: "b"\n-token: \*\*\*\n\+token: \*\*\*$/m);
    assert.match(stdout, /^\+\+\+ revision 4 ConfigMap app\n@@/m);
    assert.doesNotMatch(stdout, /-token"|first-|second-/);
    assert.equal(await helmq('diff', 'app', '-n', ns, '--revisions', '2..6'), '');
    const gone = await cluster.helmq('diff', 'app', '-n', ns, '--revisions', '6..9');
    assert.deepEqual([gone.code, /revision 9 is not in the history: there are 1 /.test(gone.stderr)], [2, true]);
  });

  test('shows only paths for a revision that the Helm CLI made', async () => {
    const ns = await cluster.namespace();
    const resource = await cluster.apply(
      helmChart(ns, 'app', echoChart, { values: { password: 'from-the-resource' } }),
    );
    await cluster.ready(resource);
    await cluster.helm('rollback', 'app', '1', '-n', ns);
    await cluster.ready(
      await cluster.apply(helmChart(ns, 'app', echoChart, { values: { password: 'the-next', a: 1 } })),
      3,
    );
    const { code, stdout, stderr } = await cluster.helmq('diff', 'app', '-n', ns, '--revisions', '2..3');
    assert.equal(code, 1);
    assert.deepEqual(
      stdout
        .split('\n')
        .filter((line) => !/^(---|\+\+\+|$)/.test(line))
        .sort(),
      ['+a', '~data.values', '~password'],
    );
    assert.match(stderr, /revision 2 does not say which of its values were secret/);
  });

  test('list --since has the revisions and failures of that time, across releases', async () => {
    const ns = await cluster.namespace();
    const chart = {
      ...echoChart,
      'templates/a.yaml': '{{ if .Values.broken }}{{ fail "the chart says no" }}{{ end }}',
    };
    for (const name of ['a', 'b']) await cluster.ready(await cluster.apply(helmChart(ns, name, chart)));
    await cluster.failed(await cluster.apply(helmChart(ns, 'a', chart, { set: { broken: true } })), /says no/);
    const rows = cells(await helmq('list', '-n', ns, '--since', '1d', '--no-headers'));
    assert.deepEqual(
      rows.map((row) => row.slice(1, 6).join(' ')),
      ['a HelmChart 1 install deployed', 'b HelmChart 1 install deployed', 'a HelmChart - upgrade failed'],
    );
    assert.match(rows[2][6], /the chart says no/);
    assert.deepEqual(await json('list', '-n', ns, '--since', '1ms'), { items: [] });
  });
});
