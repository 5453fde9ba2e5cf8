// The reasons, severities, words and metadata are those of helm-controller 1.6.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { eventsReceiver } from '../../lib/alerts/receivers.ts';
import { outgoingSelector } from '../../lib/records/outgoing.ts';
import { chartYaml } from '../support/chart-servers.ts';
import { deploymentTemplate, echoChart, helmChart, jobHook } from '../support/charts.ts';
import { eventually, lastingFailures, type Obj, useCluster } from '../support/cluster.ts';
import { afterLooks, configMap, useReleases } from '../support/flux.ts';
import { startReceiver } from '../support/receivers.ts';

const receiver = await startReceiver(202);
const cluster = useCluster(lastingFailures, { receivers: [eventsReceiver(receiver.url)] });
const scene = useReleases(cluster);

const eventsIn = (ns: string, bodies = receiver.accepted) =>
  bodies.filter(({ involvedObject }) => involvedObject.namespace === ns);
const hookChart = {
  ...echoChart,
  'templates/hook.yaml': jobHook('hook', 'pre-install,pre-upgrade', '{{ .Values.image | default `job` }}'),
};

/** Waits for all that is stored of a namespace to be delivered, and holds the whole of it to the patterns. */
async function assertTold(ns: string, ...expected: string[]) {
  await eventually(async () => {
    assert.ok(eventsIn(ns).length >= expected.length, JSON.stringify(eventsIn(ns)));
    const stored = await cluster.list('ConfigMap', cluster.records.namespace, outgoingSelector);
    return !stored.some(({ data }) => data.message?.includes(`/${ns}/`));
  });
  const told = eventsIn(ns).map(({ severity, reason, message }) =>
    `${severity} ${reason}: ${message}`.replaceAll(ns, 'NS'),
  );
  assert.equal(told.length, expected.length, told.join('\n'));
  for (const [index, pattern] of expected.entries()) assert.match(told[index]!, new RegExp(`^${pattern}$`, 's'));
}

const installed = 'info InstallSucceeded: Helm install succeeded for release NS/app.v1 with chart NS@1.0.0';

describe('notification-controller is told of', { concurrency: 3 }, () => {
  test('an install, an upgrade and an uninstall, and of nothing between them', async () => {
    const { ns, apply, release, publish, chart } = await scene(echoChart);
    const annotations = { 'event.toolkit.fluxcd.io/team': 'shop', 'example.com/other': 'no' };
    const first = release();
    const resource = await cluster.apply({ ...first, metadata: { ...first.metadata, annotations } });
    await cluster.ready(await cluster.apply(helmChart(ns, 'not-flux', echoChart)));
    await cluster.ready(resource, 1);
    const { metadata, status } = await cluster.get(resource);
    await afterLooks(cluster, resource, 1);
    publish('1.1.0', { ...echoChart, 'Chart.yaml': `${chartYaml(ns, '1.1.0')}appVersion: v7\n` });
    await cluster.ready(await apply({ ...chart('1.1.0'), values: { a: 1 } }), 2);
    await cluster.delete(resource);
    await assertTold(
      ns,
      installed,
      'info UpgradeSucceeded: Helm upgrade succeeded for release NS/app.v2 with chart NS@1.1.0',
      'info UninstallSucceeded: Helm uninstall succeeded for release NS/app.v2 with chart NS@1.1.0',
    );
    const [install, upgrade] = eventsIn(ns);
    const { resourceVersion, ...involved } = install.involvedObject;
    assert.deepEqual(involved, {
      apiVersion: resource.apiVersion,
      kind: 'HelmRelease',
      namespace: ns,
      name: 'app',
      uid: metadata.uid,
    });
    assert.deepEqual(install.metadata, {
      'helm.toolkit.fluxcd.io/revision': '1.0.0',
      'helm.toolkit.fluxcd.io/token': status.history[0].configDigest,
      'event.toolkit.fluxcd.io/team': 'shop',
    });
    assert.equal(install.reportingController, 'helm-controller');
    assert.equal(upgrade.metadata['helm.toolkit.fluxcd.io/app-version'], 'v7');
    assert.notEqual(upgrade.metadata['helm.toolkit.fluxcd.io/token'], status.history[0].configDigest);
  });

  test('a failed upgrade and its rollback', async () => {
    const { ns, apply } = await scene(hookChart);
    await cluster.ready(await apply(), 1);
    const resource = await apply({
      values: { image: 'sim-fail' },
      upgrade: { remediation: { remediateLastFailure: true } },
    });
    await cluster.settled(resource, ({ state }) => state.failure?.remedy?.outcome === 'succeeded');
    await afterLooks(cluster, resource, 1);
    await assertTold(
      ns,
      installed,
      'error UpgradeFailed: Helm upgrade failed for release NS/app with chart NS@1.0.0: pre-upgrade hook .*',
      'info RollbackSucceeded: Helm rollback to previous release NS/app.v1 with chart NS@1.0.0 succeeded',
    );
  });

  test('a rollback that a person asks for, and one that fails', async () => {
    const hook = jobHook('back', 'pre-rollback', '{{ .Values.image }}');
    const { ns, apply } = await scene({ ...echoChart, 'templates/hook.yaml': hook });
    for (const [index, image] of ['sim-fail', 'good', 'newer'].entries()) {
      await cluster.ready(await apply({ values: { image } }), index + 1);
    }
    assert.equal((await cluster.helmq('rollback', 'app', '-n', ns)).code, 0);
    assert.equal((await cluster.helmq('rollback', 'app', '1', '-n', ns)).code, 1);
    await assertTold(
      ns,
      installed,
      'info UpgradeSucceeded: .*app.v2 .*',
      'info UpgradeSucceeded: .*app.v3 .*',
      'info RollbackSucceeded: Helm rollback to previous release NS/app.v2 with chart NS@1.0.0 succeeded',
      'error RollbackFailed: Helm rollback to previous release NS/app.v1 with chart NS@1.0.0 failed: pre-rollback hook .*',
    );
  });

  test('a failed install and its uninstall', async () => {
    const { ns, apply } = await scene(hookChart);
    const resource = await apply({
      values: { image: 'sim-fail' },
      install: { remediation: { remediateLastFailure: true } },
    });
    await cluster.settled(resource, ({ state }) => state.failure?.remedy?.outcome === 'succeeded');
    await assertTold(
      ns,
      'error InstallFailed: Helm install failed for release NS/app with chart NS@1.0.0: pre-install hook .*',
      'info UninstallSucceeded: Helm uninstall remediation for release NS/app.v1 with chart NS@1.0.0 succeeded',
    );
  });

  test('each thing that stops a first install, once', async () => {
    const { ns, apply, chart } = await scene({ 'templates/a.yaml': '{{ fail "no good" }}' });
    await afterLooks(cluster, await apply({ dependsOn: [{ name: 'db' }] }), 1);
    await afterLooks(cluster, await apply({ valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] }), 1);
    await cluster.failed(await apply(chart('9.9.9')), /9\.9\.9/);
    await afterLooks(cluster, await apply(), 1);
    await assertTold(
      ns,
      'info DependencyNotReady: .*db.*',
      'error ValuesError: .*ConfigMap.*',
      'error ArtifactFailed: .*9.9.9.*',
      'error InstallFailed: Helm install failed for release NS/app with chart NS@1.0.0: .*no good',
    );
  });

  test('tests that pass and fail', async () => {
    const { ns, apply } = await scene({
      ...echoChart,
      'templates/test.yaml': jobHook('test', 'test', '{{ .Values.image }}'),
    });
    await cluster.ready(await apply({ test: { enable: true }, values: { image: 'job' } }), 1);
    const resource = await apply({ test: { enable: true }, values: { image: 'sim-fail' } });
    await cluster.settled(resource, ({ state }) => state.failure && !state.rollout);
    await assertTold(
      ns,
      installed,
      'info TestSucceeded: Helm test succeeded for release NS/app.v1 with chart NS@1.0.0: 1 test hook completed successfully',
      'info UpgradeSucceeded: .*app.v2 .*',
      'error TestFailed: Helm test failed for release NS/app.v2 with chart NS@1.0.0: test hook .*',
    );
  });

  test('drift and its repair', async () => {
    const { ns, apply } = await scene(echoChart);
    await cluster.ready(await apply({ driftDetection: { mode: 'enabled' } }), 1);
    await cluster.patch(configMap(ns, 'app', {}), { data: { values: 'edited' } });
    await assertTold(
      ns,
      installed,
      'error DriftDetected: Cluster state of release NS/app.v1 has drifted from the desired state:\n.*ConfigMap.*',
      'info DriftCorrected: Cluster state of release NS/app.v1 has been corrected:\n.*ConfigMap.*',
    );
  });

  test('a new name as an uninstall and an install, and of no release that it adopts', async () => {
    const { ns, apply } = await scene({ 'templates/app.yaml': deploymentTemplate });
    const resource = await apply();
    await cluster.ready(resource, 1);
    await cluster.kube.delete(cluster.records.addressOf(await cluster.keyOf(resource)));
    await cluster.ready(resource, 1);
    await cluster.ready(await apply({ releaseName: 'next' }), 1);
    await assertTold(
      ns,
      installed,
      'info UninstallSucceeded: .* NS/app.v1 .*',
      'info InstallSucceeded: .* NS/next.v1 .*',
    );
  });
});

test('a release does not wait for notification-controller, whose 429 means that it has the event', async () => {
  const { ns, apply } = await scene(echoChart);
  receiver.status = 503;
  await cluster.ready(await apply(), 1);
  await cluster.ready(await apply({ values: { a: 1 } }), 2);
  await eventually(() => eventsIn(ns, receiver.others).length > 0);
  receiver.statusFor = ({ reason }: Obj) => (reason === 'InstallSucceeded' ? 429 : 202);
  await assertTold(ns, 'info UpgradeSucceeded: .*');
});
