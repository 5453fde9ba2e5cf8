// One bad shared value, from the first message to the fix, with helmq as a process of its own.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { deploymentTemplate, helmChart, jobHook, secret } from '../support/charts.ts';
import { eventually, type Obj, useCluster } from '../support/cluster.ts';
import { commandsOn } from '../support/commands.ts';
import { useReleases } from '../support/flux.ts';
import { startHelmqRun } from '../support/helmq-process.ts';
import { operand, scratchFolder, writeWatches } from '../support/operators.ts';
import { startReceiver } from '../support/receivers.ts';

// The hook fails for a bad image, after the Deployment has been given that.
const chart = {
  'templates/a.yaml': deploymentTemplate,
  'templates/check.yaml': jobHook('check', 'post-upgrade', '{{ .Values.image }}'),
};
const watches = writeWatches(scratchFolder(), { App: { chart } });
const cluster = useCluster(false);
const scene = useReleases(cluster);
const { helmq, json, waiting } = commandsOn(cluster);

let running: Awaited<ReturnType<typeof startHelmqRun>> | undefined;
after(() => running?.stop());

test('ten releases of three kinds fail, are rolled back under a freeze, stay back, and take the fix', async () => {
  const slack = await startReceiver();
  const start = async (window = '1s') => {
    const flags = ['--watches', watches, '--values-delay', '200ms', '--notify', slack.url, '--notify-window', window];
    running = await startHelmqRun(cluster.sandbox.kubeconfig, ...flags);
  };
  await cluster.init({ watches });
  const { ns, release } = await scene(chart);
  const labelled = (resource: Obj) => ({ ...resource, metadata: { ...resource.metadata, labels: { team: 'shop' } } });
  // operator-sdk's resources read no Secret, so they carry the value themselves.
  const resourcesWith = (image: string): Obj[] =>
    [
      ...[1, 2, 3, 4].map((n) =>
        helmChart(ns, `k3s-${n}`, chart, { valuesSecrets: [{ name: 'shared', keys: ['values.yaml'] }] }),
      ),
      ...[1, 2, 3, 4].map((n) =>
        release({ valuesFrom: [{ kind: 'Secret', name: 'shared' }], upgrade: { disableWait: true } }, `flux-${n}`),
      ),
      ...[1, 2].map((n) => operand('App', ns, `sdk-${n}`, { image })),
    ].map(labelled);
  const share = async (image: string) => {
    await cluster.apply(secret(ns, 'shared', { 'values.yaml': `image: ${image}` }));
    return Promise.all(resourcesWith(image).map((resource) => cluster.apply(resource)));
  };
  const each = <T>(look: (resource: Obj) => Promise<T>) => Promise.all(resourcesWith('').map(look));
  const images = async () =>
    (await cluster.list('apps/v1/Deployment', ns)).map(({ spec }) => spec.template.spec.containers[0].image);
  const histories = () => each(({ metadata }) => cluster.history(ns, metadata.name));

  await share('good-image');
  // The window stays open however slow the machine is, until a restart with a short one closes it.
  await start('1h');
  await each((resource) => cluster.ready(resource));
  await share('sim-fail-image');
  await each((resource) => cluster.failed(resource, /simulated failure/));
  await each((resource) => cluster.settled(resource, ({ state }) => state.alerted));
  await running!.stop();
  await start();
  await eventually(() => slack.accepted.length > 0);
  assert.match(slack.accepted[0].text, /^10 releases are failing of one cause/);

  for (const name of ['k3s-1', 'flux-1']) {
    const line = new RegExp(`^2 +failed +upgrade .* Secret ${ns}/shared changed, by test$`, 'm');
    assert.match(await helmq('history', name, '-n', ns), line);
  }
  assert.match(await helmq('history', 'sdk-1', '-n', ns), /^2 +failed .* spec\.image changed, by test$/m);

  await helmq('pause', '--all', '-A', '--reason', 'bad image');
  await helmq('rollback', '-l', 'team=shop', '-A');
  assert.deepEqual(await images(), Array(10).fill('good-image'));
  const back = await histories();

  await running!.stop('SIGKILL');
  await start();
  await share('sim-fail-image');
  // A new label makes sure that each gets a whole pass from the new process.
  const restartedAt = new Date().toISOString();
  await each((resource) => cluster.patch(resource, { metadata: { labels: { again: 'true' } } }));
  await each((resource) => cluster.settled(resource, ({ finishedAt }) => finishedAt > restartedAt));
  assert.deepEqual([await histories(), await images()], [back, Array(10).fill('good-image')]);
  for (const { state, failure, pause, health } of (await json('list', '-n', ns)).items) {
    assert.deepEqual([state, pause.reason, health.status], ['RolledBack', 'bad image', 'Healthy']);
    assert.match(failure.cause, /simulated failure/);
  }

  assert.equal(slack.accepted.filter(({ event }) => event === 'failing').length, 1);

  await share('mended-image');
  await each((resource) => waiting(resource, /^an upgrade/));
  assert.deepEqual(await histories(), back);
  await helmq('resume', '--all', '-A');
  await each((resource) => cluster.ready(resource));
  assert.deepEqual(await images(), Array(10).fill('mended-image'));
});
